"""An annotated frame: one tissue, its instruments, and what they do."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

UNSPECIFIED = "unspecified"
"""The target of a statement that names none."""


class Triplet(NamedTuple):
    """One fact, in the data set's own names."""

    instrument: str
    action: str
    target: str


Facts = frozenset[Triplet]


class Box(NamedTuple):
    """A rectangle in fractions of the image's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    def shared_area(self, other: "Box") -> float:
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(across, 0.0) * max(down, 0.0)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / max(self.area + other.area - shared, 1e-9)

    def clipped(self) -> "Box":
        """The part that is inside the image."""
        if min(self) >= 0 and max(self) <= 1:
            return self
        return Box(*(min(max(side, 0.0), 1.0) for side in self))

    def joined(self, other: "Box") -> "Box":
        """The smallest box around both."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def enlarged(self, factor: float) -> "Box":
        """The box scaled about its centre, within the image."""
        x, y = self.width * (factor - 1) / 2, self.height * (factor - 1) / 2
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y).clipped()


WHOLE_FRAME = Box(0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, slots=True)
class Tissue:
    name: str = "tissue"
    box: Box = WHOLE_FRAME


@dataclass(frozen=True, slots=True)
class Instrument:
    """An instrument in view. An active one may have no known action or target."""

    name: str
    box: Box | None = None
    active: bool = False
    action: str | None = None
    target: str | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """One frame's graph, with its reference caption and its pixels or features where they exist."""

    id: str
    sequence: str
    time: float
    """Seconds from the start of the sequence."""
    instruments: tuple[Instrument, ...] = ()
    tissue: Tissue = Tissue()
    caption: str | None = None
    image: Path | None = None
    features: Path | None = None
    """A released feature file: `*_node_features.npy` or HDF5."""
    video: Path | None = None
    """Stands in for an image: the picture is this file's frame at `time`."""
    phase: str | None = None

    @property
    def has_picture(self) -> bool:
        return bool(self.image or self.video)


class Detection(NamedTuple):
    """An instrument as a detector reports it."""

    name: str
    box: Box
    score: float = 1.0


def facts_of(instruments: Iterable[Instrument]) -> list[Triplet]:
    """What the labels say."""
    return [Triplet(t.name, t.action, t.target or UNSPECIFIED) for t in instruments if t.action]
