"""Accuracy, F1, precision, recall and Jaccard, all from each video's confusion matrix."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from surgscribe.scoring.arrays import Floats, Ints, mean_of_defined, ratio
from surgscribe.scoring.counts import Counts
from surgscribe.scoring.workflow.measurement import Measurement


def measure(
    truth: Sequence[Ints], predicted: Sequence[Ints], classes: int, relaxed: int = 0
) -> Measurement:
    confusions = count_confusions(truth, predicted, classes)
    by_video, pooled = overall_figures(confusions), confusions.sum(axis=0)
    lenient = {}
    if relaxed:
        forgiven = [relax_boundaries(*pair, relaxed) for pair in zip(truth, predicted, strict=True)]
        figures = overall_figures(count_confusions(truth, forgiven, classes))
        lenient = {f"relaxed_{name}": figures[name] for name in ("accuracy", "f1", "jaccard")}
    counts = Counts.means(by_video | lenient)
    overall = overall_figures(pooled)
    metrics = counts.total() | {f"pooled_{n}": float(overall[n]) for n in ("accuracy", "f1")}
    per_class = {name: mean_of_defined(v, axis=0) for name, v in class_figures(confusions).items()}
    per_class |= {f"pooled_{name}": values for name, values in class_figures(pooled).items()}
    return Measurement(metrics, counts, per_class, by_video, confusion=pooled)


def best_constant(truth: Sequence[Ints], classes: int) -> int:
    """The one answer with the highest video-wise accuracy."""
    return int(np.argmax(sum(np.bincount(true, minlength=classes) / len(true) for true in truth)))


def count_confusions(truth: Sequence[Ints], predicted: Sequence[Ints], classes: int) -> Ints:
    """Frames by video, true class and predicted class."""
    counts = [
        np.bincount(true * classes + answer, minlength=classes * classes)
        for true, answer in zip(truth, predicted, strict=True)
    ]
    return np.array(counts, dtype=np.int64).reshape(-1, classes, classes)


def class_figures(confusions: Ints) -> dict[str, Floats]:
    """Each class's figures in each matrix. One that would divide by zero is NaN."""
    hits = np.diagonal(confusions, axis1=-2, axis2=-1)
    true, predicted = confusions.sum(axis=-1), confusions.sum(axis=-2)
    return {
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, true),
        "jaccard": ratio(hits, true + predicted - hits),
        "f1": ratio(2 * hits, true + predicted),
    }


def overall_figures(confusions: Ints) -> dict[str, Floats]:
    """Each matrix's accuracy, Jaccard, and macro F1 under the three rules in use."""
    by_class = class_figures(confusions)
    f1, occurs = by_class["f1"], confusions.sum(axis=-1) > 0
    return {
        "accuracy": ratio(np.trace(confusions, axis1=-2, axis2=-1), confusions.sum(axis=(-2, -1))),
        "f1": mean_of_defined(f1, axis=-1),
        "f1_all_classes": np.nan_to_num(f1).mean(axis=-1),
        "f1_true_classes": mean_of_defined(np.where(occurs, f1, np.nan), axis=-1),
        "jaccard": mean_of_defined(by_class["jaccard"], axis=-1),
    }


def relax_boundaries(truth: Ints, predicted: Ints, frames: int) -> Ints:
    """Correct the predictions that only place a true transition up to `frames` early or late."""
    relaxed = predicted.copy()
    edges = [0, *(np.flatnonzero(np.diff(truth)) + 1), len(truth)]
    for (start, change), (_, end) in pairwise(pairwise(edges)):
        before, after = truth[change - 1], truth[change]
        early = slice(max(start, change - frames), change)
        late = slice(change, min(end, change + frames))
        relaxed[early][predicted[early] == after] = before
        relaxed[late][predicted[late] == before] = after
    return relaxed
