"""What an export says about one video, whichever tool wrote it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from surgscribe.core.names import plain
from surgscribe.core.scene import Box
from surgscribe.datasets.scenes.own_labels import something

MAX_FRAMES = 10_000_000

Attributes = Mapping[str, str]
Size = tuple[float, float]


class Span(NamedTuple):
    """A shape from frame `first` until before `stop`. A tag has no box."""

    first: int
    stop: int
    label: str
    attributes: Attributes
    """By their names in lower case."""
    box: Box | None = None
    towards: Box | None = None
    """The box at `stop`, where the shape moves there in a straight line."""

    def box_at(self, frame: int) -> Box | None:
        if self.box is None or self.towards is None:
            return self.box
        share = (frame - self.first) / (self.stop - self.first)
        return Box._make(a + share * (b - a) for a, b in zip(self.box, self.towards, strict=True))

    @property
    def stated(self) -> tuple[str, str | None, str | None]:
        """Its class, action and target. A tool without attributes has all three in the label."""
        if len(parts := self.label.replace("|", ",").split(",")) == 3:
            return parts[0].strip(), something(parts[1]), something(parts[2])
        action = something(self.attributes.get("action")) or something(self.attributes.get("verb"))
        return self.label.strip(), action, something(self.attributes.get("target"))

    @property
    def is_object(self) -> bool:
        """CVAT's video format drops tags, so there people draw a shape named `phase`."""
        return self.box is not None and not self.names_phase and not self.means_empty

    @property
    def names_phase(self) -> bool:
        return plain(self.label) in ("phase", "phases", "surgical phase")

    @property
    def means_empty(self) -> bool:
        return plain(self.label) in ("empty", "background", "no instrument", "no instruments")

    @property
    def stated_phase(self) -> str | None:
        """What is called a phase. Any other tag may be one, or may be such as `smoke`."""
        if "phase" in self.attributes or not self.names_phase:
            return something(self.attributes.get("phase"))
        return something(next(iter(self.attributes.values()), None))


@dataclass
class Clip:
    frames: Sequence[int]
    """The frames that were offered for labelling, rising."""
    name: str = ""
    """The video's, by the names of its images or by the export's list of videos."""
    video_file: str = ""
    task: str = ""
    split: str = ""
    spans: list[Span] = field(default_factory=list)
    images: dict[int, str] = field(default_factory=dict)
    counts_frames: bool = False
    """Whether the numbers are known to be a video's own frames, from 0."""
    lists_unlabelled: bool = True
    """Whether `frames` also has those that nobody looked at, as CVAT's exports do."""
    rate: float | None = None
    offset: int = 0
    """What a project's export adds to the frame numbers."""
    copies: int = 0
    """How many images were passed over for being of a frame that already had one."""

    def image_name(self, frame: int) -> str:
        """Tracks name no image, but CVAT saves a video's frames under their numbers."""
        return self.images.get(frame) or f"frame_{frame + self.offset:06d}.png"

    def add(self, frame: int, image: str, spans: Iterable[Span]) -> None:
        if frame in self.images:
            self.copies += 1
        else:
            self.images[frame] = image
            self.spans += (span._replace(first=frame, stop=frame + 1) for span in spans)


def label_of(name: object) -> str:
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError("one of its classes has no name")
    return str(name)


def bounding_box(points: Iterable[Sequence[float]], size: Size, degrees: float = 0.0) -> Box:
    """The box around pixel positions, after turning them about their middle."""
    xs, ys = zip(*points, strict=True)
    if degrees:
        x, y = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        across, down = max(xs) - x, max(ys) - y
        across, down = abs(across * cos) + abs(down * sin), abs(across * sin) + abs(down * cos)
        xs, ys = (x - across, x + across), (y - down, y + down)
    width, height = size
    if not 0 < min(size) <= max(size) < math.inf or not math.isfinite(
        sum(xs) + sum(ys) + sum(size)
    ):
        raise ValueError(f"it has a shape at {xs[0]}, {ys[0]} in an image of {width} x {height}")
    return Box(min(xs) / width, min(ys) / height, max(xs) / width, max(ys) / height)
