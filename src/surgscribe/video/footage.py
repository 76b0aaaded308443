"""The one frame reader: a recording as numbered frames on one timeline."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, TypeVar

import numpy as np
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.store import digest_files
from surgscribe.core.streams import grouped
from surgscribe.video.frame_names import clock_times
from surgscribe.video.images import IMAGE_SUFFIXES, UnreadableImage, open_image
from surgscribe.video.parts import missing_parts
from surgscribe.video.pipeline import map_ahead
from surgscribe.video.sources import ImageSequence, Recording, VideoFile, recorded_rate
from surgscribe.video.windows import (
    ROUNDING,
    Concatenation,
    FrameTimes,
    Numbers,
    Seconds,
    longest_hold,
)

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

    def read(
        self,
        numbers: Iterable[int],
        prepare: Callable[[Image.Image], R] = lambda image: image,  # type: ignore[assignment,return-value]
        ahead: int = 4,
        *,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]:
        """As `map`, but each frame once, with its number."""
        wanted = sorted(set(map(int, numbers)))
        found = self.map(lambda _, image: prepare(image), wanted, ahead, skip_unreadable)
        return ((wanted[place], prepared) for place, prepared in found)

    def map(
        self,
        prepare: Callable[[int, Image.Image], R],
        numbers: Iterable[int],
        ahead: int = 4,
        skip_unreadable: bool = False,
    ) -> Iterator[tuple[int, R]]:
        """Each place in `numbers`, by rising number, and what `prepare` makes of it and its frame.

        That runs on threads, up to `ahead` frames early. A video's frames that do not decode are
        left out. Such an image is an error, unless `skip_unreadable`.
        """
        places = grouped((int(number), place) for place, number in enumerate(numbers))

        def load(frame: tuple[int, Image.Image | Path]) -> list[tuple[int, R]]:
            number, source = frame
            try:
                image = open_image(source) if isinstance(source, Path) else source
            except UnreadableImage:
                if skip_unreadable:
                    return []
                raise
            return [(place, prepare(place, image)) for place in places[number]]

        return chain.from_iterable(map_ahead(load, self._frames(sorted(places)), ahead))

    @abstractmethod
    def _frames(self, numbers: Sequence[int]) -> Iterator[tuple[int, Image.Image | Path]]:
        """For rising numbers. An image file is left for a thread to open."""

    def warnings(self, samples: Samples, read: Collection[int]) -> list[str]:
        """`read` holds the places in `samples` that were read, so a resumed run says the same."""
        notes = [f"The file {self.problem}."] if self.problem else []
        if isinstance(self.recording, VideoFile):
            notes += missing_parts(self.recording.paths)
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

    def _frames(self, numbers: Sequence[int]) -> Iterator[tuple[int, Path]]:
        return ((number, self._paths[number]) for number in numbers)


class VideoFootage(Footage):
    def __init__(self, recording: VideoFile) -> None:
        from surgscribe.video.decoding import Video  # Loads FFmpeg.

        self.recording = recording
        self._parts = parts = list(map(Video, recording.paths, self.digests))
        self._whole = whole = Concatenation([(p.frame_times.starts, p.duration) for p in parts])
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
            for part, first, share in self._whole.split(sorted(numbers))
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

    def _frames(self, numbers: Sequence[int]) -> Iterator[tuple[int, Image.Image]]:
        for part, first, share in self._whole.split(numbers):
            yield from ((first + number, image) for number, image in self._parts[part].read(share))

    def _quick_frames(self) -> Sequence[int]:
        parts = zip(self._parts, self._whole.firsts, strict=True)
        keyframes = [first + number for part, first in parts for number in part.keyframes]
        # A short clip may have only one, and that may be black.
        return keyframes if len(keyframes) > 3 else range(min(len(self.times.starts), _SHORT_CLIP))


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
    some = paths[:: 1 + len(paths) // _TELLING_FILES]
    digests = digest_files(some)
    # A censored frame is the same file in any video, and the smallest.
    smallest = min(some, key=lambda path: path.stat().st_size, default=Path())
    with suppress(SurgscribeError):
        if smallest.suffix.lower() in IMAGE_SUFFIXES and open_image(smallest).getcolors(1):
            return [digest for digest in digests if digest != digests[some.index(smallest)]]
    return digests
