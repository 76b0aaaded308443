"""Phases in the order of an operation: a hidden Markov model learned from labelled videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surgscribe.core.viterbi import forward_backward, viterbi

Floats = NDArray[np.float64]
Labels = NDArray[np.intp]

_STAGES = 2
"""A phase passes through this many states in turn, which makes very short visits unlikely."""
_RIGHT = np.array([0.95, 0.4])
"""A model is by turns clear and muddled, as by smoke or odd anatomy: how often it is right then."""
_TURNS = np.array([[-0.2, 0.2], [1, -1]])
"""The rates at which it goes from one to the other, for each typical phase that passes."""
_MUDDLED = 1 / 6
"""The share of the time that makes."""
_MEMORIES = 2.0 ** np.arange(-3, 2.1, 0.5)
"""The values of `memory` to choose from, as multiples of its default."""
_FLAT_CHANGE, _FLAT_GAP = 12.0, 10.0


class _Video(NamedTuple):
    times: Floats
    labels: Labels
    chances: Any


def _nothing() -> Floats:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class PhaseOrder:
    """Turns each frame's chances of the phases into one phase for each frame."""

    change: float
    """What a change of phase costs, in seconds."""
    lengths: Floats
    """The mean seconds until each phase gives way to another. Zeros where no order is known."""
    following: Floats = field(default_factory=_nothing)
    """For each phase, the chance of each other coming next."""
    ends: Floats = field(default_factory=_nothing)
    """The chances of each phase being a whole operation's first, and its last."""
    confusions: Floats = field(default_factory=_nothing)
    """For each true phase, clear and muddled: how much likelier than usual each phase is said."""
    memory: float = 0.0
    """A model's errors come in bursts: frames within this many seconds count as one witness."""
    typical: float = 0.0
    """The seconds that a typical phase lasts."""
    duration: float = 0.0
    """Of a typical training video. A much shorter recording may start and end anywhere."""

    @classmethod
    def flat(cls, phases: int, change: float) -> Self:
        """No order: a `change` costs as much as that many seconds at 1/e of the best chance."""
        return cls(change, lengths=np.zeros(phases))

    @classmethod
    def fit(
        cls,
        videos: Sequence[tuple[ArrayLike, ArrayLike]],
        phases: int,
        predictions: Sequence[NDArray[Any]] | None = None,
    ) -> Self:
        """Learn from each video's rising times in seconds and their phases; -1 is no label.

        `predictions` are chances for the same frames, from a model that had not seen that video.
        """
        labelled = []
        for number, (times, labels) in enumerate(videos):
            if (known := np.asarray(labels) >= 0).any():
                frames = np.asarray(times, float)[known], np.asarray(labels, np.intp)[known]
                chances = None if predictions is None else predictions[number][known]
                labelled.append(_Video(*frames, chances))
        if not any(np.ptp(video.labels) for video in labelled):
            return cls.flat(phases, _FLAT_CHANGE)
        if predictions is None or len(labelled) < 2:
            return cls._counted(labelled, phases, 0.5 / len(labelled))
        # The more videos agree on an order, the stricter it may be, if that helps with the others.
        surprises = 0.5 * np.exp(-min(len(labelled), 20) * np.array([0, 0.25, 0.5, 1]))
        scores = np.array([cls._brier(labelled, phases, surprise) for surprise in surprises])
        surprise, memory = np.unravel_index(scores.argmin(), scores.shape)
        order = cls._counted(labelled, phases, surprises[surprise])
        return replace(order, memory=float(order.memory * _MEMORIES[memory]))

    def decode(self, times: ArrayLike, chances: NDArray[Any], step: float) -> tuple[Labels, Floats]:
        """Each frame's phase, and the chance that it is right. `step` is the usual interval."""
        seconds = np.asarray(times, float)
        if not len(seconds):
            return np.zeros(0, np.intp), _nothing()
        if self.lengths.any():
            chances = self._posteriors(seconds, chances, step, np.array([self.memory]))[:, 0]
            # The path with the most seconds right, less a little for each change.
            path = viterbi(-_intervals(seconds, step)[:, None] * chances, self.change)
        else:
            costs = -step * np.log(chances.clip(min=1e-3))
            runs = np.split(costs, np.flatnonzero(np.diff(seconds) > _FLAT_GAP) + 1)
            path = [phase for run in runs for phase in viterbi(run, self.change)]
        return np.array(path, np.intp), chances[np.arange(len(path)), path].astype(float)

    def weights(self) -> dict[str, NDArray[Any]]:
        return {part.name: np.array(getattr(self, part.name), float) for part in fields(self)}

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]]) -> Self:
        parts: dict[str, Any] = {}
        for part in fields(cls):
            value = np.asarray(weights[part.name], float)
            parts[part.name] = value.item() if part.type is float else value
        return cls(**parts)

    @classmethod
    def _counted(cls, videos: list[_Video], phases: int, surprise: float) -> Self:
        """Changes that no video shows count as `surprise` of one, for each phase."""
        changes, seconds, ends = _count(videos, phases)
        entered, seen = changes.sum(0), seconds > 0
        typical = float(np.exp(np.log(seconds[seen] / (entered + ends[0])[seen]).mean()))
        # A phase that has opened many videos and never come back is all but ruled out later on.
        returning = ((entered + 0.5) / (entered + 0.5 + ends[2])) ** 4
        following = (changes + surprise * returning / (phases - 1)) * (1 - np.eye(phases))
        ends = ends[:2] + 0.5 / phases * np.array([np.ones(phases), returning])
        return cls(
            change=typical / 32,
            lengths=np.where(seen, seconds, typical * surprise) / following.sum(1),
            following=following / following.sum(1, keepdims=True),
            ends=ends / ends.sum(1, keepdims=True),
            confusions=_confusions(videos, phases),
            memory=typical / 16,
            typical=typical,
            duration=float(np.median([np.ptp(video.times) for video in videos])),
        )

    @classmethod
    def _brier(cls, videos: list[_Video], phases: int, surprise: float) -> Floats:
        """The Brier score of each of `_MEMORIES`, on videos that are left out in turn."""
        scores, folds = np.zeros(len(_MEMORIES)), min(len(videos), 10)
        for fold in range(folds):
            others = [video for number, video in enumerate(videos) if number % folds != fold]
            order = cls._counted(others, phases, surprise)
            for times, labels, chances in videos[fold::folds]:
                some = slice(None, None, 1 + len(times) * len(videos) // 20_000)
                found = order._posteriors(times[some], chances[some], 0, order.memory * _MEMORIES)
                scores += ((found - np.eye(phases)[labels[some], None]) ** 2).sum(2).mean(0)
        return scores

    def _posteriors(
        self, times: Floats, chances: NDArray[Any], step: float, memories: Floats
    ) -> Floats:
        """Frame, memory, phase."""
        weights = np.minimum(_intervals(times, step)[:, None] / memories, 1) + 1e-9
        weights /= weights.sum(0).clip(max=1)  # However short, a clip is one whole witness.
        evidence = (chances @ self.confusions.T).clip(min=1e-9)[:, None] ** weights[..., None]
        whole = min(np.ptp(times) / max(self.duration / 2, 1e-9), 1.0) ** 2
        phases = len(self.lengths)
        first, last = whole * self.ends + (1 - whole) / phases
        evidence[0] *= np.kron(_TURNS[::-1].max(1), first + 0.01 / phases)
        evidence[-1] *= np.tile(last, 2)
        found = forward_backward(evidence.repeat(_STAGES, -1), self._transitions(np.diff(times)))
        return np.asarray(found.reshape(len(times), -1, 2, phases, _STAGES).sum((2, 4)))

    def _transitions(self, gaps: Floats) -> list[Floats]:
        """The exponential of the matrix of rates over each gap, shared by gaps within 5%."""
        moves = np.kron(np.eye(len(self.lengths)), np.eye(_STAGES, k=1))
        moves[_STAGES - 1 :: _STAGES, ::_STAGES] = self.following
        same = np.eye(len(moves))
        rates = (moves - same) * (_STAGES / self.lengths).repeat(_STAGES)[:, None]
        rates = np.kron(np.eye(2), rates) + np.kron(_TURNS / self.typical, same)
        stay = np.eye(len(rates))
        rounded, places = np.unique(np.rint(20 * np.log(gaps.clip(min=1e-3))), return_inverse=True)
        matrices = []
        for gap in np.exp(rounded / 20):
            parts = 64 * int(1 + gap * np.abs(rates).max())
            matrices.append(np.linalg.matrix_power(stay + rates * gap / parts, parts))
        return [matrices[place] for place in places]


def _intervals(times: Floats, step: float) -> Floats:
    """The seconds that each frame stands for. One beside a gap does not speak for the gap."""
    gaps = np.diff(times, prepend=-np.inf, append=np.inf)
    return np.minimum(gaps[:-1], gaps[1:]) if len(times) > 1 else np.array([step])


def _count(videos: list[_Video], phases: int) -> tuple[Floats, Floats, Floats]:
    """Changes from phase to phase; seconds; videos that start, end, and start and move on."""
    changes, seconds, ends = np.zeros((phases, phases)), np.zeros(phases), np.zeros((3, phases))
    for times, labels, _ in videos:
        changed = labels[:-1] != labels[1:]
        np.add.at(changes, (labels[:-1][changed], labels[1:][changed]), 1)
        np.add.at(seconds, labels, np.gradient(times).clip(min=1e-3) if len(times) > 1 else 1)
        ends[[0, 1, 2], labels[[0, -1, 0]]] += 1, 1, changed.any()
    return changes, seconds, ends


def _confusions(videos: list[_Video], phases: int) -> Floats:
    """Each video counts once, beside one imagined video in which the model is mostly right."""
    said = 0.8 * np.eye(phases) + 0.2 / phases
    for _, labels, chances in videos:
        for phase in np.unique(labels) if chances is not None else ():
            said[phase] += chances[labels == phase].mean(0)
    said /= said.sum(1, keepdims=True)
    mistaken = (said + 0.2 / phases) * (1 - np.eye(phases))
    mistaken /= mistaken.sum(1, keepdims=True)
    # A model that hardly ever erred is believed even where it goes against the usual order.
    rights = np.clip(1 - (1 - said.diagonal().mean()) / _MUDDLED, _RIGHT, _RIGHT[0])
    rights = rights.clip(min=0.2 + 0.8 / phases)  # Muddled is still better than chance.
    both = [right * np.eye(phases) + (1 - right) * mistaken for right in rights]
    return np.asarray(np.concatenate(both) / said.mean(0))
