"""Users' own labels: settle their vocabulary and what they leave out, and word their captions."""

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import composed, plain
from surgscribe.core.scene import Box, Instrument, Labelled, Scene, facts_of
from surgscribe.core.streams import grouped
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets.files import child
from surgscribe.datasets.scenes.anatomy_names import AnatomyNames
from surgscribe.datasets.scenes.guessed_vocabulary import vocabulary_of
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet, in_order, sequences_of

WITHOUT_ACTIONS = Labelled(actions=False)
WITHOUT_INSTRUMENTS = Labelled(instruments=False, actions=False)

_VOCABULARY_FILE = "vocabulary.toml"
_PARTS = ("instruments", "actions", "caption")
_NOTHING = frozenset(
    {"", "idle", "inactive", "none", "null", "undefined", "null verb", "null target", "n/a"}
)


class Stated(NamedTuple):
    """A scene in the names that were typed, and what else its file says of it."""

    scene: Scene
    source: str
    """Its place, for messages."""
    splits: Sequence[str] = ("train",)
    unlabelled: Collection[str] | None = None
    """Its `unlabelled_parts`. By default the actions, if no instrument of the set is active."""


def something(value: str | None) -> str | None:
    """An action or target, unless it is one of the ways to say that there is none."""
    return None if value is None or plain(value) in _NOTHING else value.strip()


def some_phase(value: str | None) -> str | None:
    """The same for a phase. GraSP and others have one called Idle."""
    return value.strip() if value and plain(value) in ("idle", "inactive") else something(value)


def doing(name: str, box: Box | None, action: str | None, target: str | None = None) -> Instrument:
    """An instrument that is active if its action is `something`."""
    if not (action := something(action)):
        return Instrument(name, box)
    return Instrument(name, box, True, action, something(target))


def given_vocabulary(folder: Path, options: ReadOptions) -> Vocabulary | None:
    beside = child(folder, _VOCABULARY_FILE)
    return options.vocabulary or (load_vocabulary(beside) if beside.is_file() else None)


def write_vocabulary(folder: Path, vocabulary: Vocabulary) -> None:
    """Where `given_vocabulary` looks for it."""
    quoted = partial(json.dumps, ensure_ascii=False)  # JSON's strings and lists are TOML's too.
    fields = {key: value for key, value in asdict(vocabulary).items() if value}
    lines = [f"{key} = {quoted(value)}" for key, value in fields.items() if isinstance(value, str)]
    for key, table in fields.items():
        if isinstance(table, dict):
            lines += [f"\n[{key}]", *(f"{quoted(name)} = {quoted(table[name])}" for name in table)]
    text = "\n".join(lines) + "\n"
    (folder / _VOCABULARY_FILE).write_text(text, encoding="utf-8")


def own_scene_set(
    name: str,
    path: Path,
    stated: Sequence[Stated],
    given: Vocabulary | None,
    problems: Sequence[str] = (),
) -> SceneSet:
    counts = Counter(each.scene.id for each in stated)
    if repeated := [id for id, count in counts.items() if count > 1]:
        raise SurgscribeError(f"{path} repeats the ids {name_some(repeated)}. Make them unique.")
    tools = [tool for each in stated for tool in each.scene.instruments]
    vocabulary = given or vocabulary_of(tools, {each.scene.tissue.name for each in stated})
    lacking = () if any(tool.active for tool in tools) else ("actions",)
    phases: dict[str, str] = {}
    anatomy = AnatomyNames(vocabulary)
    scenes = []
    for scene, source, _, unlabelled in stated:
        spelt = replace(
            anatomy.respell(scene),
            instruments=tuple(vocabulary.respell(tool, source) for tool in scene.instruments),
            phase=scene.phase and phases.setdefault(plain(scene.phase), composed(scene.phase)),
        )
        scenes.append(_settled(spelt, lacking if unlabelled is None else unlabelled, vocabulary))
    scenes = in_order(scenes)
    splits_of = {each.scene.id: each.splits for each in stated}
    splits = grouped((split, scene) for scene in scenes for split in splits_of[scene.id])
    tested = set(sequences_of(splits.get("test", ())))
    for split in ("train", "val", "dev"):
        if both := tested.intersection(sequences_of(splits.get(split, ()))):
            raise in_two_splits(path, min(both), split, "test")
    return SceneSet(
        name=name,
        path=path,
        scenes=tuple(scenes),
        vocabulary=vocabulary,
        splits={split: tuple(scene.id for scene in own) for split, own in splits.items()},
        captions_generated=any(scene.caption and not scene.labelled.caption for scene in scenes),
        vocabulary_guessed=given is None,
        feature_folders=("files",) if any(scene.features for scene in scenes) else (),
        problems=tuple(problems),
    )


def in_two_splits(path: Path, sequence: object, one: str, other: str) -> SurgscribeError:
    return SurgscribeError(
        f"{path} puts sequence {sequence} in both {one} and {other}. "
        "Frames of one video are near copies, so keep each video in one split."
    )


def typed_caption(scene: Scene) -> str | None:
    return scene.caption if scene.labelled.caption else None


def unlabelled_parts(scene: Scene) -> list[str]:
    """What a file must say is not labelled, for the scene to be read back as it is."""
    known = scene.labelled
    stays_uncaptioned = not scene.caption and _can_be_worded(scene)
    lacks = not known.instruments, not known.actions, stays_uncaptioned
    return [*compress(_PARTS, lacks), *sorted(known.unknown_classes)]


def _settled(scene: Scene, unlabelled: Collection[str], vocabulary: Vocabulary) -> Scene:
    """A part that has been filled in since is labelled, whatever the file still says."""
    known, tools = scene.labelled, scene.instruments
    if unlabelled:
        instruments = known.instruments and ("instruments" not in unlabelled or bool(tools))
        actions = known.actions and ("actions" not in unlabelled or any(t.active for t in tools))
        classes = known.unknown_classes.union(unlabelled).difference(_PARTS)
        known = known._replace(instruments=instruments, actions=actions, unknown_classes=classes)
        scene = replace(scene, labelled=known)
    if scene.caption or "caption" in unlabelled or not _can_be_worded(scene):
        return scene
    caption = vocabulary.word(facts_of(tools))
    return replace(scene, caption=caption, labelled=scene.labelled._replace(caption=False))


def _can_be_worded(scene: Scene) -> bool:
    is_whole = scene.labelled.instruments and scene.labelled.actions
    return is_whole and all(tool.action for tool in scene.instruments if tool.active)
