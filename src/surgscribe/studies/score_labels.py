"""Score a model's per-frame predictions, from files, against a data set or files of truth."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, class_key, video_key, with_commas
from surgscribe.datasets.labels import LabelledVideo, LabelSet, read_labels, recognise
from surgscribe.datasets.labels.frame_table import PREDICTION_COLUMNS
from surgscribe.datasets.labels.label_set import (
    MULTI_LABEL_TASKS,
    SINGLE_LABEL_TASKS,
    in_order,
)
from surgscribe.datasets.labels.loose_files import read_loose_tables, read_loose_truth
from surgscribe.datasets.labels.registry import match_task
from surgscribe.recognition.results import Result, Run

logger = logging.getLogger(__name__)

MAX_STRIDE = 60
"""Predictions may skip frames evenly, as those made once a second on 25 or 60 fps labels do."""
_PARTIAL = "or pass --partial to score what both sides have"


def score_labels(
    predictions: Path | str,
    truth: Path | str | LabelSet,
    task: str = "phase",
    *,
    split: Names | None = None,
    fold: int | None = None,
    first_class: int | None = None,
    frame_step: int = 1,
    partial: bool = False,
    relaxed: int = 0,
    null_triplets: bool = True,
    name: str | None = None,
) -> Result:
    """Pair predictions with the truth by video and frame number, and score them.

    `first_class` is the number that predictions give to the first class, by default the truth's.
    `frame_step` multiplies their frame numbers. A frame or video that only one side has is an
    error, unless `partial` is set.
    """
    source, split = Path(predictions), with_commas(split)
    if isinstance(truth, LabelSet):
        task = truth.task.name
    else:
        truth = Path(truth)
        task = match_task(task, (*SINGLE_LABEL_TASKS, *MULTI_LABEL_TASKS), "surgscribe")
    if frame_step < 1:
        raise SurgscribeError(f"A frame step of {frame_step} is below 1.")
    labels, predicted, by_number = _read(source, truth, task, fold, first_class)
    predicted = [replace(video, frames=video.frames * frame_step) for video in predicted]
    labels, paired = _pair_videos(labels, predicted, source, split, partial)
    stride = int(np.gcd.reduce(np.concatenate([np.diff(video.frames) for video in paired])))
    videos, answers = [], {}
    for true, said in zip(labels.videos, paired, strict=True):
        _, rows, own = np.intersect1d(true.frames, said.frames, True, return_indices=True)
        if not partial or not len(rows):
            _refuse_unpaired(true, said, stride if 0 < stride <= MAX_STRIDE else 1, source)
        videos.append(true[rows])
        answers[true.name] = said.labels[own]
    if first_class is None and by_number:
        _refuse_shifted(videos, list(answers.values()), source)
    if skipped := sum(map(len, labels.videos)) - sum(map(len, videos)):
        rate = f"Predictions come every {stride} frames. " * (stride > 1)
        logger.info("%s%d labelled frames without a prediction are not scored.", rate, skipped)
    labels = replace(labels, videos=videos)
    signed = {"frames": "partial" if partial else None}
    run = Run.scored(labels, {}, [answers], signed, relaxed=relaxed, null_triplets=null_triplets)
    return Result("predictions", name or source.resolve().stem, labels, [run])


def _read(
    source: Path, truth: Path | LabelSet, task: str, fold: int | None, first_class: int | None
) -> tuple[LabelSet, list[LabelledVideo], bool]:
    """The truth, the predictions, and whether those give their classes as numbers."""
    in_layout = recognise(source) is not None
    tables = [] if in_layout else read_loose_tables(source, task)
    if isinstance(truth, LabelSet):
        labels, truth = truth, truth.root
    elif recognise(truth) or fold is not None:
        labels = read_labels(truth, task, fold=fold)
    else:
        # Who says that predictions count from 0 has a truth that does not.
        labels = read_loose_truth(
            truth, task, tables if first_class is None else (), int(first_class == 0)
        )
    single = source.is_file() and truth.is_file() and len(tables) == len(labels.videos) == 1
    # Two files are one video, unless each names its own by a number.
    if single and not all(re.search(r"\d", name) for name in (tables[0].video, *labels.names)):
        tables = [replace(tables[0], video=labels.names[0])]
    for problem in labels.problems:
        logger.warning("%s", problem)
    if in_layout:
        other = read_labels(source, task, fold=fold)
        return labels, _in_classes_of(labels, other, source), False
    first = labels.dataset.first_class if first_class is None else first_class
    numbered = replace(labels.dataset, first_class=first)
    # Classes that are themselves numbers are renumbered by their order.
    by_order = first_class is not None and all(map(str.isdigit, labels.task.classes))
    classes = tuple(f"class {c}" if by_order else c for c in labels.task.classes)
    read_as = replace(labels.task, classes=classes)
    predicted = in_order((table.predictions(read_as, numbered) for table in tables), source)
    by_number = not (read_as.multi_label or tables[0].holds_scores) and (
        class_key(tables[0].answers(read_as, PREDICTION_COLUMNS)[0]).isdigit()
    )
    return labels, predicted, by_number


def _in_classes_of(labels: LabelSet, other: LabelSet, source: Path) -> list[LabelledVideo]:
    """Another set of labels, such as a second annotation, as predictions for these."""
    place = {class_key(name): at for at, name in enumerate(labels.task.classes)}
    if unknown := [name for name in other.task.classes if class_key(name) not in place]:
        raise SurgscribeError(
            f"{source} has the {labels.task.name} {name_some(unknown)}, which the truth lacks. "
            f"Use the names {name_some(labels.task.classes, 12)}."
        )
    moved = np.array([place[class_key(name)] for name in other.task.classes])
    videos = []
    for video in other.videos:
        first, rate = labels.dataset.of(video.name).labels
        frames = first + other.times(video) * rate
        values = (
            video.labels @ np.eye(len(place))[moved]
            if other.task.multi_label
            else moved[video.labels]
        )
        renumbered = LabelledVideo(video.name, frames.round().astype(np.int64), values)
        videos.append(renumbered[np.abs(frames - frames.round()) < 1e-6])
    return videos


def _pair_videos(
    labels: LabelSet,
    predicted: Sequence[LabelledVideo],
    source: Path,
    split: str | None,
    partial: bool,
) -> tuple[LabelSet, list[LabelledVideo]]:
    by_key = {video_key(video.name): video for video in predicted}
    answered = [name for name in labels.names if video_key(name) in by_key]
    known = set(map(video_key, labels.names))
    extra = [video.name for key, video in by_key.items() if key not in known]
    if extra and (not answered or not (partial or split)):
        raise SurgscribeError(
            f"{source} has predictions for {name_some(extra)}, but the truth has only "
            f"{name_some(labels.names)}. Name the files alike, or remove them."
        )
    if split is None:
        standard = (name for name in labels.dataset.splits if labels.members(name) == answered)
        split = next(standard, "all")
        if len(answered) == len(known) != len(labels.dataset.splits.get(split, ())):
            split = "all"
    labels = labels.select(split)
    missing = [name for name in labels.names if name not in answered]
    if missing and (not partial or len(missing) == len(labels.videos)):
        raise SurgscribeError(
            f"{source} has no predictions for {name_some(missing)}. "
            f"Add them, name the videos to score with --split, {_PARTIAL}."
        )
    labels = labels.keep(answered)
    return labels, [by_key[video_key(name)] for name in labels.names]


def _refuse_shifted(truth: list[LabelledVideo], answers: list[NDArray[Any]], source: Path) -> None:
    """Catch classes that one side numbers from 0 and the other from 1."""
    true, said = np.concatenate([video.labels for video in truth]), np.concatenate(answers)
    for shift, first, edge in ((-1, 0, np.min), (1, 1, np.max)):
        is_beyond = edge(said) == edge(true) + shift
        as_given, shifted = np.mean(said == true), np.mean(said == true + shift)
        if is_beyond and shifted > as_given and len(np.unique(said)) > 1:
            raise SurgscribeError(
                f"{source} seems to number its classes from {first}, and the truth from "
                f"{1 - first}: {as_given:.0%} of frames agree as they are, and {shifted:.0%} "
                f"when renumbered. Say where the predictions start, with --first-class {first}."
            )


def _refuse_unpaired(true: LabelledVideo, said: LabelledVideo, stride: int, source: Path) -> None:
    if len(extra := np.setdiff1d(said.frames, true.frames, assume_unique=True)):
        raise SurgscribeError(
            f"{source} predicts frame {name_some(extra)} of {true.name}, for which there is no "
            f"label (labels run {name_some(true.frames[:3])} ... {true.frames[-1]}). Number frames "
            f"as the labels do (--frame-step multiplies them), {_PARTIAL}."
        )
    due = true.frames[(true.frames - said.frames[0]) % stride == 0]
    if len(missing := np.setdiff1d(due, said.frames, assume_unique=True)):
        counts_seconds = len(missing) > 10 * len(said)
        remedy = "If they count seconds, pass --frame-step with the video's rate"
        raise SurgscribeError(
            f"{source} has no prediction for frame {name_some(missing)} of {true.name}. "
            f"{remedy if counts_seconds else f'Add them, {_PARTIAL}'}."
        )
