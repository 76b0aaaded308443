"""Single pictures, each an image file or a moment of a video."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Scene
from surgscribe.core.store import digest_files
from surgscribe.video.images import open_image
from surgscribe.video.pipeline import map_ahead

R = TypeVar("R")


class Still(NamedTuple):
    path: Path
    time: float | None = None
    """For a video, in seconds."""

    @classmethod
    def of(cls, scene: Scene) -> Self:
        if scene.image:
            return cls(scene.image)
        if scene.video:
            return cls(scene.video, scene.time)
        raise SurgscribeError(
            f"Scene {scene.id} lacks its image, which visual input needs. "
            "Add it, or use a model with --inputs layout."
        )


def content_keys(stills: Sequence[Still]) -> list[str]:
    """For the cache: each names a picture by its content."""
    paths = list(dict.fromkeys(still.path for still in stills))
    digests = dict(zip(paths, digest_files(paths), strict=True))
    return [digests[path] + ("" if time is None else f"@{time!r}") for path, time in stills]


def read_stills(
    stills: Iterable[Still], prepare: Callable[[Still, Image.Image], R], ahead: int
) -> Iterator[R]:
    """Prepare each once, on threads: first the images, then each video in one pass."""
    images: list[Still] = []
    videos: dict[Path, set[float]] = defaultdict(set)
    for still in dict.fromkeys(stills):
        if still.time is None:
            images.append(still)
        else:
            videos[still.path].add(still.time)
    yield from map_ahead(lambda still: prepare(still, open_image(still.path)), images, ahead)
    for path, times in videos.items():
        yield from map_ahead(lambda pair: prepare(*pair), _frames(path, times), ahead)


def _frames(path: Path, times: set[float]) -> Iterator[tuple[Still, Image.Image]]:
    from surgscribe.video.decoding import Video

    unread = set(times)
    for time, image in Video(path).frames_at(sorted(times)):
        unread.discard(time)
        yield Still(path, time), image
    if unread:
        raise SurgscribeError(
            f"{path} has a labelled frame at {min(unread):g} s that does not decode. Copy it again."
        )
