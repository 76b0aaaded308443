"""What an instrument does, and to what: from its class, its surroundings and the phase."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from surgscribe.core.logistic import Linear, LogisticProblem, discounted
from surgscribe.core.scene import Box, Scene
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.card import PerceptionCard
from surgscribe.perception.pooling import box_means

_INVERSE_PENALTY = 0.3
# A feature's scale sets how little its weight is penalised. Looks differ much between patients.
_CLASS, _LOOKS, _TISSUE = 3.0, 0.05, 4.0
_IMAGINED = 5.0
"""How many instruments, as usual as can be, each phase is taken to have had besides."""


class ActionClassifier(NamedTuple):
    """Two logistic regressions, for the action and then its target, split up by what they read."""

    looks: Linear
    """From the features around a box to the actions, followed by the targets."""
    by_class: Vectors
    """What each class adds to those logits."""
    by_action: Vectors
    """What each class with each action adds to the targets' logits."""
    by_phase: Vectors
    """For each class and phase: the log of how much likelier than usual each action and target is.
    A predicted phase may be wrong, so calibration decides what that is worth."""
    videos: NDArray[np.int32]
    """By class, action and target: how many videos taught it. The last place stands for any."""

    @classmethod
    def fit(cls, around: Vectors, scenes: Sequence[Scene], card: PerceptionCard) -> Self:
        """`around` has a row for each instrument, from `surroundings`."""
        names = card.classes, card.actions, card.targets, card.phases
        classes, actions, targets, _ = sizes = tuple(map(len, names))
        rows, sequences = [], []
        for scene in scenes:
            for tool in scene.instruments:
                labels = tool.name, tool.action, tool.target, scene.phase
                rows.append(
                    [k.index(n) if n in k else -1 for n, k in zip(labels, names, strict=True)]
                )
                sequences.append(scene.sequence)
        table = np.column_stack([rows, np.unique(sequences, return_inverse=True)[1]])
        kind, action, target, phase = (_one_hot(table[:, at], n) for at, n in enumerate(sizes))
        mean, scale = np.mean(around, axis=0), (np.std(around, axis=0) + 1e-3) / _LOOKS
        scale[len(scale) - len(card.anatomy) :] = 1 / _TISSUE
        shared = [(around - mean) / scale, _CLASS * kind]
        importance = discounted(list(map(tuple, table[:, [0, 1, 2, 4]].tolist())))
        of_action = _fitted(np.hstack(shared), table[:, 1], actions, importance)
        own = [action, _CLASS * _crossed(kind, action)]
        of_target = _fitted(np.hstack([*shared, *own]), table[:, 2], targets, importance)

        width, common = len(mean), len(of_action.weights)
        both = np.hstack([of_action.weights, of_target.weights[:common]])
        weights = both[:width] / scale[:, None]
        bias = np.concatenate([of_action.bias, of_target.bias]) - mean @ weights
        alone, paired = np.split(of_target.weights[common:], [actions])
        by_action = alone + _CLASS * paired.reshape(classes, actions, targets)
        by_phase = [_lift(kind * importance[:, None], phase, part) for part in (action, target)]
        return cls(
            Linear(weights, bias),
            _CLASS * both[width:],
            by_action,
            np.concatenate(by_phase, axis=-1),
            _videos(table, sizes),
        )

    def chances(self, logits: Vectors, classes: NDArray[np.intp]) -> tuple[Vectors, Vectors]:
        """For instruments with these `looks` and classes that are at work: each action's chance,
        and for each action each target's."""
        _, actions, targets = self.by_action.shape
        logits = logits + self.by_class[classes]
        of_target = logits[:, None, actions:] + self.by_action[classes]
        return (
            softmax(logits[:, :actions], axis=-1) if actions else logits[:, :0],
            softmax(of_target, axis=-1) if targets else of_target,
        )

    def weights(self) -> dict[str, NDArray[Any]]:
        arrays = {f"action.{name}": getattr(self, name) for name in self._fields[1:]}
        return arrays | self.looks.named("action")

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]]) -> Self:
        arrays: list[Any] = [weights[f"action.{name}"] for name in cls._fields[1:]]
        return cls(Linear.stored(weights, "action"), *arrays)


def surroundings(around: Vectors, boxes: Sequence[Box] | Vectors, anatomy: Vectors) -> Vectors:
    """The features around each box, and then how much of each structure is at it."""
    return np.hstack([around, box_means(anatomy[1:].transpose(1, 2, 0), boxes)[0]])


def _fitted(
    features: NDArray[Any], labels: NDArray[np.intp], classes: int, importance: NDArray[Any]
) -> Linear:
    """On the rows that have a label."""
    if not (known := labels >= 0).any():
        return Linear(
            np.zeros((features.shape[1], classes), np.float32), np.zeros(classes, np.float32)
        )
    rows = features[known].astype(np.float32)
    problem = LogisticProblem(rows, labels[known], classes, standardised=False)
    return problem.fit(_INVERSE_PENALTY, tolerance=1e-5, importance=importance[known])


def _lift(kind: NDArray[Any], phase: Vectors, label: Vectors) -> Vectors:
    counts = np.einsum("nc,np,nl->cpl", kind, phase, label, optimize=True)
    usual = counts.sum(axis=1, keepdims=True) + 1e-3
    usual /= usual.sum(axis=2, keepdims=True)
    in_phase = (counts + _IMAGINED * usual) / (counts.sum(axis=2, keepdims=True) + _IMAGINED)
    return np.asarray(np.log(in_phase / usual), np.float32)


def _videos(table: NDArray[np.intp], sizes: tuple[int, ...]) -> NDArray[np.int32]:
    counts = np.zeros((sizes[0], sizes[1] + 1, sizes[2] + 1), np.int32)
    taught = {
        (*part, video)
        for tool, action, target, _, video in table.tolist()
        for part in ((tool, -1, -1), (tool, action, -1), (tool, action, target))
    }
    for *place, _ in taught:
        counts[tuple(place)] += 1
    return counts


def _one_hot(labels: NDArray[np.intp], count: int) -> Vectors:
    return np.asarray(labels[:, None] == np.arange(count), np.float32)


def _crossed(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    crossed: NDArray[Any] = first[:, :, None] * second[:, None]
    return crossed.reshape(len(first), first.shape[1] * second.shape[1])
