"""What predictions are judged against: a file of captions, or a data set with its annotations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import video_key
from surgscribe.core.reading import read_json_lines
from surgscribe.core.scene import Scene
from surgscribe.core.vocabulary import AnyVocabulary, Vocabulary
from surgscribe.datasets.captions import (
    EXPORT_SUFFIXES,
    JSON_LINES_SUFFIXES,
    CaptionFile,
    read_captions,
)
from surgscribe.scoring.pairing import require_same_ids
from surgscribe.studies.pairing import paired

if TYPE_CHECKING:
    from surgscribe.datasets.scenes import SceneSet


@dataclass
class Frames:
    """The frames to score, in the references' order."""

    predictions: dict[str, list[str]]
    references: dict[str, list[str]]
    videos: dict[str, str]
    held_out: dict[str, bool]
    vocabulary: Vocabulary | None
    instruments: list[list[str]] | None = None
    settings: dict[str, object] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    training_captions: list[str] = field(default_factory=list)


def read_references(
    path: str | Path | CaptionFile | SceneSet, vocabulary: AnyVocabulary | None = None
) -> CaptionFile | SceneSet:
    if not isinstance(path, str | Path):
        return path
    if _is_data_set(path := Path(path)):
        # The data sets' readers are slow to import, and a file of captions needs none of them.
        from surgscribe.datasets.labels import recognise
        from surgscribe.datasets.scenes import holds_scenes, read_scenes

        if not holds_scenes(path) and (found := recognise(path)) and "triplet" not in found.tasks:
            raise SurgscribeError(
                f"{path} holds labels but no captions. Use `evaluate` for a model or a library, "
                "or `score-labels` for files of predicted labels."
            )
        return read_scenes(path, vocabulary=vocabulary)
    return read_captions(path, "references")


def match_frames(
    run: CaptionFile, references: CaptionFile | SceneSet, split: str | None = None
) -> Frames:
    """Find the references of a run's frames. Ids that do not correspond are an error."""
    if not isinstance(references, CaptionFile):
        return _match_scenes(run, references, split)
    if split is not None:
        raise SurgscribeError("--split needs a data set as the references, not a file of captions.")
    vocabulary, notes = Vocabulary.from_stamp(run.run, run.path), []
    if not (run.has_ids and references.has_ids):
        ours, theirs = _pair_by_position(run, references)
        ids = ours if run.has_ids else theirs
        run, references = _renamed(run, ours, ids), _renamed(references, theirs, ids)
        notes.append("Captions were paired in the files' order, as not both files have ids.")
    require_same_ids(run.captions, references.captions)
    videos = run.videos | references.videos
    return Frames(run.captions, references.captions, videos, run.held_out, vocabulary, notes=notes)


def _renamed(file: CaptionFile, old: Iterable[str], new: Iterable[str]) -> CaptionFile:
    """Only the frames with the `old` ids, under the `new` ones."""
    ids = dict(zip(new, old, strict=True))

    def moved(by_id: dict[str, Any]) -> dict[str, Any]:
        return {id: by_id[own] for id, own in ids.items() if own in by_id}

    return replace(
        file,
        captions=moved(file.captions),
        videos=moved(file.videos),
        held_out=moved(file.held_out),
    )


def _is_data_set(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() in EXPORT_SUFFIXES:
        return True
    if path.suffix.lower() not in JSON_LINES_SUFFIXES:
        return False
    _, first = next(read_json_lines(path), (0, None))
    return isinstance(first, dict) and "instruments" in first and "run" not in first


def _pair_by_position(run: CaptionFile, references: CaptionFile) -> tuple[list[str], list[str]]:
    """A blank line is an empty prediction, unless it has no reference beside it."""

    def is_blank(file: CaptionFile, id: str) -> bool:
        return not file.has_ids and not "".join(file.captions[id]).strip()

    ours, theirs = list(run.captions), list(references.captions)
    while theirs and is_blank(references, theirs[-1]):
        theirs.pop()
    while len(ours) > len(theirs) and is_blank(run, ours[-1]):
        ours.pop()
    if len(ours) != len(theirs):
        raise SurgscribeError(
            f"There are {len(ours)} predictions but {len(theirs)} references, counting blank "
            "lines. Give one line for each frame in both files, or give both files ids."
        )
    pairs = [
        (our, their)
        for our, their in zip(ours, theirs, strict=True)
        if not (is_blank(run, our) and is_blank(references, their))
    ]
    return [our for our, _ in pairs], [their for _, their in pairs]


def _match_scenes(run: CaptionFile, data: SceneSet, split: str | None) -> Frames:
    known = {scene.id: scene for scene in data.scenes}
    if not run.has_ids:
        raise SurgscribeError(
            f"Captions without ids cannot be paired with a data set. Add ids, such as "
            f"{data.scenes[0].id}, or give a file of references in the same order."
        )
    given = len(run.captions)
    if is_described := len(run.times) == given:
        run = _at_labelled_frames(run, data)
    if unknown := [repr(id) for id in run.captions if id not in known]:
        raise SurgscribeError(
            f"The data set has no frames {name_some(unknown)}. Use its ids, such as "
            f"{data.scenes[0].id}, or give a file of references with these ids."
        )
    predicted = [known[id] for id in run.captions if known[id].caption is not None]
    if not predicted:
        raise SurgscribeError("None of these frames has a reference caption. Caption others.")
    split = split or _implied_split(run, predicted, data)
    scenes = [scene for scene in data.select(split) if scene.caption is not None]
    notes = []
    if is_described:
        sampled = {scene.sequence for scene in predicted}
        between = {s.id for s in scenes if s.sequence in sampled and s.id not in run.captions}
        scenes = [scene for scene in scenes if scene.id not in between]
        if between:
            notes.append(f"Labelled frames left out because none was taken there: {len(between)}.")
    if missing := [repr(scene.id) for scene in scenes if scene.id not in run.captions]:
        raise SurgscribeError(
            f"There is no prediction for {name_some(missing)}, of the split {split}. Caption "
            "them, or name the sequences to score with --split."
        )

    if unreferenced := max(0, given - len(predicted)):
        notes.append(f"Predicted frames left out for lack of a reference: {unreferenced}.")
    if outside := len(predicted) - len(scenes):
        notes.append(f"Predicted frames left out because they are not in {split}: {outside}.")
    if data.captions_generated:
        notes.append(
            "The references were worded from annotated triplets, not written by people, so the "
            "language metrics measure agreement with a template."
        )
    return Frames(
        predictions={scene.id: run.captions[scene.id] for scene in scenes},
        references={scene.id: [str(scene.caption)] for scene in scenes},
        videos={scene.id: scene.sequence for scene in scenes},
        held_out=run.held_out,
        vocabulary=_vocabulary(run, data),
        instruments=[[tool.name for tool in scene.instruments] for scene in scenes],
        settings={
            "data": data.name,
            "split": split,
            "captions": "generated" if data.captions_generated else None,
        },
        notes=notes,
        training_captions=[
            caption for id in data.splits.get("train", ()) if (caption := known[id].caption)
        ],
    )


def _at_labelled_frames(run: CaptionFile, data: SceneSet) -> CaptionFile:
    """With the ids that the data set has for the same moments. The other frames are dropped."""
    frames, labelled = defaultdict(list), defaultdict(list)
    for id in sorted(run.times, key=run.times.__getitem__):
        frames[run.videos[id]].append(Scene(id, run.videos[id], run.times[id]))
    by_key = {video_key(name): name for name in frames if name not in data.sequences}
    for scene in data.scenes:
        labelled[by_key.get(video_key(scene.sequence), scene.sequence)].append(scene)
    ids = {
        truth.id: frame.id
        for name in frames
        for frame, truth in paired(frames[name], labelled[name])
    }
    if not ids:
        raise SurgscribeError(
            f"None of these frames is labelled. They are of {name_some(frames)}, and the labels of "
            f"{name_some(data.sequences)}. Give the data set of these recordings."
        )
    return _renamed(run, ids.values(), ids)


def _vocabulary(run: CaptionFile, data: SceneSet) -> Vocabulary:
    """One guessed from the references' names would miss what only the model knows and says."""
    if not data.vocabulary_guessed or not (ours := Vocabulary.from_stamp(run.run, run.path)):
        return data.vocabulary
    tools = [tool for scene in data.scenes for tool in scene.instruments]
    return ours.covering(
        {
            "instruments": dict.fromkeys(tool.name for tool in tools),
            "actions": dict.fromkeys(tool.action for tool in tools if tool.action),
            "targets": dict.fromkeys(tool.target for tool in tools if tool.target),
        },
        data.vocabulary,
    )


def _implied_split(run: CaptionFile, predicted: list[Scene], data: SceneSet) -> str:
    """The split that the run names, else the smallest that holds it, else its sequences."""
    ids = {scene.id for scene in predicted}
    touched = {scene.sequence for scene in predicted}
    holding = [name for name, members in data.splits.items() if ids.issubset(members)]
    named = run.run.get("split")
    if named in holding or named == "all":
        return str(named)
    asked_for_sequences = named is not None and str(named).lower() not in data.splits
    if holding and not asked_for_sequences:
        return min(holding, key=lambda name: len(data.splits[name]))
    if len(touched) == len(data.sequences):
        return "all"
    return ",".join(sequence for sequence in data.sequences if sequence in touched)
