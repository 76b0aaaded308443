"""The one frame reader: a recording as numbered frames on one timeline."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

import numpy as np
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.store import Store, digest_files
from surgscribe.video.frame_names import clock_times
from surgscribe.video.images import UnreadableImage, open_image
from surgscribe.video.pipeline import map_ahead
from surgscribe.video.sources import (
    ImageSequence,
    Recording,
    VideoFile,
    recorded_rate,
    warn_of_damage,
)
from surgscribe.video.windows import (
    ROUNDING,
    Concatenation,
    FrameTimes,
    Numbers,
    Seconds,
    longest_hold,
)

if TYPE_CHECKING:
    from surgscribe.video.decoding import Video

R = TypeVar("R")

MAX_SAMPLED_HOURS = 48
_SHORT_CLIP = 250
_TELLING_FILES = 64
_LONGEST_STEP = 10.0
"""Seconds that one image of a sparse folder may stand for."""


class Samples(NamedTuple):
    """The moments of a recording that are looked at."""

    numbers: Numbers
    """Their frames. Two samples may show the same one."""
    times: Seconds
    labels: list[str]
    """An image's stem, or a video sample's count."""
    step: float
    """Seconds that a sample stands for."""
    duration: float


class Footage(ABC):
    recording: Recording
    times: FrameTimes
    part_starts: tuple[float, ...] = (0.0,)
    """When each video file begins."""
    problem: str | None = None
    """What shows without decoding, in words that follow "The file". It names no path."""

    @cached_property
    def digests(self) -> list[str]:
        """Of each file's content."""
        return digest_files(self.recording.paths)

    @abstractmethod
    def content(self) -> list[str]:
        """Changes with anything that could change a description. A video's is its digests."""

    @abstractmethod
    def digest(self, numbers: Iterable[int]) -> str:
        """Of the files that these frames come from. A video's are all its files."""

    @abstractmethod
    def keys(self, numbers: Sequence[int]) -> list[str]:
        """For the cache: each names a frame by its content."""

    @abstractmethod
    def sample(self, fps: float) -> Samples:
        """A video's frames `fps` times a second, or images at no more than that rate."""

    def overview(self, count: int) -> list[int]:
        """Up to `count` frames from all through the recording that are quick to read."""
        quick = self._quick_frames()
        return sorted({quick[len(quick) * (2 * at + 1) // (2 * count)] for at in range(count)})

    def _quick_frames(self) -> Sequence[int]:
        return range(len(self.times.starts))

    @overload
    def read(
        self, numbers: Iterable[int], *, ahead: int = 4, skip_unreadable: bool = False
    ) -> Iterator[tuple[int, Image.Image]]: ...

    @overload
    def read(
        self,
        numbers: Iterable[int],
        prepare: Callable[[Image.Image], R],
        ahead: int = 4,
        *,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]: ...

    def read(
        self,
        numbers: Iterable[int],
        prepare: Callable[[Image.Image], Any] = lambda image: image,
        ahead: int = 4,
        *,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Each frame once, by rising number, prepared on threads up to `ahead` frames early.

        A video's frames that do not decode are left out. Such an image is an error, unless
        `skip_unreadable`.
        """
        return self.map(lambda _, image: prepare(image), numbers, ahead, skip_unreadable)

    @abstractmethod
    def map(
        self,
        prepare: Callable[[int, Image.Image], R],
        numbers: Iterable[int],
        ahead: int = 4,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]:
        """As `read`, for a `prepare` that takes the frame's number too."""

    def warnings(self, samples: Samples, read: Collection[int]) -> list[str]:
        """`read` holds the places in `samples` that were read, so a resumed run says the same."""
        notes = [f"The file {self.problem}."] if self.problem else []
        if lost := [at for at in range(len(samples.times)) if at not in read]:
            places = [
                f"{samples.times[at]:g} s"
                if isinstance(self.recording, VideoFile)
                else self.recording.paths[samples.numbers[at]].name
                for at in lost
            ]
            notes.append(f"Left out, as they cannot be read: the frames {name_some(places)}.")
        return [note.encode(errors="replace").decode() for note in notes]


class ImageFootage(Footage):
    def __init__(self, recording: ImageSequence) -> None:
        self.recording, self._paths = recording, recording.paths
        self.times = FrameTimes(str(recording.source), np.array(recording.times, float))

    def content(self) -> list[str]:
        names = [ascii(path.stem) for path in self._paths]
        return [fingerprint([self.digests, self.times.starts.tolist(), names])]

    def digest(self, numbers: Iterable[int]) -> str:
        return fingerprint(digest_files([self._paths[number] for number in sorted(numbers)]))

    def keys(self, numbers: Sequence[int]) -> list[str]:
        return [f"image:{digest}" for digest in digest_files([self._paths[n] for n in numbers])]

    def sample(self, fps: float) -> Samples:
        every, step = self.times.starts, 1 / fps
        _, kept = np.unique(np.floor(every * fps + 1e-6), return_index=True)
        if len(every) > 1:
            step = max(step, min(median_low(np.diff(every).tolist()), _LONGEST_STEP))
        labels = [self._paths[number].stem for number in kept]
        return Samples(kept, every[kept], labels, step, float(every[kept[-1]]) + step)

    def map(
        self,
        prepare: Callable[[int, Image.Image], R],
        numbers: Iterable[int],
        ahead: int = 4,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]:
        def load(number: int) -> tuple[int, R] | None:
            try:
                image = open_image(self._paths[number])
            except UnreadableImage:
                if skip_unreadable:
                    return None
                raise
            return number, prepare(number, image)

        return filter(None, map_ahead(load, sorted(set(map(int, numbers))), ahead))


class VideoFootage(Footage):
    def __init__(self, recording: VideoFile) -> None:
        self.recording = recording
        self._parts = parts = list(map(_Part, recording.paths, self.digests))
        self._whole = whole = Concatenation([(part.starts, part.duration) for part in parts])
        self.part_starts, self._end = tuple(whole.begins), whole.end
        self.times = FrameTimes(str(recording.source), whole.starts, whole.end)
        problems = [
            f"of part {count} {part.problem}" if recording.more else part.problem
            for count, part in enumerate(parts, 1)
            if part.problem
        ]
        self.problem = ", and that ".join(problems) or None

    @property
    def warning(self) -> str | None:
        """As `Video.warning`, of every part that was read."""
        return " ".join(filter(None, (part.warning for part in self._parts))) or None

    def content(self) -> list[str]:
        return self.digests

    def digest(self, numbers: Iterable[int] = ()) -> str:
        return fingerprint(self.digests)

    def keys(self, numbers: Sequence[int]) -> list[str]:
        keys = {
            first + number: f"{self._parts[part].key}:{number}"
            for part, first, share in self._whole.split(np.unique(np.array(numbers, np.intp)))
            for number in share.tolist()
        }
        return [keys[number] for number in numbers]

    def sample(self, fps: float) -> Samples:
        frames = self.times
        if self._end > MAX_SAMPLED_HOURS * 3600:
            raise SurgscribeError(
                f"{frames.source} is past the limit of {MAX_SAMPLED_HOURS} hours. Cut it shorter."
            )
        every = frames.moments(fps)
        numbers = frames.shown_at(every)
        # A picture that stays on screen while recording is paused is not footage.
        age = every - frames.starts[numbers]
        kept = np.flatnonzero(age < longest_hold(frames.starts, self._end) - 2 * ROUNDING)
        labels = [f"{count:06d}" for count in kept]
        return Samples(numbers[kept], every[kept], labels, 1 / fps, self._end)

    def map(
        self,
        prepare: Callable[[int, Image.Image], R],
        numbers: Iterable[int],
        ahead: int = 4,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]:
        wanted = np.unique(np.fromiter(numbers, np.intp))
        frames = (
            (first + number, image)
            for part, first, share in self._whole.split(wanted)
            for number, image in self._parts[part].video().read(share)
        )
        return map_ahead(lambda frame: (frame[0], prepare(*frame)), frames, ahead)

    def _quick_frames(self) -> Sequence[int]:
        parts = zip(self._parts, self._whole.firsts, strict=True)
        keyframes = [first + number for part, first in parts for number in part.video().keyframes]
        # A short clip may have only one, and that may be black.
        return keyframes if len(keyframes) > 3 else range(min(len(self.times.starts), _SHORT_CLIP))


class _Part:
    """One video file. Its frames' times are remembered, so that a cached job does not read it."""

    def __init__(self, path: Path, digest: str) -> None:
        self._path = path
        self._video: Video | None = None
        header, _, starts = Store("frame-times").remember(digest, self._listing).partition(b"\n")
        self.duration, self.problem, is_regrouped = json.loads(header)
        # A cache may still hold such a file's frames under the numbers of its packets.
        self.key = f"video:{digest}" + ":regrouped" * is_regrouped
        self.starts = np.frombuffer(starts, "<f8")
        if self.problem:
            warn_of_damage(path, self.problem)

    @property
    def warning(self) -> str | None:
        return self._video.warning if self._video else None

    def video(self) -> "Video":
        from surgscribe.video.decoding import Video

        self._video = self._video or Video(self._path, warn=False)
        return self._video

    def _listing(self) -> bytes:
        video = self.video()
        header = json.dumps([video.duration, video.problem, video.is_regrouped]).encode()
        return header + b"\n" + video.frame_times.starts.astype("<f8").tobytes()


def open_footage(recording: Recording) -> Footage:
    return VideoFootage(recording) if isinstance(recording, VideoFile) else ImageFootage(recording)


def unclear_rate(recording: Recording) -> SurgscribeError | None:
    """Images numbered 0, 25, 50 are more often a second apart than 25, but may be either."""
    if isinstance(recording, VideoFile) or len(recording.times) < 3:
        return None
    if clock_times([path.stem for path in recording.paths]):
        return None
    step = math.gcd(*np.diff(recording.times).round().astype(int).tolist())
    if step <= _LONGEST_STEP or recorded_rate(recording.source):
        return None
    return SurgscribeError(
        f"The images in {recording.source} are numbered in steps of {step}. Pass --image-fps "
        "with the video's frame rate if they are its frame numbers, or 1 if they are seconds."
    )


def telling_digests(paths: Sequence[Path]) -> list[str]:
    """Those of a recording's files that tell it under any name: of many images, some will do."""
    return digest_files(paths[:: 1 + len(paths) // _TELLING_FILES])
