"""Score per-frame predictions, with intervals over videos and the constant answer's floor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.table import Cell, Interval, Spread, Table, for_json
from surgscribe.core.tabular import Keyed
from surgscribe.scoring import bootstrap
from surgscribe.scoring.arrays import Floats, mean_of_defined
from surgscribe.scoring.counts import Counts
from surgscribe.scoring.workflow import multi_label, single_label
from surgscribe.scoring.workflow.measurement import Measurement
from surgscribe.scoring.workflow.task import Task

ByVideo = Mapping[str, ArrayLike]
Figures = dict[str, float]

POOLED_MAP_RESAMPLES = 1_000
"""Fewer than for other metrics, as each of these goes over every positive frame again."""


@dataclass(frozen=True, repr=False)
class WorkflowScores(Keyed[float]):
    """Figures from 0 to 1, averaged over runs where there are several. NaN means undefined."""

    task: Task
    metrics: Figures
    sd: Figures
    """Over runs; empty for one."""
    intervals: dict[str, Interval]
    """95%, over videos."""
    floor: Figures
    floor_answer: str
    per_class: dict[str, Figures]
    per_video: dict[str, Figures]
    confusion: list[list[int]] | None
    """Frames by true and predicted class, summed over runs."""
    components: dict[str, Figures]
    left_out: list[str]
    """The classes that no frame has."""
    variant: dict[str, object]
    """The rules that were applied, for signatures."""
    notes: list[str]

    def _entries(self) -> Mapping[str, float]:
        return self.metrics

    def cell(self, metric: str) -> Cell:
        return Spread(self[metric], self.sd[metric]) if self.sd else self[metric]

    def table(self, title: str = "Scores", signature: str | None = None) -> Table:
        rows = [[m, self.cell(m), self.intervals.get(m), self.floor[m]] for m in self.metrics]
        return Table(
            title, ["metric", "score", "95% interval", "floor"], rows, self.notes, signature
        )

    def class_table(self) -> Table:
        columns = list(next(iter(self.per_class.values())))
        rows: list[list[Cell]] = [[name, *row.values()] for name, row in self.per_class.items()]
        return Table("By class", ["class", *columns], rows)

    def to_dict(self) -> dict[str, Any]:
        fields = {
            name: value for name, value in vars(self).items() if name not in ("task", "metrics")
        }
        plain: dict[str, Any] = for_json(self.metrics | fields)
        return plain


def score_workflow(
    task: Task,
    truth: ByVideo,
    predictions: ByVideo | Sequence[ByVideo],
    *,
    relaxed: int = 0,
    null_triplets: bool = True,
) -> WorkflowScores:
    """Score one run, or the mean of several, against the truth for the same frames.

    Each video has a class index for each frame or, in a multi-label task, a row of presence
    (truth) or scores (predictions). `relaxed` adds figures that forgive a transition that is up
    to that many frames early or late.
    """
    if relaxed < 0 or (relaxed and task.multi_label):
        raise SurgscribeError("Relaxed boundaries take a number of frames, and one class a frame.")
    true = _checked(task, truth, truth, "The truth")
    if task.multi_label:
        true = [video > 0 for video in true]

    def measure(predicted: Sequence[NDArray[Any]]) -> Measurement:
        if task.multi_label:
            return multi_label.measure(true, predicted, task, null_triplets)
        return single_label.measure(true, predicted, len(task.classes), relaxed)

    runs = [predictions] if isinstance(predictions, Mapping) else predictions
    measured = [measure(_checked(task, truth, run, "The predictions")) for run in runs]
    if task.multi_label:
        answer, constant = "the same score for every frame", 0
        positives = sum(video.sum(axis=0) for video in true)
    else:
        constant = single_label.best_constant(true, len(task.classes))
        answer = f"always {task.classes[constant]}"
        positives = np.bincount(np.concatenate(true), minlength=len(task.classes))
    floor = measure([np.full(video.shape, constant) for video in true]).metrics
    absent = np.equal(positives, 0) & (null_triplets | ~task.null_triplets())
    left_out = [task.classes[index] for index in np.flatnonzero(absent)]
    values = {name: [run.metrics[name] for run in measured] for name in floor}
    confusions = [run.confusion for run in measured if run.confusion is not None]
    return WorkflowScores(
        task,
        metrics=_mean([run.metrics for run in measured]),
        sd={name: float(np.std(v, ddof=1)) for name, v in values.items() if len(v) > 1},
        intervals=_intervals(measured, task, list(truth)),
        floor=floor,
        floor_answer=answer,
        per_class=_rows(task.classes, positives, [run.per_class for run in measured]),
        per_video=_rows(list(truth), list(map(len, true)), [run.per_video for run in measured]),
        confusion=np.sum(confusions, axis=0).tolist() if confusions else None,
        components={
            name: _mean([run.components[name] for run in measured])
            for name in measured[0].components
        },
        left_out=left_out,
        variant=_variant(task, relaxed, null_triplets),
        notes=_notes(task, answer, left_out, len(true), relaxed, null_triplets),
    )


def headline_score(
    task: Task, truth: Sequence[NDArray[Any]], predicted: Sequence[NDArray[Any]]
) -> float:
    """Only `f1` or `map`, for choosing between settings."""
    if task.multi_label:
        rules = multi_label.mean_precisions(*multi_label.class_precisions(truth, predicted))
        return rules[f"map_{task.map_averaging}"]
    return single_label.measure(truth, predicted, len(task.classes)).metrics["f1"]


def _checked(task: Task, truth: ByVideo, given: ByVideo, source: str) -> list[NDArray[Any]]:
    if not truth:
        raise SurgscribeError("There is no video to score.")
    if unpaired := sorted(set(truth) ^ set(given)):
        raise SurgscribeError(f"Only the truth or the predictions have {name_some(unpaired)}.")
    videos, classes = [], len(task.classes)
    for name, true in truth.items():
        values = np.asarray(given[name])
        shape = np.shape(true)[:1] + (classes,) * task.multi_label
        if values.shape != shape or not values.size:
            raise SurgscribeError(
                f"{source} for {name}: found the shape {values.shape}, but expected {shape} with "
                "at least one frame."
            )
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise SurgscribeError(f"{source} for {name}: not every value is a finite number.")
        if not task.multi_label and not np.isin(values, range(classes)).all():
            raise SurgscribeError(f"{source} for {name}: classes run from 0 to {classes - 1}.")
        videos.append(np.asfortranarray(values) if task.multi_label else values.astype(np.int64))
    return videos


def _intervals(runs: Sequence[Measurement], task: Task, videos: list[str]) -> dict[str, Interval]:
    if len(videos) < 2:
        return {}
    is_pooled = task.multi_label and task.map_averaging == "pooled"
    counts = Counts.mean_of([run.counts for run in runs])
    resamples = POOLED_MAP_RESAMPLES if is_pooled else bootstrap.RESAMPLES
    return bootstrap.intervals(counts, videos, resamples)


def _mean(runs: Sequence[Figures]) -> Figures:
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def _rows(
    names: Sequence[str], frames: Any, runs: Sequence[Mapping[str, Floats]]
) -> dict[str, Figures]:
    columns = {key: mean_of_defined(np.array([run[key] for run in runs]), 0) for key in runs[0]}
    return {
        name: {"frames": int(frames[row])} | {key: float(v[row]) for key, v in columns.items()}
        for row, name in enumerate(names)
    }


def _variant(task: Task, relaxed: int, null_triplets: bool) -> dict[str, object]:
    if not task.multi_label:
        rules: dict[str, object] = {"average": "video-wise", "f1": "true-or-predicted"}
        return rules | {"boundaries": f"strict+relaxed-{relaxed}" if relaxed else "strict"}
    rules = {"map": task.map_averaging.replace("_", "-"), "absent": "left-out"}
    if task.is_triplet:
        rules["null-triplets"] = "counted" if null_triplets else "left-out"
    return rules


def _notes(
    task: Task, answer: str, left_out: list[str], videos: int, relaxed: int, null_triplets: bool
) -> list[str]:
    notes = [f"The floor is the constant answer: {answer}."]
    if task.multi_label:
        notes.append(
            f"map is {task.map_averaging.replace('_', '-')} and leaves out classes with no "
            f"positives ({len(left_out)} here); the absent_zero figures score them 0."
        )
    else:
        notes.append(
            "Within each video, f1 averages the true or predicted classes, and f1_all_classes "
            f"all {len(task.classes)}, as SurgLaVi's code does."
        )
    if task.is_triplet:
        notes.append(f"The null triplets are {'counted' if null_triplets else 'left out of map'}.")
    if relaxed:
        notes.append(
            f"Relaxed figures forgive a transition up to {relaxed} frames early or late. "
            "They do not compare with strict ones."
        )
    if videos < bootstrap.videos_needed():
        notes.append(f"Too few videos ({videos}) to conclude much from these scores.")
    return notes
