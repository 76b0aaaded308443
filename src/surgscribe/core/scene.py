"""A frame's instruments, what they do, and its phase: as people label it or a model predicts it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

UNSPECIFIED = "unspecified"
"""The action or target of a statement that names none."""


class Triplet(NamedTuple):
    """One fact, in the data set's own names."""

    instrument: str
    action: str
    target: str


Facts = frozenset[Triplet]


class Claim(NamedTuple):
    """A triplet and the chance that it holds. A statement leaves the unsure parts unspecified."""

    instrument: str
    action: str
    target: str
    confidence: float

    @property
    def triplet(self) -> Triplet:
        return Triplet(self.instrument, self.action, self.target)


class Evidence(NamedTuple):
    """A training scene that a caption draws on."""

    id: str
    caption: str
    similarity: float
    supports: Triplet | None = None
    """The claim that it backs, where the captioner can tell."""

    def to_dict(self) -> dict[str, Any]:
        record = {"id": self.id, "caption": self.caption, "similarity": self.similarity}
        return record | ({"supports": self.supports._asdict()} if self.supports else {})

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        supports = Triplet(**record["supports"]) if "supports" in record else None
        return cls(record["id"], record["caption"], record["similarity"], supports)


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

    def iou(self, other: "Box") -> float:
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
    confidence: float = 1.0
    """That it is there."""
    track: int | None = None
    """Stays the same from frame to frame while a model follows it."""

    @property
    def instrument(self) -> str:
        """Its name, as a triplet calls it."""
        return self.name

    def labels(self) -> dict[str, Any]:
        """What a person could say of it, for JSON."""
        return {key: getattr(self, key) for key in ("name", "box", "active", "action", "target")}

    def to_dict(self) -> dict[str, Any]:
        keys = ("instrument", "box", "active", "confidence", "track", "action", "target")
        return {key: getattr(self, key) for key in keys}


class Labelled(NamedTuple):
    """Which parts a scene speaks of. What is missing from any other is unknown, not absent.

    A box, a target or a phase that is None is always unknown.
    """

    instruments: bool = True
    """Whether it lists every instrument in view, but for those of `unknown_classes`."""
    actions: bool = True
    """Whether an instrument that is not active is known to be idle."""
    caption: bool = True
    """Whether a person wrote its caption, if it has one. Else it is worded from the triplets."""
    unknown_classes: frozenset[str] = frozenset()
    """Instruments that the scene's own data set never labels, though another in the mix does."""


FULLY_LABELLED = Labelled()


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
    """Stands in for an image: the picture is this file's frame at `time - video_start`."""
    phase: str | None = None
    video_start: float = 0.0
    """When `video` starts, in a sequence that was recorded in several files."""
    labelled: Labelled = FULLY_LABELLED
    origin: Literal["person", "model"] = "person"

    @property
    def has_picture(self) -> bool:
        return bool(self.image or self.video)


def facts_of(instruments: Iterable[Instrument]) -> list[Triplet]:
    """What the labels say."""
    return [Triplet(t.name, t.action, t.target or UNSPECIFIED) for t in instruments if t.action]
