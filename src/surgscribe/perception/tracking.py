"""Follow instruments through frames that have no gap between them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from surgscribe.core.scene import Instrument
from surgscribe.core.streams import in_blocks
from surgscribe.encoders.cache import Vectors
from surgscribe.perception.observation import Candidates, Observation

LONGEST_GAP = 10.0
"""Seconds between two frames beyond which tracks and smoothing start anew."""
_SECONDS = 6.0
"""The time in which a neighbouring frame's vote falls to 1/e."""
_REACH = 3 * _SECONDS
_DRIFT = 0.25
"""How far apart, in sides of the picture, two boxes may be and still share a vote."""
_PERSISTENCE = 0.2
"""The weight of other frames on whether something is there at all."""
_LOST_AFTER = 5.0


def smoothed(observations: Iterable[Observation]) -> Iterator[Observation]:
    """Only a few minutes of a recording are held at once."""
    for around, wanted in in_blocks(observations, _REACH):
        places = [at for at, seen in enumerate(around) if seen.scene.status == "described"]
        frames = [(around[at].time, around[at].candidates) for at in places]
        numbers = {at: number for number, at in enumerate(places) if at in wanted}
        steady = dict(zip(numbers, voted(frames, numbers.values()) if frames else (), strict=True))
        for at in wanted:
            seen = around[at]
            found = steady.get(at, seen.candidates)
            if seen.scene.labelled.instruments:  # Another detector's word stays as it is.
                found = seen.candidates._replace(action_logits=found.action_logits)
            yield seen._replace(candidates=found)


def voted(frames: Sequence[tuple[float, Candidates]], wanted: Iterable[int]) -> list[Candidates]:
    """The wanted frames' candidates, after similar ones near in time and place have voted.

    One frame often shows too little of an instrument to tell what it is and does.
    """
    times = np.array([time for time, _ in frames])
    run = np.cumsum(np.diff(times, prepend=times[0]) > LONGEST_GAP)
    every = Candidates(*map(np.concatenate, zip(*(found for _, found in frames), strict=True)))
    owner = np.repeat(np.arange(len(frames)), [len(found.scores) for _, found in frames])
    centres, roots = _centres(every.boxes), np.sqrt(every.classes)
    result = []
    for number in wanted:
        apart = np.abs(times - times[number])
        in_time = np.exp(-apart / _SECONDS) * (apart <= _REACH) * (run == run[number])
        in_time[number] = 0
        own, near = frames[number][1], np.flatnonzero(in_time[owner])
        distances = ((_centres(own.boxes)[:, None] - centres[near]) ** 2).sum(axis=2)
        alike = np.exp(-distances / (2 * _DRIFT**2)) * (np.sqrt(own.classes) @ roots[near].T)
        support = alike * every.scores[near]
        votes = support * in_time[owner[near]]
        total = (own.scores + votes.sum(axis=1))[:, None].clip(min=1e-9)
        means = {
            name: (own.scores[:, None] * getattr(own, name) + votes @ rows[near]) / total
            for name in ("classes", "action_logits")
            if len(rows := getattr(every, name))
        }
        best = np.zeros((len(frames), len(own.scores)))
        np.maximum.at(best, owner[near], support.T)
        means["scores"] = own.scores + _PERSISTENCE * in_time @ best
        means["scores"] /= 1 + _PERSISTENCE * in_time.sum()
        result.append(
            own._replace(**{name: mean.astype(np.float32) for name, mean in means.items()})
        )
    return result


class Tracker:
    """Numbers instruments, so that one keeps its number while it stays in view."""

    def __init__(self) -> None:
        self._tracks: dict[int, tuple[Instrument, float]] = {}
        self._count = 0
        self._latest = 0.0

    def follow(self, time: float, tools: Sequence[Instrument]) -> tuple[Instrument, ...]:
        """Match each to the nearest of its class in the frame before, or in the last seconds."""
        since = time if time - self._latest > LONGEST_GAP else min(time - _LOST_AFTER, self._latest)
        self._latest = time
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
        return tuple(replace(tool, track=numbers[place]) for place, tool in enumerate(tools))


def _centres(boxes: Vectors) -> Vectors:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
