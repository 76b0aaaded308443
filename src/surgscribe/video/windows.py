"""Which frames make up the window around a moment."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.sources import check_rate

MAX_WINDOW = 1024
ROUNDING = 0.00051
"""Seconds by which a timestamp may be late: some containers round to the millisecond."""

Seconds = NDArray[np.float64]
Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class FrameTimes:
    """When each frame of a recording appears. Frames are numbered from 0 in that order."""

    source: str
    starts: Seconds
    end: float | None = None
    """Where a video stops. Images have no end, as each stands for a moment and is not held."""
    lost: frozenset[int] = frozenset()
    """Frames that turned out not to decode."""

    def without(self, lost: set[int]) -> Self:
        return type(self)(self.source, self.starts, self.end, self.lost | lost)

    def moments(self, fps: float) -> Seconds:
        """The times of all images, or `fps` times a second for a video."""
        if self.end is None:
            return self.starts
        return np.arange(max(1, math.ceil((self.end - ROUNDING) * check_rate(fps)))) / fps

    def shown_at(self, times: Seconds) -> Numbers:
        """The frame that a player shows at each time."""
        return np.searchsorted(self.starts, times + ROUNDING, side="right") - 1

    def numbers_at(self, times: Seconds) -> Numbers:
        """As `shown_at`, but a time outside the video is an error."""
        end = self.end or 0
        if len(outside := times[~((times > -ROUNDING) & (times < end))]):
            raise SurgscribeError(
                f"{self.source} has no frame at {outside[0]:g} s: it lasts {end:g} s."
            )
        return self.shown_at(times)

    def windows(self, anchors: Seconds, length: int, spacing: float) -> Numbers:
        """Frame numbers, one row for each anchor: 16 frames run from t-8 to t+7 spacings.

        A window stops at the recording's ends and at a gap, and repeats its last frame there.
        """
        if not 1 <= length <= MAX_WINDOW:
            raise SurgscribeError(f"A window holds 1 to {MAX_WINDOW} frames, not {length}.")
        if not 0 < spacing < np.inf:
            raise SurgscribeError(f"The spacing of frames must be above 0 s, not {spacing:g}.")
        centre = length // 2
        times = anchors[:, None] + (np.arange(length) - centre) * spacing
        numbers, present = (self._nearest if self.end is None else self._held)(
            times, spacing, centre
        )
        present &= ~np.isin(numbers, list(self.lost))
        if len(absent := anchors[~present[:, centre]]):
            raise SurgscribeError(
                f"{self.source} has no readable frame at {absent[0]:g} s ({len(absent)} such times "
                f"in all). It runs from {self.starts[0]:g} to {self.end or self.starts[-1]:g} s. "
                "Check that it is complete, and that the labels and frame rate belong to it."
            )
        before = np.logical_and.accumulate(present[:, centre::-1], axis=1).sum(axis=1) - 1
        after = np.logical_and.accumulate(present[:, centre:], axis=1).sum(axis=1) - 1
        places = np.clip(np.arange(length), (centre - before)[:, None], (centre + after)[:, None])
        return np.take_along_axis(numbers, places, axis=1)

    def _nearest(
        self, times: Seconds, spacing: float, centre: int
    ) -> tuple[Numbers, NDArray[np.bool_]]:
        numbers = nearest_of(self.starts, times)
        return numbers, np.abs(self.starts[numbers] - times) < spacing / 2 * (1 + 1e-6)

    def _held(
        self, times: Seconds, spacing: float, centre: int
    ) -> tuple[Numbers, NDArray[np.bool_]]:
        assert self.end is not None
        numbers = self.shown_at(times)
        paused = times - self.starts[numbers] > max(spacing, longest_hold(self.starts, self.end))
        present = (numbers >= 0) & (times + ROUNDING < self.end) & ~paused
        # Annotations often outlast their video by a frame or two.
        present[:, centre] = (numbers[:, centre] >= 0) & (times[:, centre] < self.end + 0.5)
        return numbers, present


class Concatenation:
    """Videos played one after another, each given as its frames' starts and its end."""

    def __init__(self, videos: Sequence[tuple[Seconds, float]]) -> None:
        *self.begins, self.end = accumulate((end for _, end in videos), initial=0.0)
        shifted = zip(videos, self.begins, strict=True)
        self.starts = np.concatenate([starts + begin for (starts, _), begin in shifted])
        self.firsts = list(accumulate((len(starts) for starts, _ in videos[:-1]), initial=0))

    def split(self, numbers: Sequence[int] | Numbers) -> Iterator[tuple[int, int, Numbers]]:
        """For rising frames: each video's place, its first frame, and its own numbers for them."""
        shares = np.split(np.array(numbers, np.intp), np.searchsorted(numbers, self.firsts[1:]))
        for place, (first, share) in enumerate(zip(self.firsts, shares, strict=True)):
            if len(share):
                yield place, first, share - first


def nearest_of(rising: NDArray[Any], wanted: NDArray[Any]) -> Numbers:
    """For each wanted value, the place of the nearest among `rising`."""
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, wanted)


def longest_hold(starts: Seconds, end: float) -> float:
    """Seconds that a frame may stay on screen before the video counts as having a gap."""
    return max(1.0, 2 * float(np.median(np.diff(starts, append=end)))) + ROUNDING
