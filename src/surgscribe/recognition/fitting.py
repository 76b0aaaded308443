"""Fit a probe's classifier, choosing its regularisation from the training videos alone."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.logistic import Linear, LogisticProblem, probabilities
from surgscribe.encoders.cache import Vectors
from surgscribe.scoring.workflow import Task
from surgscribe.scoring.workflow.scores import headline_score

STRENGTHS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
"""Values of scikit-learn's C. A tie goes to the earlier, more regularised one."""
AVERAGED = 3
"""Over few videos the very best strength is largely luck, so the best few are averaged."""
INNER_FOLDS = 3
MIN_FRAMES_TO_CHOOSE = 100
MAX_FRAMES_TO_CHOOSE = 20_000
"""Neighbouring windows are nearly equal, so choosing on evenly spaced frames loses little."""
_TOLERANCE_TO_RANK = 1e-5


class Examples(NamedTuple):
    """Frames of one video."""

    features: Vectors
    labels: NDArray[Any]

    def take(self, rows: Any) -> "Examples":
        return Examples(self.features[rows], self.labels[rows])


class Choice(NamedTuple):
    c: tuple[float, ...] = (0.01,)
    """The strengths whose classifiers are averaged."""
    balanced: bool = False
    """Whether rare classes were weighted up to count as much as common ones."""
    threshold: float = 0.5
    """In a multi-label task, the probability from which a class counts as present."""
    validated: bool = False
    """False where there was too little to validate on, so that these are fixed defaults."""


def fit_classifier(task: Task, videos: Sequence[Examples]) -> tuple[Linear, Choice]:
    choice, problem = choose(task, videos), _problem(task, videos)
    fits = [problem.fit(c, choice.balanced) for c in choice.c]
    return Linear(*(np.mean(parts, axis=0) for parts in zip(*fits, strict=True))), choice


def choose(task: Task, videos: Sequence[Examples]) -> Choice:
    """The settings with the best headline score when the videos are held out in turn."""
    frames = sum(len(video.labels) for video in videos)
    if len(videos) < 2 or frames < MIN_FRAMES_TO_CHOOSE:
        return Choice(balanced=not task.multi_label)
    step = -(-frames // MAX_FRAMES_TO_CHOOSE)
    videos = [video.take(slice(None, None, step)) for video in videos]
    # Weighting moves a class's scores up or down as a whole, which F1 sees and AP does not.
    settings = list(product((False,) if task.multi_label else (False, True), STRENGTHS))
    logits: dict[tuple[bool, float], list[NDArray[Any]]] = {setting: [] for setting in settings}
    truth = []
    for problem, held_out in cross_validation(task, videos, INNER_FOLDS):
        truth += [videos[at].labels for at in held_out]
        for balanced, c in settings:
            # Each kept frame stands for `step` of them.
            linear = problem.fit(c * step, balanced, _TOLERANCE_TO_RANK)
            logits[balanced, c] += [linear.logits(videos[at].features) for at in held_out]

    def loss(setting: tuple[bool, float]) -> float:
        return -headline_score(task, truth, [answer(task, rows) for rows in logits[setting]])

    ranked = sorted(settings, key=loss)
    balanced = ranked[0][0]
    best = sorted([c for weighting, c in ranked if weighting == balanced][:AVERAGED])
    choice = Choice(tuple(best), balanced, validated=True)
    if not task.multi_label:
        return choice
    mean = np.mean([np.concatenate(logits[balanced, c]) for c in best], axis=0)
    return choice._replace(threshold=_threshold(np.concatenate(truth), answer(task, mean)))


def cross_validation(
    task: Task, videos: Sequence[Examples], folds: int
) -> Iterator[tuple[LogisticProblem, range]]:
    """For each fold, the problem without its videos, and their places."""
    for fold in range(min(folds, len(videos))):
        others = [video for at, video in enumerate(videos) if at % folds != fold]
        yield _problem(task, others), range(fold, len(videos), folds)


def answer(task: Task, logits: NDArray[np.float64]) -> NDArray[Any]:
    """What is scored: each class's probability, or the likeliest class."""
    return probabilities(logits, True) if task.multi_label else logits.argmax(axis=1)


def _problem(task: Task, videos: Sequence[Examples]) -> LogisticProblem:
    features, labels = map(np.concatenate, zip(*videos, strict=True))
    return LogisticProblem(features, labels, len(task.classes))


def _threshold(truth: NDArray[np.bool_], scores: NDArray[np.float64]) -> float:
    """The cut with the best micro F1."""

    def f1(threshold: float) -> float:
        said = scores >= threshold
        return float(2 * (said & truth).sum() / max(said.sum() + truth.sum(), 1))

    return max((step / 20 for step in range(1, 20)), key=lambda cut: (f1(cut), -abs(cut - 0.5)))
