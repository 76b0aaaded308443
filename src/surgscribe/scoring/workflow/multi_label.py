"""Average precision of each class, within each video and over all frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.scoring.arrays import Flags, Floats, mean_of_defined, ratio
from surgscribe.scoring.counts import Counts
from surgscribe.scoring.workflow.measurement import Measurement
from surgscribe.scoring.workflow.task import TRIPLET_COMPONENTS, Task

_RESAMPLES_AT_ONCE = 32


def measure(
    truth: Sequence[Flags], scores: Sequence[Floats], task: Task, null_triplets: bool = True
) -> Measurement:
    by_video, pooled = class_precisions(truth, scores)
    per_class = {"ap_video_wise": mean_of_defined(by_video, axis=0), "ap_pooled": pooled}
    components = {}
    if task.is_triplet:
        counted = np.ones(len(pooled), dtype=bool) if null_triplets else ~task.null_triplets()
        by_video, pooled = by_video[:, counted], pooled[counted]
        parts = [_video_wise_counts("map", by_video)]
        for name in TRIPLET_COMPONENTS:
            groups = list(task.component(name).values())
            precisions = class_precisions(_merge(truth, groups), _merge(scores, groups))
            components[name] = mean_precisions(*precisions)
            parts.append(_video_wise_counts(f"map_{name}", precisions[0]))
        counts = Counts.join(parts)
    else:
        counts = Counts(
            np.eye(len(truth)), lambda draws: {"map": pooled_map_of_resamples(truth, scores, draws)}
        )
    rules, headline = mean_precisions(by_video, pooled), f"map_{task.map_averaging}"
    metrics = {"map": rules[headline], "map_absent_zero": rules[f"{headline}_absent_zero"]}
    metrics |= {f"map_{name}": figures[headline] for name, figures in components.items()} | rules
    per_video = {"map": mean_of_defined(by_video, axis=1)}
    return Measurement(metrics, counts, per_class, per_video, components=components)


def average_precision(truth: Flags, scores: Floats) -> Floats:
    """Each class's AP, as scikit-learn defines it, or NaN for a class with no positives.

    AP is the mean, over a class's positives, of the precision among the frames that score at
    least as high. That needs sorted values only, which NumPy gives much faster than an order.
    """
    precisions = np.full(truth.shape[1], np.nan)
    for column in np.flatnonzero(truth.any(axis=0)):
        values = scores[:, column]
        positives = np.sort(values[truth[:, column]])
        hits = _at_least(positives, positives)
        precisions[column] = np.mean(hits / _at_least(np.sort(values), positives))
    return precisions


def class_precisions(truth: Sequence[Flags], scores: Sequence[Floats]) -> tuple[Floats, Floats]:
    """AP by video and class, and AP by class over all frames."""
    by_video = [average_precision(*video) for video in zip(truth, scores, strict=True)]
    return np.array(by_video), average_precision(np.concatenate(truth), np.concatenate(scores))


def mean_precisions(by_video: Floats, pooled: Floats) -> dict[str, float]:
    """mAP under both ways of averaging and both rules for a class with no positives."""
    return {
        "map_video_wise": float(mean_of_defined(mean_of_defined(by_video, axis=0), axis=0)),
        "map_video_wise_absent_zero": float(np.nan_to_num(by_video).mean()),
        "map_pooled": float(mean_of_defined(pooled, axis=0)),
        "map_pooled_absent_zero": float(np.nan_to_num(pooled).mean()),
    }


def pooled_map_of_resamples(
    truth: Sequence[Flags], scores: Sequence[Floats], draws: Floats
) -> Floats:
    """Pooled mAP for each row of `draws`, which counts how often each video was drawn.

    Frames are counted once by threshold and video, so no resample is sorted again.
    """
    from scipy.sparse import csr_array

    owners = np.repeat(np.arange(len(truth)), list(map(len, truth)))
    by_class = []
    for present, values in zip(np.concatenate(truth).T, np.concatenate(scores).T, strict=True):
        thresholds = np.unique(values[present])
        # Step 0 is the highest threshold, and the last step holds what lies below them all.
        steps = len(thresholds) - np.searchsorted(thresholds, values, side="right")
        shape = (len(thresholds) + 1, len(truth))
        frames, positives = (
            csr_array((counts.astype(np.float32), (steps, owners)), shape)
            for counts in (np.ones(len(steps)), present)
        )
        precisions = []
        for start in range(0, len(draws), _RESAMPLES_AT_ONCE):
            weights = np.ascontiguousarray(draws[start : start + _RESAMPLES_AT_ONCE].T, np.float32)
            gained, selected = positives @ weights, (frames @ weights).cumsum(axis=0)
            hits = gained.cumsum(axis=0)
            summed = (gained * hits / np.maximum(selected, 1)).sum(axis=0, dtype=float)
            precisions.append(ratio(summed, hits[-1]))
        by_class.append(np.concatenate(precisions))
    return mean_of_defined(np.array(by_class), axis=0)


def _video_wise_counts(name: str, by_video: Floats) -> Counts:
    def formula(totals: Floats) -> dict[str, Floats]:
        sums, videos = np.split(totals, 2, axis=-1)
        return {name: mean_of_defined(ratio(sums, videos), axis=-1)}

    return Counts(np.hstack([np.nan_to_num(by_video), ~np.isnan(by_video)]), formula)


def _merge(videos: Sequence[NDArray[Any]], groups: list[list[int]]) -> list[NDArray[Any]]:
    """A component's class is as present, and scores as high, as the best of its triplets."""
    return [np.array([video.T[group].max(axis=0) for group in groups]).T for video in videos]


def _at_least(ascending: Floats, thresholds: Floats) -> NDArray[np.intp]:
    return len(ascending) - np.searchsorted(ascending, thresholds)
