"""Fit a probe's classifier, choosing its regularisation from the training videos alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.encoders.cache import Vectors
from surgscribe.recognition.logistic import Linear, LogisticProblem
from surgscribe.scoring.workflow import Task
from surgscribe.scoring.workflow.scores import headline_score

STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
"""Values of scikit-learn's C. A tie goes to the earlier, more regularised one."""
INNER_FOLDS = 3
MIN_FRAMES_TO_CHOOSE = 100
MAX_FRAMES_TO_CHOOSE = 20_000
"""Neighbouring windows are nearly equal, so choosing on evenly spaced frames loses little."""


class Examples(NamedTuple):
    """Frames of one video."""

    features: Vectors
    labels: NDArray[Any]

    def take(self, rows: Any) -> "Examples":
        return Examples(self.features[rows], self.labels[rows])


class Choice(NamedTuple):
    c: float = 0.01
    balanced: bool = False
    """Whether rare classes were weighted up to count as much as common ones."""
    threshold: float = 0.5
    """In a multi-label task, the probability from which a class counts as present."""
    validated: bool = False
    """False where there was too little to validate on, so that these are fixed defaults."""


def fit_classifier(task: Task, videos: Sequence[Examples]) -> tuple[Linear, Choice]:
    choice = choose(task, videos)
    return _problem(task, videos).fit(choice.c, choice.balanced), choice


def choose(task: Task, videos: Sequence[Examples]) -> Choice:
    """The setting with the best headline score when the videos are held out in turn."""
    frames = sum(len(video.labels) for video in videos)
    if len(videos) < 2 or frames < MIN_FRAMES_TO_CHOOSE:
        return Choice(balanced=not task.multi_label)
    step = -(-frames // MAX_FRAMES_TO_CHOOSE)
    videos = [video.take(slice(None, None, step)) for video in videos]
    # Weighting moves a class's scores up or down as a whole, which F1 sees and AP does not.
    weightings = (False,) if task.multi_label else (False, True)
    held_out: dict[Choice, dict[int, NDArray[Any]]] = {
        Choice(c, balanced, validated=True): {} for c in STRENGTHS for balanced in weightings
    }
    folds = min(INNER_FOLDS, len(videos))
    for fold in range(folds):
        problem = _problem(task, [video for at, video in enumerate(videos) if at % folds != fold])
        for choice, answers in held_out.items():
            # Each kept frame stands for `step` of them.
            linear = problem.fit(choice.c * step, choice.balanced)
            for at in range(fold, len(videos), folds):
                answers[at] = answer(task, linear, videos[at].features)
    truth = [video.labels for video in videos]
    ordered = {choice: [found[at] for at in sorted(found)] for choice, found in held_out.items()}
    best = max(ordered, key=lambda choice: headline_score(task, truth, ordered[choice]))
    if task.multi_label:
        return best._replace(threshold=_threshold(*map(np.concatenate, (truth, ordered[best]))))
    return best


def answer(task: Task, linear: Linear, features: Vectors) -> NDArray[Any]:
    """What is scored: each class's probability, or the likeliest class."""
    probabilities = linear.probabilities(features, task.multi_label)
    return probabilities if task.multi_label else probabilities.argmax(axis=1)


def _problem(task: Task, videos: Sequence[Examples]) -> LogisticProblem:
    features, labels = map(np.concatenate, zip(*videos, strict=True))
    return LogisticProblem(features, labels, len(task.classes))


def _threshold(truth: NDArray[np.bool_], probabilities: NDArray[np.float64]) -> float:
    """The cut with the best micro F1."""

    def f1(threshold: float) -> float:
        said = probabilities >= threshold
        return float(2 * (said & truth).sum() / max(said.sum() + truth.sum(), 1))

    return max((step / 20 for step in range(1, 20)), key=lambda cut: (f1(cut), -abs(cut - 0.5)))
