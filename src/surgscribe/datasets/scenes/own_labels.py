"""Users' own labels: settle their vocabulary and what they leave out, and word their captions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

from surgscribe.core.names import composed, natural_order, plain
from surgscribe.core.scene import Labelled, Scene, facts_of
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets.files import child
from surgscribe.datasets.scenes.guessed_vocabulary import vocabulary_of_names
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

WITHOUT_ACTIONS = Labelled(actions=False)
WITHOUT_INSTRUMENTS = Labelled(instruments=False, actions=False)

_PARTS = ("instruments", "actions", "caption")
_NOTHING = frozenset(
    {"", "idle", "inactive", "none", "null", "undefined", "null verb", "null target", "n/a"}
)


def something(value: str | None) -> str | None:
    """An action, target or phase, unless it is one of the ways to say that there is none."""
    return None if value is None or plain(value) in _NOTHING else value.strip()


def given_vocabulary(folder: Path, options: ReadOptions) -> Vocabulary | None:
    beside = child(folder, "vocabulary.toml")
    return options.vocabulary or (load_vocabulary(beside) if beside.is_file() else None)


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
    splits: dict[str, list[str]] = {}
    for scene in scenes:
        usual = [split_of.get(scene.sequence, "train")]
        for split in (splits_by_id or {}).get(scene.id, usual):
            splits.setdefault(split, []).append(scene.id)
    scenes.sort(key=lambda scene: (natural_order(scene.sequence), scene.sequence, scene.time))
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


def unlabelled_parts(scene: Scene) -> list[str]:
    """What a file must say is not labelled, for the scene to be read back as it is."""
    known = scene.labelled
    stays_uncaptioned = not scene.caption and scene.origin == "person" and _can_be_worded(scene)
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
