"""Turn scores into chances that hold on new operations: of an instrument, then of its action, then
of its target. Each level's chance is the one before times its own, so it never exceeds that."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from surgscribe.core.logistic import Linear, LogisticProblem, discounted
from surgscribe.core.scene import Scene
from surgscribe.core.streams import grouped
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.action_classifier import ActionClassifier
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.observation import Candidates

_UNLIKELY_CLASS = 0.01
_LEVELS = ("instrument", "action", "target")
_INVERSE_PENALTY = 1.0
_KEEPS_ORDER = 1e-3


class Cues(NamedTuple):
    """A row for each guess at a candidate's class. The last axis of each level holds its cues,
    which all speak for it but the last, rarity."""

    candidate: NDArray[np.intp]
    classes: NDArray[np.intp]
    rank: NDArray[np.intp]
    """How many candidates of the frame are likelier to be of that class."""
    instrument: Vectors
    action: Vectors
    target: Vectors

    @classmethod
    def of(cls, found: Candidates, actions: ActionClassifier, phases: Vectors) -> Self:
        row, kind = np.nonzero(found.classes >= _UNLIKELY_CLASS)
        score, share = found.scores[row], found.classes[row, kind]
        is_best = _is_best(found.classes)[row, kind]
        order = (-score * share - is_best).argsort(kind="stable").argsort()
        rank = ((kind[:, None] == kind) & (order < order[:, None])).sum(axis=1)
        action, target = actions.chances(found.action_logits[row], kind)
        of_action, of_target = np.split(phases @ actions.by_phase[kind], [action.shape[1]], axis=1)
        at_work = _odds(found.active[row, None])
        # What few videos taught may be a trait of their patients.
        rarity = 1 / (1 + actions.videos[kind])
        return cls(
            row,
            kind,
            rank,
            _stacked(_odds(score), _odds(share), is_best, rank == 0, rarity[:, -1, -1]),
            _stacked(_odds(action), _is_best(action), of_action, at_work, rarity[:, :-1, -1]),
            _stacked(_odds(target), _is_best(target), of_target[:, None], rarity[:, :-1, :-1]),
        )


def _linear(*weights: float, bias: float) -> Linear:
    return Linear(np.array(weights, np.float32)[:, None], np.array([bias], np.float32))


class Calibration(NamedTuple):
    """A logistic regression for each level. The defaults, for want of a measurement, are wary."""

    instrument: Linear = _linear(2.0, 0.7, 1.0, 1.0, -1.0, bias=-0.7)
    action: Linear = _linear(0.4, 0.8, 0.3, 0.3, -3.0, bias=-0.6)
    target: Linear = _linear(0.3, 0.5, 0.3, -3.0, bias=-0.5)

    @classmethod
    def fit(cls, held_out: Sequence[tuple[Cues, Scene]], card: PerceptionCard) -> Self:
        """From labelled frames of videos that the models behind their cues had not seen.

        Each video counts alike, as a new one is no likelier to resemble a long one.
        """
        lessons = grouped(
            (level, (scene.sequence, rows, holds))
            for cues, scene in held_out
            for level, rows, holds in _lessons(cues, scene, card)
        )
        levels = {}
        for level, own in lessons.items():
            videos = [sequence for sequence, rows, _ in own for _ in rows]
            if len(set(videos)) > 1:
                _, rows, holds = zip(*own, strict=True)
                importance = discounted(videos, 1)
                levels[level] = _fitted(np.concatenate(rows), np.concatenate(holds), importance)
        return cls(**levels)

    def chances(self, cues: Cues, presence: Vectors | None = None) -> tuple[Vectors, ...]:
        """By guess; by guess and action; by guess, action and target.

        `presence` is another detector's word on the first.
        """
        instrument, action, target = (
            expit(level.logits(rows)[..., 0]) for level, rows in zip(self, cues[3:], strict=True)
        )
        instrument = instrument if presence is None else presence
        action = instrument[:, None] * _at_most_one(action)
        return instrument, action, action[..., None] * _at_most_one(target)

    def weights(self) -> dict[str, NDArray[Any]]:
        named = (level.named(f"calibration.{name}") for name, level in self._asdict().items())
        return {name: array for arrays in named for name, array in arrays.items()}

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]]) -> Self:
        return cls(*(Linear.stored(weights, f"calibration.{name}") for name in _LEVELS))


def _fitted(cues: Vectors, holds: NDArray[np.bool_], importance: NDArray[np.float64]) -> Linear:
    problem = LogisticProblem(cues, holds[:, None], 1, standardised=False)
    fitted = problem.fit(_INVERSE_PENALTY, importance=importance)
    # Where a lower score or a rarer class did better, that is an accident of few videos.
    signs = np.append(np.ones(cues.shape[1] - 1), -1)
    if (is_contrary := (signs * fitted.weights[:, 0] < 0) & cues.any(axis=0)).any():
        return _fitted(np.where(is_contrary, 0, cues), holds, importance)
    # No number of frames from a few videos makes anything certain.
    sure = np.inf if fitted.weights.any() else np.log(1 + len(cues))
    fitted.weights[0] += _KEEPS_ORDER
    return fitted._replace(bias=fitted.bias.clip(-sure, sure))


def _lessons(
    cues: Cues, scene: Scene, card: PerceptionCard
) -> Iterator[tuple[str, Vectors, NDArray[np.bool_]]]:
    """Each level learns only where the one before is right, and its own part is labelled."""
    if not scene.labelled.instruments:
        return
    counts = Counter(tool.name for tool in scene.instruments)
    for at, (kind, rank) in enumerate(zip(cues.classes, cues.rank, strict=True)):
        if (name := card.classes[kind]) in scene.labelled.unknown_classes:
            continue
        yield "instrument", cues.instrument[at, None], np.array([rank < counts[name]])
        tools = [tool for tool in scene.instruments if tool.name == name]
        is_known = scene.labelled.actions and all(t.action for t in tools if t.active)
        if rank < counts[name] and is_known:
            yield "action", cues.action[at], np.isin(card.actions, [t.action or "" for t in tools])
            for place, action in enumerate(card.actions):
                if targets := [t.target for t in tools if t.action == action and t.target]:
                    yield "target", cues.target[at, place], np.isin(card.targets, targets)


def _odds(chances: Vectors) -> Vectors:
    return np.asarray(logit(chances.clip(1e-3, 1 - 1e-3)))


def _is_best(chances: Vectors) -> NDArray[np.bool_]:
    """Only the best guess is ever stated, so its chance matters most."""
    return np.asarray(chances == chances.max(axis=-1, keepdims=True, initial=0))


def _stacked(*cues: NDArray[Any]) -> Vectors:
    return np.stack(np.broadcast_arrays(*cues), axis=-1).astype(np.float32)


def _at_most_one(chances: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True).clip(min=1))
