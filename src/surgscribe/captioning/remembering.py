"""Add scenes to a captioner's memory without replacing those of another video."""

import logging
from collections.abc import Mapping, Sequence
from itertools import count

from surgscribe.captioning.corpus import Corpus
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.scene import Instrument, Scene
from surgscribe.core.store import digest_files
from surgscribe.core.vocabulary import ROLES, Vocabulary
from surgscribe.datasets.scenes.scene_set import files_by_sequence, in_sequence, sequences_of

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
    scenes: Sequence[Scene], corpus: Corpus, known: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """A new name for each sequence that shares its own with a different video in memory.

    `known` has the digests of each remembered sequence's files.
    """
    remembered = {example.graph.id: example.instruments for example in corpus.examples}
    files, sequences, names = files_by_sequence(scenes), sequences_of(scenes), {}

    def is_same_video(own: Sequence[Scene], name: str) -> bool:
        """Files tell where they can. Else boxes do, as corrections leave some where they were."""
        ours = set(digest_files(files.get(own[0].sequence, [])))
        if ours.intersection(known.get(name) or known.get("", ())):
            return True
        # Exported frames are other files than their video, so only a video proves a difference.
        if ours and known.get(name) and not own[0].image:
            return False
        moved = (in_sequence(scene, name) for scene in own)
        return _boxes_agree(
            [(s.instruments, remembered[s.id]) for s in moved if s.id in remembered]
        )

    for sequence in filter(corpus.sequences.__contains__, sequences):
        own = [scene for scene in scenes if scene.sequence == sequence]
        if is_same_video(own, sequence):
            if replaced := sum(scene.id in remembered for scene in own):
                logger.info("%d scenes of %s replace those in memory.", replaced, sequence)
            continue
        others = (name for n in count(2) if (name := f"{sequence} ({n})") not in sequences)
        names[sequence] = next(
            name for name in others if name not in corpus.sequences or is_same_video(own, name)
        )
        logger.warning(
            "The model remembers another video called %s, so this one is kept as %s.",
            *(sequence, names[sequence]),
        )
    return names


def _boxes_agree(pairs: Sequence[tuple[Sequence[Instrument], Sequence[Instrument]]]) -> bool:
    matches = [
        any(tool.box.iou(old.box) > _SAME_BOX for old in before if old.box)
        if tool.box
        else any(tool.labels() == old.labels() for old in before)
        for now, before in pairs
        for tool in now
    ]
    return 2 * sum(matches) >= len(matches)
