"""Users' own labels: settle their vocabulary and what they leave out, and word their captions."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import compress
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import composed, natural_order, plain
from surgscribe.core.scene import Labelled, Scene, facts_of
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets.files import child
from surgscribe.datasets.scenes.guessed_vocabulary import vocabulary_of_names
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

WITHOUT_ACTIONS = Labelled(actions=False)
WITHOUT_INSTRUMENTS = Labelled(instruments=False, actions=False)

_VOCABULARY_FILE = "vocabulary.toml"
_PARTS = ("instruments", "actions", "caption")
_NOTHING = frozenset(
    {"", "idle", "inactive", "none", "null", "undefined", "null verb", "null target", "n/a"}
)


def something(value: str | None) -> str | None:
    """An action, target or phase, unless it is one of the ways to say that there is none."""
    return None if value is None or plain(value) in _NOTHING else value.strip()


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
    sourced: Sequence[tuple[str, Scene]],
    split_of: Mapping[str, str],
    given: Vocabulary | None,
    problems: Sequence[str] = (),
    *,
    splits_by_id: Mapping[str, Sequence[str]] | None = None,
    unlabelled: Mapping[str, Collection[str]] | None = None,
) -> SceneSet:
    """`sourced` pairs each scene, in names as they were typed, with its place for messages.

    `split_of` is by sequence. A scene may state its own splits, and its `unlabelled_parts`.
    """
    vocabulary = given or _vocabulary_of([scene for _, scene in sourced])
    phases: dict[str, str] = {}
    scenes = [
        replace(
            scene,
            instruments=tuple(vocabulary.respell(tool, source) for tool in scene.instruments),
            phase=scene.phase and phases.setdefault(plain(scene.phase), composed(scene.phase)),
        )
        for source, scene in sourced
    ]
    scenes.sort(key=lambda scene: (natural_order(scene.sequence), scene.sequence, scene.time))
    splits: dict[str, list[str]] = {}
    for scene in scenes:
        usual = [split_of.get(scene.sequence, "train")]
        for split in (splits_by_id or {}).get(scene.id, usual):
            splits.setdefault(split, []).append(scene.id)
    _require_apart(path, scenes, splits)
    lacking = () if any(tool.active for s in scenes for tool in s.instruments) else ("actions",)
    scenes = [_settled(s, (unlabelled or {}).get(s.id, lacking), vocabulary) for s in scenes]
    return SceneSet(
        name=name,
        path=path,
        scenes=tuple(scenes),
        vocabulary=vocabulary,
        splits={split: tuple(ids) for split, ids in splits.items()},
        captions_generated=any(scene.caption and not scene.labelled.caption for scene in scenes),
        vocabulary_guessed=given is None,
        feature_folders=("files",) if any(scene.features for scene in scenes) else (),
        problems=tuple(problems),
    )


def _vocabulary_of(scenes: list[Scene]) -> Vocabulary:
    tools = [tool for scene in scenes for tool in scene.instruments]
    return vocabulary_of_names(
        instruments={tool.name for tool in tools},
        actions={tool.action for tool in tools if tool.action},
        targets={tool.target for tool in tools if tool.target},
        tissues={scene.tissue.name for scene in scenes},
    )


def _require_apart(path: Path, scenes: list[Scene], splits: Mapping[str, list[str]]) -> None:
    sequence_of = {scene.id: scene.sequence for scene in scenes}
    tested = {sequence_of[id] for id in splits.get("test", ())}
    for split in ("train", "val", "dev"):
        if both := tested.intersection(sequence_of[id] for id in splits.get(split, ())):
            raise in_two_splits(path, min(both), split, "test")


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
        scene = replace(scene, labelled=Labelled(instruments, actions, known.caption, classes))
    if scene.caption or "caption" in unlabelled or not _can_be_worded(scene):
        return scene
    caption = vocabulary.word(facts_of(tools))
    return replace(scene, caption=caption, labelled=scene.labelled._replace(caption=False))


def _can_be_worded(scene: Scene) -> bool:
    is_whole = scene.labelled.instruments and scene.labelled.actions
    return is_whole and all(tool.action for tool in scene.instruments if tool.active)
