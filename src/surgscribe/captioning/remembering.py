"""Add scenes to a captioner's memory without replacing those of another video."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from surgscribe.captioning.corpus import Corpus
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.scene import Instrument, Scene
from surgscribe.core.vocabulary import ROLES, Vocabulary

logger = logging.getLogger(__name__)

_SAME_BOX = 0.9


def refuse_new_classes(scenes: Sequence[Scene], vocabulary: Vocabulary, source: object) -> None:
    names = {
        f"the {role[:-1]} {name!r}"
        for scene in scenes
        for tool in scene.instruments
        for role, name in zip(ROLES, (tool.name, tool.action, tool.target), strict=True)
        if name and not vocabulary.knows(role, name)
    }
    if names:
        raise SurgscribeError(
            f"{source} has {name_some(sorted(names))}, which this model was not trained with. "
            "Remembering cannot add a class. Train again on both data sets: "
            "surgscribe train OLD NEW --out MODEL"
        )


def names_apart(
    scenes: Sequence[Scene],
    digests: Mapping[str, Sequence[str]],
    corpus: Corpus,
    known: Mapping[str, Sequence[str]],
) -> dict[str, str]:
    """A new name for each sequence that shares its own with a different video in memory.

    Pictures tell, where both have them. Else boxes do: corrections leave some where they were.
    """
    remembered = {example.graph.id: example.instruments for example in corpus.examples}
    pairs = defaultdict(list)
    for scene in scenes:
        if scene.id in remembered:
            pairs[scene.sequence].append((scene.instruments, remembered[scene.id]))
    names, taken = {}, {*corpus.sequences, *(scene.sequence for scene in scenes)}
    for name, shared in pairs.items():
        ours, theirs = set(digests.get(name, ())), set(known.get(name) or known.get("", ()))
        if (
            bool(ours & theirs)
            if ours and known.get(name)
            else ours & theirs or _boxes_agree(shared)
        ):
            logger.info("%d scenes of %s replace those in memory.", len(shared), name)
            continue
        names[name] = next(new for n in count(2) if (new := f"{name} ({n})") not in taken)
        taken.add(names[name])
        logger.warning(
            "The model remembers another video called %s, so this one is kept as %s.",
            name,
            names[name],
        )
    return names


def renamed(scene: Scene, names: Mapping[str, str]) -> Scene:
    if not (name := names.get(scene.sequence)):
        return scene
    frame = scene.id.removeprefix(f"{scene.sequence}/")
    return replace(scene, id=f"{name}/{frame}", sequence=name)


def _boxes_agree(pairs: Sequence[tuple[Sequence[Instrument], Sequence[Instrument]]]) -> bool:
    matches = [
        any(tool.box.iou(old.box) > _SAME_BOX for old in before if old.box)
        if tool.box
        else any(tool.labels() == old.labels() for old in before)
        for now, before in pairs
        for tool in now
    ]
    return 2 * sum(matches) >= len(matches)
