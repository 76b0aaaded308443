"""A frame's instruments, what they do, and its phase: as people label it or a model predicts it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import label, plain

if TYPE_CHECKING:
    from PIL.Image import Image

UNSPECIFIED = "unspecified"
"""The action or target of a statement that names none."""


Status = Literal["described", "blank", "unfamiliar"]
"""`blank` is black or censored. `unfamiliar` is not surgery, or unlike anything in training."""


class Triplet(NamedTuple):
    """One fact, in the data set's own names."""

    instrument: str
    action: str
    target: str

    @property
    def level(self) -> int:
        """How many of its parts it names."""
        return 1 + (self.action != UNSPECIFIED) + (self.target != UNSPECIFIED)

    def levels(self) -> list["Triplet"]:
        """The instrument alone, with its action, and with its target too, as far as it goes."""
        return [Triplet(*self[:n], *[UNSPECIFIED] * (3 - n)) for n in range(1, self.level + 1)]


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

    def rounded(self) -> "Box":
        return Box._make(round(side, 4) for side in self)

    def joined(self, other: "Box") -> "Box":
        """The smallest box around both."""
        return Box(*map(min, self[:2], other[:2]), *map(max, self[2:], other[2:]))

    def within(self, region: "Box") -> "Box":
        """From fractions of the image to fractions of a region of it."""
        origin, size = region[:2] * 2, (region.width, region.height) * 2
        return Box._make((side - o) / s for side, o, s in zip(self, origin, size, strict=True))

    def placed(self, region: "Box") -> "Box":
        """The reverse of `within`."""
        origin, size = region[:2] * 2, (region.width, region.height) * 2
        return Box._make(o + side * s for side, o, s in zip(self, origin, size, strict=True))

    def enlarged(self, factor: float) -> "Box":
        """The box scaled about its centre, within the image."""
        x, y = self.width * (factor - 1) / 2, self.height * (factor - 1) / 2
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y).clipped()


WHOLE_FRAME = Box(0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True, slots=True)
class Tissue:
    name: str = "tissue"
    box: Box = WHOLE_FRAME


Outline = tuple[tuple[float, float], ...]
"""A polygon's corners, in fractions of the whole frame."""

BACKGROUND, VOID = "background", "void"
"""No classes of anatomy: what is none of them, and what nobody labelled."""


@dataclass(frozen=True, slots=True)
class Region:
    """Where a structure is. A scene may have several regions of one name."""

    name: str
    box: Box
    outlines: tuple[Outline, ...] = ()
    """Empty where only the box is known. An outline inside another is a hole in it."""
    confidence: float = 1.0

    @classmethod
    def outlined(cls, name: str, outlines: tuple[Outline, ...], confidence: float = 1.0) -> Self:
        xs, ys = zip(*(point for outline in outlines for point in outline), strict=True)
        return cls(name, Box(min(xs), min(ys), max(xs), max(ys)), outlines, confidence)

    @property
    def border(self) -> tuple[Outline, ...]:
        """What to draw: its outlines, or else its box."""
        left, top, right, bottom = self.box
        return self.outlines or (((left, top), (right, top), (right, bottom), (left, bottom)),)

    @property
    def middle(self) -> tuple[float, float]:
        """A place for its name: inside it, on the widest of a few rows."""
        box = self.box
        edges = [edge for outline in self.border for edge in pairwise((*outline, outline[0]))]
        runs = [(0.0, (box.left + box.right) / 2, (box.top + box.bottom) / 2)]
        for y in (box.top + share * box.height for share in (0.5, 0.35, 0.65, 0.2, 0.8)):
            xs = sorted(
                x0 + (y - y0) / (y1 - y0) * (x1 - x0)
                for (x0, y0), (x1, y1) in edges
                if (y0 <= y) != (y1 <= y)
            )
            runs += [(b - a, (a + b) / 2, y) for a, b in zip(xs[::2], xs[1::2], strict=True)]
        return max(runs, key=lambda run: run[0])[1:]

    def moved(self, move: Callable[[Box], Box]) -> Self:
        """`move` says where a box goes, and so where each corner does."""
        outlines = tuple(tuple(move(Box(x, y, x, y))[:2] for x, y in o) for o in self.outlines)
        return replace(self, box=move(self.box), outlines=outlines)

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "box", "outlines", "confidence")}

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Self:
        outlines = tuple(tuple((float(x), float(y)) for x, y in o) for o in record["outlines"])
        return cls(record["name"], Box(*record["box"]), outlines, record["confidence"])


def is_tissue(name: str) -> bool:
    """Not so the one class that masks give to all instruments."""
    return plain(name).removesuffix("s") not in ("tool", "instrument", "ignore", VOID)


class Mask(NamedTuple):
    """An image whose pixels are class numbers. It is opened only when it is needed."""

    path: Path
    names: tuple[str, ...]
    """By index. Any higher index is `VOID`."""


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

    @property
    def triplet(self) -> Triplet:
        target = self.target if self.action else None
        return Triplet(self.name, self.action or UNSPECIFIED, target or UNSPECIFIED)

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
    anatomy: frozenset[str] = frozenset()
    """The classes of anatomy that it marks wherever they are. Any other is unknown."""


FULLY_LABELLED = Labelled()
UNLABELLED = Labelled(instruments=False, actions=False, caption=False)


@dataclass(frozen=True, slots=True, repr=False)
class Scene:
    """One frame's graph, with its caption and its pixels or features where they exist."""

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
    pixels: "Image | None" = field(default=None, compare=False)
    """A picture that has no file."""
    anatomy: tuple[Region, ...] = ()
    mask: Mask | None = None
    """Stands in for `anatomy`. `regions` and `core.regions.coverage` read either."""

    # Only a model's scenes have the rest.
    status: Status = "described"
    may_show: bool = False
    """Whether the picture is known to be of surgery."""
    phase_confidence: float | None = None
    triplets: tuple[Claim, ...] = ()
    """The statements that the caption makes, each of one of `instruments`."""
    alternatives: tuple[Claim, ...] = ()
    """All else that has some chance: instruments, with an action, and whole triplets."""
    candidates: tuple[Instrument, ...] = ()
    """All that may be an instrument, however faint, each with the best guess at what it does."""
    evidence: tuple[Evidence, ...] = ()
    unread: tuple[str, ...] = ()
    """Parts of the caption that state no triplet of the vocabulary."""

    @property
    def has_picture(self) -> bool:
        return bool(self.image or self.video or self.pixels)

    @property
    def chances(self) -> dict[Triplet, float]:
        """Of each triplet that has any, stated or not."""
        rising = sorted((*self.alternatives, *self.triplets), key=lambda claim: claim.confidence)
        return {claim.triplet: claim.confidence for claim in rising}

    def unlabelled(self) -> "Scene":
        """Its place and its picture alone."""
        return Scene(
            self.id,
            self.sequence,
            self.time,
            image=self.image,
            video=self.video,
            video_start=self.video_start,
            pixels=self.pixels,
            labelled=UNLABELLED,
        )

    def regions(self) -> tuple[Region, ...]:
        """Its `anatomy`, with that of its mask as outlines."""
        from surgscribe.core.masks import read_mask
        from surgscribe.core.outlines import traced

        if not self.mask:
            return self.anatomy
        indices = read_mask(self.mask, self.image)
        size = indices.shape[1], indices.shape[0]
        return self.anatomy + tuple(
            Region.outlined(name, traced(pixels, size))
            for index, name in enumerate((*self.mask.names, VOID))
            if name != BACKGROUND and (pixels := indices == index).any()
        )

    def draw(self) -> "Image":
        """Its picture, with its anatomy, its boxes, their labels and its caption."""
        from surgscribe.video.drawing import draw_scene

        if not self.has_picture:
            raise SurgscribeError(f"Scene {self.id} has no picture to draw on. Add its image.")
        boxes = [(t.triplet[: t.triplet.level], t.box.clipped()) for t in self.instruments if t.box]
        texts = self.caption, self.phase and f"Phase: {label(self.phase)}"
        tissue = [(r.name, r.border, r.middle) for r in self.regions() if is_tissue(r.name)]
        return draw_scene(self, tissue, boxes, filter(None, texts))

    def __repr__(self) -> str:
        names = ", ".join(tool.name for tool in self.instruments)
        parts = self.caption or names, self.phase, self.status.removeprefix("described")
        return f"<Scene {self.id} at {self.time:g} s: {'; '.join(filter(None, parts)):.200}>"


BEST_GUESS = 0.4
"""The chance from which a candidate counts among a scene's best guesses."""


def claims_about(tool: Instrument, chances: Mapping[Triplet, float]) -> list[Claim]:
    """What could be said of a candidate, at each level. Its scene's `chances` are those of the
    likeliest of its class, so a fainter one gets a share of them."""
    levels = tool.triplet.levels()
    share = tool.confidence / max(chances.get(levels[0], 0), tool.confidence, 1e-9)
    deeper = (Claim(*fact, round(share * chances.get(fact, 0), 4)) for fact in levels[1:])
    return [Claim(*levels[0], tool.confidence), *deeper]


def listed(claims: Iterable[Claim | Instrument]) -> str:
    """For a table's cell, such as `grasper > retract > liver | hook`."""
    return " | ".join(" > ".join(claim.triplet[: claim.triplet.level]) for claim in claims)


def facts_of(instruments: Iterable[Instrument]) -> list[Triplet]:
    """What the labels say."""
    return [tool.triplet for tool in instruments if tool.action]
