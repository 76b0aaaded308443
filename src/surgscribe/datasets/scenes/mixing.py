"""Several data sets as one: in one vocabulary, and with one sequence for each operation."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import Names, class_key
from surgscribe.core.scene import Scene
from surgscribe.core.store import digest_files
from surgscribe.core.vocabulary import AnyVocabulary, Role, Vocabulary, load_vocabulary, names_used
from surgscribe.datasets.scenes import read_scenes
from surgscribe.datasets.scenes.anatomy_names import AnatomyNames
from surgscribe.datasets.scenes.scene_set import SceneSet, files_by_sequence, in_order, in_sequence

logger = logging.getLogger(__name__)

Data = str | Path | SceneSet


class Match(NamedTuple):
    """A class as one data set calls it, and as the mix does."""

    dataset: str
    role: str
    name: str
    matched: str


class Mix(NamedTuple):
    data: SceneSet
    matches: list[Match]
    members: dict[str, set[str]]
    """Of several data sets: the ids of each one's scenes, by its path."""

    def warn_of_unused(self, training: Iterable[Scene], lacking: str) -> None:
        used = {scene.id for scene in training}
        for path, ids in self.members.items():
            if used.isdisjoint(ids):
                logger.warning(
                    "Nothing is learned from %s, as it gives no %s for training. "
                    "`surgscribe inspect` shows its splits and what it lacks.",
                    *(path, lacking),
                )


def read_all(
    data: Data | Iterable[Data],
    vocabulary: AnyVocabulary | None = None,
    features: str | None = None,
) -> list[SceneSet]:
    """With several, `vocabulary` only matches and words their classes: it need not list all."""
    given = [data] if isinstance(data, Data) else list(data)
    if not given:
        raise SurgscribeError("Give at least one data set.")
    own = vocabulary if len(given) == 1 else None
    return [
        one if isinstance(one, SceneSet) else read_scenes(one, vocabulary=own, features=features)
        for one in given
    ]


def mixed(sets: Sequence[SceneSet], vocabulary: AnyVocabulary | None = None) -> Mix:
    """Classes go by `vocabulary` first, and then by the sets that bring one of their own."""
    if len(sets) == 1:
        return Mix(sets[0], [], {})
    ranked = sorted(sets, key=lambda d: (d.vocabulary_guessed, not d.vocabulary.is_built_in))
    words = load_vocabulary(vocabulary) if vocabulary else ranked[0].vocabulary
    for data in ranked:
        words = _covering(words, data)
    phases: dict[str, str] = {}
    anatomy = AnatomyNames(words)
    scenes: dict[str, Scene] = {}
    splits: dict[str, list[str]] = defaultdict(list)
    matches: list[Match] = []
    members: dict[str, set[str]] = defaultdict(set)
    for data, name, sequences in zip(sets, _set_names(sets), _sequence_names(sets), strict=True):
        spelt, found = respelled(data, words, phases, anatomy)
        matches += [match._replace(dataset=name) for match in found]
        ids, repeated = {}, 0
        for own in spelt:
            scene = in_sequence(own, sequences[own.sequence])
            if (earlier := scenes.get(scene.id)) and earlier.instruments and scene.instruments:
                repeated += 1
            ids[own.id] = id = f"{scene.id} ({name})" if scene.id in scenes else scene.id
            scenes[id] = replace(scene, id=id)
        if repeated:
            logger.warning(
                "%d frames of %s have instruments in an earlier data set too, and count twice. If "
                "it is a corrected copy, leave the original out.",
                *(repeated, data.path),
            )
        for split, listed in data.splits.items():
            splits[split] += [ids[id] for id in listed if id in ids]
        members[str(data.path)].update(ids.values())
    features = [data.feature_folders for data in sets]
    together = SceneSet(
        name=" + ".join(data.name for data in sets),
        path=Path(" + ".join(str(data.path) for data in sets)),
        scenes=tuple(in_order(scenes.values())),
        vocabulary=words,
        splits=_without_leaks(splits, scenes),
        captions_generated=any(data.captions_generated for data in sets),
        vocabulary_guessed=all(data.vocabulary_guessed for data in sets),
        feature_folders=tuple(dict.fromkeys(chain(*features))) if all(features) else (),
        problems=tuple(f"{data.name}: {problem}" for data in sets for problem in data.problems),
    )
    return Mix(together, matches, members)


def labelled_for(
    data: Data, split: Names | None, vocabulary: Vocabulary, phases: Iterable[str]
) -> list[Scene]:
    """A split's scenes, by default the test split's or else all, in a model's class names."""
    own = mixed(read_all(data)).data
    choice = split or ("test" if own.splits.get("test") else "all")
    wanted = {scene.id for scene in own.select(choice)}
    spellings = {class_key(phase): phase for phase in phases}
    words = _covering(vocabulary, own)
    scenes, _ = respelled(own, words, spellings, AnatomyNames(words))
    labelled = (s for s in scenes if s.labelled.instruments or s.phase or s.labelled.anatomy)
    return [scene for scene in labelled if scene.id in wanted]


def respelled(
    data: SceneSet, vocabulary: Vocabulary, phases: dict[str, str], anatomy: AnatomyNames
) -> tuple[list[Scene], list[Match]]:
    """`phases` holds spellings by `class_key`, and gains the new ones."""
    names = {
        role: {name: vocabulary.class_called(role, name) or name for name in used}
        for role, used in _used(data).items()
    }
    own = dict.fromkeys(scene.phase for scene in data.scenes if scene.phase)
    phase_names = {name: phases.setdefault(class_key(name), name) for name in own}
    # A vocabulary that was made from the names that occur says nothing of the others.
    listed = names["instruments"] if data.vocabulary_guessed else data.vocabulary.instruments
    labelled = {vocabulary.class_called("instruments", name) for name in listed}
    unknown = set(vocabulary.instruments) - labelled
    scenes = []
    for scene in map(anatomy.respell, data.scenes):
        tools = tuple(
            replace(
                tool,
                name=names["instruments"][tool.name],
                action=names["actions"].get(tool.action or ""),
                target=names["targets"].get(tool.target or ""),
            )
            for tool in scene.instruments
        )
        known = scene.labelled._replace(unknown_classes=scene.labelled.unknown_classes | unknown)
        caption = scene.caption
        if caption and not known.caption:
            caption = vocabulary.word(tool.triplet for tool in tools if tool.action)
        phase = phase_names.get(scene.phase or "")
        scenes.append(
            replace(scene, instruments=tools, labelled=known, caption=caption, phase=phase)
        )
    roles = {**{role[:-1]: pairs for role, pairs in names.items()}, "phase": phase_names}
    structures = sorted(set[str]().union(*{scene.labelled.anatomy for scene in data.scenes}))
    roles["anatomy"] = {name: anatomy.name(name) for name in structures}
    return scenes, [Match(data.name, role, *pair) for role in roles for pair in roles[role].items()]


def _used(data: SceneSet) -> dict[Role, list[str]]:
    return names_used(tool for scene in data.scenes for tool in scene.instruments)


def _covering(vocabulary: Vocabulary, data: SceneSet) -> Vocabulary:
    lacking = {
        role: [name for name in used if not vocabulary.class_called(role, name)]
        for role, used in _used(data).items()
    }
    return vocabulary.covering(lacking, data.vocabulary)


def _set_names(sets: Sequence[SceneSet]) -> list[str]:
    counts = Counter(data.name for data in sets)
    return [f"{d.name} {at}" if counts[d.name] > 1 else d.name for at, d in enumerate(sets, 1)]


def _sequence_names(sets: Sequence[SceneSet]) -> list[dict[str, str]]:
    """Sequences with the same files are one operation. So are those of one name, unless they have
    different videos: a set of frames may have been cut from the other's."""
    operations: dict[str, set[str]] = {}
    filmed: set[str] = set()
    renamings = []
    for data, set_name, digests in zip(sets, _set_names(sets), _digests(sets), strict=True):
        videos = {scene.sequence for scene in data.scenes if scene.video and not scene.image}
        names = {}
        for sequence in data.sequences:
            own = digests.get(sequence, set())
            # One image in common may be a black frame.
            copies = (
                name
                for name, known in operations.items()
                if 2 * len(own & known) > min(len(own), len(known))
            )
            is_other = own and sequence in videos and sequence in filmed
            names[sequence] = next(copies, f"{sequence} ({set_name})" if is_other else sequence)
        for sequence, name in names.items():
            operations.setdefault(name, set()).update(digests.get(sequence, ()))
        filmed.update(names[sequence] for sequence in videos if digests.get(sequence))
        renamings.append(names)
    return renamings


def _digests(sets: Sequence[SceneSet]) -> list[dict[str, set[str]]]:
    """By set and sequence. A file of a size that no other set has is not read, and goes by path."""
    files = [files_by_sequence(data.scenes) for data in sets]
    sizes = [{path: path.stat().st_size for path in chain(*own.values())} for own in files]
    counts = Counter(size for own in sizes for size in set(own.values()))
    alike = [path for own in sizes for path, size in own.items() if counts[size] > 1]
    digests = dict(zip(alike, digest_files(alike), strict=True))
    return [
        {name: {digests.get(path, str(path)) for path in paths} for name, paths in own.items()}
        for own in files
    ]


def _without_leaks(
    splits: Mapping[str, list[str]], scenes: Mapping[str, Scene]
) -> dict[str, tuple[str, ...]]:
    """What one data set tests on, no other trains on."""
    tested = {scenes[id].sequence for id in splits.get("test", ())}
    moved = [id for id, scene in scenes.items() if scene.sequence in tested]
    kept = {n: [id for id in ids if scenes[id].sequence not in tested] for n, ids in splits.items()}
    if (count := len(moved) - len(splits.get("test", ()))) > 0:
        logger.warning(
            "%d scenes count as test data, as another data set tests on their video.", count
        )
    return {name: tuple(moved if name == "test" else ids) for name, ids in kept.items()}
