"""A recording as the cache sees it: numbered frames, each with a key that names its content."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from surgscribe.core.store import Store, digest_files
from surgscribe.encoders.base import Pixels
from surgscribe.video.images import open_image
from surgscribe.video.pipeline import map_ahead
from surgscribe.video.sources import ImageSequence, Recording, VideoFile
from surgscribe.video.windows import FrameTimes

if TYPE_CHECKING:
    from surgscribe.video.decoding import Video

Prepare = Callable[[Image.Image], Pixels]


class ImageFootage:
    def __init__(self, recording: ImageSequence) -> None:
        self._paths = recording.paths
        self.times = FrameTimes(str(recording.paths[0].parent), np.array(recording.times, float))

    def keys(self, numbers: Sequence[int]) -> list[str]:
        return [f"image:{digest}" for digest in digest_files([self._paths[n] for n in numbers])]

    def read(
        self, numbers: Sequence[int], prepare: Prepare, ahead: int
    ) -> Iterator[tuple[int, Pixels]]:
        return map_ahead(lambda n: (n, prepare(open_image(self._paths[n]))), numbers, ahead)


class VideoFootage:
    """Remembers the frames' times, so that a cached job does not read the file."""

    def __init__(self, recording: VideoFile) -> None:
        self._path = recording.path
        (self._digest,) = digest_files([recording.path])
        listing = Store("videos").remember(self._digest, self._list_frames)
        flawed, end, *starts = np.frombuffer(listing, "<f8")
        self.times = FrameTimes(str(self._path), np.array(starts), float(end))
        if flawed:
            _ = self._video  # Opening it repeats the warning.

    def keys(self, numbers: Sequence[int]) -> list[str]:
        return [f"video:{self._digest}:{number}" for number in numbers]

    def read(
        self, numbers: Sequence[int], prepare: Prepare, ahead: int
    ) -> Iterator[tuple[int, Pixels]]:
        frames = self._video.read(numbers) if numbers else ()
        return map_ahead(lambda frame: (frame[0], prepare(frame[1])), frames, ahead)

    @cached_property
    def _video(self) -> "Video":
        from surgscribe.video.decoding import Video

        return Video(self._path)

    def _list_frames(self) -> bytes:
        video = self._video
        header = [bool(video.warning), video.duration]
        return np.concatenate([header, video.frame_times.starts], dtype="<f8").tobytes()


Footage = ImageFootage | VideoFootage


def open_footage(recording: Recording) -> Footage:
    return VideoFootage(recording) if isinstance(recording, VideoFile) else ImageFootage(recording)
