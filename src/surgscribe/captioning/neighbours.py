"""Find the frames around a scene, by time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Generic, TypeVar

from surgscribe.captioning.graphs import Graph
from surgscribe.core.scene import Scene

Frame = TypeVar("Frame", Scene, Graph)
_time = attrgetter("time")


class Neighbours(Generic[Frame]):
    def __init__(self, frames: Iterable[Frame]) -> None:
        self._sequences: dict[str, list[Frame]] = defaultdict(list)
        for frame in sorted(frames, key=_time):
            self._sequences[frame.sequence].append(frame)

    def within(self, seconds: float, of: Scene | Graph) -> list[Frame]:
        """The frames of the same sequence that are at most that far away, in order of time."""
        frames = self._sequences[of.sequence]
        start = bisect_left(frames, of.time - seconds, key=_time)
        return frames[start : bisect_right(frames, of.time + seconds, key=_time)]


def with_neighbours(scenes: list[Scene], among: Iterable[Scene], seconds: float) -> list[Scene]:
    """The scenes, followed by the other frames that are within reach of one."""
    if not seconds:
        return scenes
    neighbours = Neighbours(among)
    near = (frame for scene in scenes for frame in neighbours.within(seconds, scene))
    return list({frame.id: frame for frame in (*scenes, *near)}.values())
