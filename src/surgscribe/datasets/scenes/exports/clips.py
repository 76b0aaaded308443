"""What an export says about one video, whichever tool wrote it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from surgscribe.core.names import plain
from surgscribe.core.scene import UNSPECIFIED, Box, Instrument, Outline, Region
from surgscribe.datasets.scenes.own_labels import some_phase, something
from surgscribe.datasets.shapes import Size

MAX_FRAMES = 10_000_000

Attributes = Mapping[str, str]
Pieces = list[tuple[Outline, ...]]
"""A shape's parts, each with its holes. Parts may overlap."""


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
    z_order: int = 0
    pieces: Callable[[], Pieces] = list
    """Worked out on demand, as only the outlines of anatomy in the chosen frames are needed."""

    def box_at(self, frame: int) -> Box | None:
        if self.box is None or self.towards is None:
            return self.box
        share = (frame - self.first) / (self.stop - self.first)
        return Box._make(a + share * (b - a) for a, b in zip(self.box, self.towards, strict=True))

    def regions(self, frame: int) -> list[Region]:
        start, box, name = self.box, self.box_at(frame), self.label.strip()
        if not (start and start.area and box and box.clipped().area):
            return []
        found = [Region.outlined(name, piece) for piece in self.pieces() if piece]
        if box != start:
            found = [own.moved(lambda part: part.within(start).placed(box)) for own in found]
        return found or [Region(name, box.clipped())]

    def moved(self, frames: int) -> "Span":
        return self._replace(first=self.first + frames, stop=self.stop + frames) if frames else self

    @property
    def stated(self) -> tuple[str, str | None, str | None]:
        """Its class, action and target. A tool without attributes has all three in the label."""
        if len(parts := self.label.replace("|", ",").split(",")) == 3:
            return parts[0].strip(), something(parts[1]), something(parts[2])
        action = something(self.attributes.get("action")) or something(self.attributes.get("verb"))
        return self.label.strip(), action, something(self.attributes.get("target"))

    def instrument(self, box: Box | None) -> Instrument:
        name, *said = self.stated
        action, target = (None if part == UNSPECIFIED else part for part in said)
        return Instrument(name, box, self.is_active, action, target if self.is_active else None)

    @property
    def is_active(self) -> bool:
        says_so = plain(self.attributes.get("active", "")) in ("true", "yes", "1")
        return says_so or bool(self.stated[1])

    @property
    def is_object(self) -> bool:
        """A tag with an action is an instrument without a box.

        CVAT's video format drops tags, so there people draw a shape named `phase`.
        """
        is_thing = self.box is not None or "action" in self.attributes
        return is_thing and not self.names_phase and not self.means_empty

    @property
    def is_scene_tag(self) -> bool:
        return self.label == "scene" and {"sequence", "time"} <= self.attributes.keys()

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
            return some_phase(self.attributes.get("phase"))
        return some_phase(next(iter(self.attributes.values()), None))


class Picture(NamedTuple):
    """An image as an export lists it."""

    name: str
    size: Size | None
    spans: list[Span]
    original: str = ""
    """Its name before CVAT made that unique."""

    def renamed(self, original: str) -> "Picture":
        return self if original == self.name else self._replace(original=original)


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
    anatomy: list[Span] = field(default_factory=list)
    """The shapes of tissue, once they have been taken out of `spans`."""
    pictures: dict[int, Picture] = field(default_factory=dict)
    counts_frames: bool = False
    """Whether the numbers are known to be a video's own frames, from 0."""
    lists_unlabelled: bool = True
    """Whether `frames` also has those that nobody looked at, as CVAT's exports do."""
    rate: float | None = None
    size: Size | None = None
    """Its video's."""
    offset: int = 0
    """What a project's export adds to the frame numbers."""
    is_tagged: bool = False
    """Whether it is no video, but images that each say in a `scene` tag which scene they are."""
    copies: int = 0
    """How many images were passed over for being of a frame that already had one."""
    without_labels: int = 0
    """How many images were passed over for having no label file."""

    def picture(self, frame: int) -> Picture:
        """Tracks name no image, but CVAT saves a video's frames under their numbers."""
        name = f"frame_{frame + self.offset:06d}.png"
        return self.pictures.get(frame) or Picture(name, self.size, [])


def label_of(name: object) -> str:
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError("one of its classes has no name")
    return str(name)


def clips_of(
    pictures: Sequence[Picture], places: Iterable[tuple[str, int]], base: Clip
) -> list[Clip]:
    """A clip like `base` for each video that the pictures are frames of."""
    if any(span.is_scene_tag for picture in pictures for span in picture.spans):
        listed = dict(enumerate(pictures))
        return [replace(base, frames=range(len(listed)), pictures=listed, is_tagged=True)]
    clips: dict[str, Clip] = {}
    for picture, (video, frame) in zip(pictures, places, strict=True):
        if (clip := clips.get(video)) is None:
            clip = clips[video] = replace(base, name=video, spans=[], pictures={})
        if frame in clip.pictures:
            clip.copies += 1
        else:
            clip.pictures[frame] = picture
            clip.spans += (span._replace(first=frame, stop=frame + 1) for span in picture.spans)
    return [replace(clip, frames=sorted(clip.pictures)) for clip in clips.values()]
