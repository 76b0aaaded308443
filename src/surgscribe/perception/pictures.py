"""A frame made ready for a model: where its endoscope's picture is, and whether it is surgery."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from PIL import Image

from surgscribe.core.scene import Scene, Status
from surgscribe.perception.screening import is_blank, looks_like_surgery
from surgscribe.video.endoscope import FieldOfView, find_field_of_view, refined
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, VideoFile

R = TypeVar("R")

_SMALL_SIDE = 512
_FRAMES_FOR_A_VIEW = 16


class Picture(NamedTuple):
    frame: Image.Image
    """As it was recorded."""
    view: FieldOfView
    small: Image.Image
    """The frame shrunk, black but for the endoscope's picture, and without its file's metadata."""
    status: Status
    """By the pixels alone."""

    @classmethod
    def of(cls, frame: Image.Image, view: FieldOfView | None = None) -> Self:
        """`view` is that of its recording. A still has only itself to go by."""
        small = shrunk(frame)
        view = refined(view, small) if view else find_field_of_view([small])
        small = view.mask(small)
        if is_blank(small):
            return cls(frame, view, small, "blank")
        return cls(frame, view, small, "described" if looks_like_surgery(small) else "unfamiliar")


def shrunk(image: Image.Image) -> Image.Image:
    scale = min(1.0, _SMALL_SIDE / max(image.size))
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    small = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)
    small.info = {}
    return small


def view_of(footage: Footage) -> FieldOfView:
    frames = footage.read(footage.overview(_FRAMES_FOR_A_VIEW), shrunk, skip_unreadable=True)
    images = [image for _, image in frames]
    return find_field_of_view(images) if images else FieldOfView()


class AsPlain:
    """Footage for a model that reads whole frames: as a plain recorder would have written it."""

    def __init__(self, footage: Footage) -> None:
        self.recording, self.times = footage.recording, footage.times
        self._footage, self.view = footage, view_of(footage)

    def keys(self, numbers: Sequence[int]) -> list[str]:
        mark = "" if self.view.is_plain else f" {self.view.key}"
        return [key + mark for key in self._footage.keys(numbers)]

    def read(
        self, numbers: Iterable[int], prepare: Callable[[Image.Image], R], ahead: int
    ) -> Iterator[tuple[int, R]]:
        return self._footage.read(numbers, lambda image: prepare(self.view.as_plain(image)), ahead)


def scene_views(scenes: Sequence[Scene]) -> list[FieldOfView]:
    """For each scene, the view of its video, or of its sequence's images."""
    images: dict[str | Path, list[Path]] = defaultdict(list)
    sources = [scene.sequence if scene.image else scene.video for scene in scenes]
    for scene in scenes:
        if scene.image:
            images[scene.sequence].append(scene.image)
    recordings = {
        source: VideoFile(source)
        if isinstance(source, Path)
        else ImageSequence(source, tuple(images[source]), tuple(range(len(images[source]))))
        for source in filter(None, dict.fromkeys(sources))
    }
    views = {source: view_of(open_footage(found)) for source, found in recordings.items()}
    return [
        views[source] if source else _view_of_still(scene)
        for scene, source in zip(scenes, sources, strict=True)
    ]


def _view_of_still(scene: Scene) -> FieldOfView:
    return Picture.of(scene.pixels).view if scene.pixels else FieldOfView()
