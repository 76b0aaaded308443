"""Follow instruments through frames that have no gap between them."""

import math
from collections.abc import Sequence

import numpy as np

from surgscribe.core.scene import Instrument
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.observation import Candidates

_SECONDS = 6.0
"""The time in which a neighbouring frame's vote falls to 1/e."""
REACH = 3 * _SECONDS
_DRIFT = 0.25
"""How far apart, in sides of the picture, two boxes may be and still share a vote."""
_PERSISTENCE = 0.2
"""The weight of other frames on whether something is there at all."""
_LOST_AFTER = 5.0


def steadied(frames: Sequence[tuple[float, Candidates]], wanted: range) -> list[Candidates]:
    """The wanted frames' candidates, after similar ones near in time and place have voted.

    One frame often shows too little of an instrument to tell its class; its neighbours do.
    """
    times = np.array([time for time, _ in frames])
    every = Candidates(*map(np.concatenate, zip(*(found for _, found in frames), strict=True)))
    owner = np.repeat(np.arange(len(frames)), [len(found.scores) for _, found in frames])
    centres, roots = _centres(every.boxes), np.sqrt(every.classes)
    result = []
    for number in wanted:
        apart = np.abs(times - times[number])
        in_time = np.exp(-apart / _SECONDS) * (apart <= REACH)
        in_time[number] = 0
        own, near = frames[number][1], np.flatnonzero(in_time[owner])
        distances = ((_centres(own.boxes)[:, None] - centres[near]) ** 2).sum(axis=2)
        alike = np.exp(-distances / (2 * _DRIFT**2)) * (np.sqrt(own.classes) @ roots[near].T)
        support = alike * every.scores[near]
        votes = support * in_time[owner[near]]
        total = own.scores + votes.sum(axis=1)
        classes = own.scores[:, None] * own.classes + votes @ every.classes[near]
        best = np.zeros((len(frames), len(own.scores)))
        np.maximum.at(best, owner[near], support.T)
        scores = (own.scores + _PERSISTENCE * in_time @ best) / (1 + _PERSISTENCE * in_time.sum())
        result.append(
            own._replace(
                scores=scores.astype(np.float32),
                classes=(classes / total[:, None].clip(min=1e-9)).astype(np.float32),
            )
        )
    return result


class Tracker:
    """Numbers instruments, so that one keeps its number while it stays in view."""

    def __init__(self) -> None:
        self._tracks: dict[int, tuple[Instrument, float]] = {}
        self._count = 0
        self._latest = 0.0

    def forget(self) -> None:
        self._tracks = {}

    def follow(self, time: float, tools: Sequence[Instrument]) -> list[int]:
        """Match each to the nearest of its class in the frame before, or in the last seconds."""
        since, self._latest = min(time - _LOST_AFTER, self._latest), time
        self._tracks = {n: (tool, at) for n, (tool, at) in self._tracks.items() if at >= since}
        pairs = sorted(
            (math.dist(tool.box or (), earlier.box or ()), place, number)
            for place, tool in enumerate(tools)
            for number, (earlier, _) in self._tracks.items()
            if earlier.name == tool.name
        )
        numbers: dict[int, int] = {}
        for _, place, number in pairs:
            if place not in numbers and number not in numbers.values():
                numbers[place] = number
        for place, tool in enumerate(tools):
            if place not in numbers:
                numbers[place] = self._count = self._count + 1
            self._tracks[numbers[place]] = tool, time
        return [numbers[place] for place in range(len(tools))]


def _centres(boxes: Vectors) -> Vectors:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
