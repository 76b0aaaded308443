"""Users' own labels: settle their vocabulary, and word the captions that they lack."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from surgscribe.core.names import composed, natural_order, plain
from surgscribe.core.scene import Scene, facts_of
from surgscribe.core.vocabulary import Vocabulary, load_vocabulary
from surgscribe.datasets.files import child
from surgscribe.datasets.scenes.guessed_vocabulary import vocabulary_of_names
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet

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
) -> SceneSet:
    """`sourced` pairs each scene, in names as they were typed, with its place for messages."""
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
        splits.setdefault(split_of.get(scene.sequence, "train"), []).append(scene.id)
    scenes.sort(key=lambda scene: (natural_order(scene.sequence), scene.sequence, scene.time))
    is_labelled = any(tool.action for scene in scenes for tool in scene.instruments)
    if generated := is_labelled and not any(scene.caption for scene in scenes):
        scenes = [_worded(scene, vocabulary) for scene in scenes]
    return SceneSet(
        name=name,
        path=path,
        scenes=tuple(scenes),
        vocabulary=vocabulary,
        splits={split: tuple(ids) for split, ids in splits.items()},
        captions_generated=generated,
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


def _worded(scene: Scene, vocabulary: Vocabulary) -> Scene:
    if any(tool.active and not tool.action for tool in scene.instruments):
        return scene
    return replace(scene, caption=vocabulary.word(facts_of(scene.instruments)))
