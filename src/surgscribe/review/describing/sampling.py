"""The moments of a recording that are looked at."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.store import digest_files
from surgscribe.datasets.image_names import usual_step
from surgscribe.video.decoding import Video
from surgscribe.video.images import open_image
from surgscribe.video.sources import ImageSequence, Recording, VideoFile, recorded_rate
from surgscribe.video.windows import ROUNDING, longest_hold

MAX_HOURS = 48
_LONGEST_STEP = 10.0
"""Seconds that one image of a sparse folder may stand for."""


class Sample(NamedTuple):
    number: int
    image: Image.Image


def content_of(recording: Recording) -> list[str]:
    """Changes with anything that could change its description. A video's is its digest."""
    if isinstance(recording, VideoFile):
        return digest_files([recording.path])
    names = [ascii(path.stem) for path in recording.paths]
    return [fingerprint([digest_files(recording.paths), recording.times, names])]


def unclear_rate(recording: Recording) -> SurgscribeError | None:
    """Images numbered 0, 25, 50 are more often a second apart than 25, but may be either."""
    if isinstance(recording, VideoFile) or len(recording.times) < 3:
        return None
    step = math.gcd(*np.diff(recording.times).round().astype(int).tolist())
    if step <= _LONGEST_STEP or recorded_rate(source_of(recording)):
        return None
    return SurgscribeError(
        f"The images in {source_of(recording)} are numbered in steps of {step}. Pass --image-fps "
        "with the video's frame rate if they are its frame numbers, or 1 if they are seconds."
    )


def source_of(recording: Recording) -> Path:
    return recording.path if isinstance(recording, VideoFile) else recording.paths[0].parent


class Sampling:
    """A video's frames `fps` times a second, or a folder's images at no more than that rate."""

    def __init__(self, recording: Recording, fps: float) -> None:
        self.recording = recording
        self._video: Video | None = None
        self.step = 1 / fps
        """Seconds that a sample stands for."""
        if isinstance(recording, VideoFile):
            self._video = Video(recording.path)
            self.duration = self._video.duration
            if self.duration > MAX_HOURS * 3600:
                raise SurgscribeError(
                    f"{recording.path} is past the limit of {MAX_HOURS} hours. Cut it into parts."
                )
            every, frames = self._video.sample_times(fps), self._video.frame_times
            # A picture that stays on screen while recording is paused is not footage.
            age = every - frames.starts[frames.shown_at(every)]
            kept = np.flatnonzero(age < longest_hold(frames.starts, self.duration) - 2 * ROUNDING)
            self.times, self.labels = every[kept], [f"{number:06d}" for number in kept]
        else:
            every = np.array(recording.times, float)
            _, kept = np.unique(np.floor(every * fps + 1e-6), return_index=True)
            self._paths, self.times = [recording.paths[at] for at in kept], every[kept]
            self.labels = [path.stem for path in self._paths]
            if len(every) > 1:
                self.step = max(self.step, min(usual_step(every.tolist()), _LONGEST_STEP))
            self.duration = float(self.times[-1]) + self.step

    def read(self, start: int) -> Iterator[Sample]:
        """From sample number `start`. What does not decode is left out."""
        if self._video:
            for time, image in self._video.frames_at(self.times[start:]):
                yield Sample(int(np.searchsorted(self.times, time)), image)
            return
        for number, path in enumerate(self._paths[start:], start):
            with suppress(SurgscribeError):
                yield Sample(number, open_image(path))

    def readable(self, read: set[int]) -> Recording:
        """The recording without the images that proved unreadable."""
        if isinstance(self.recording, VideoFile):
            return self.recording
        lost = {path for number, path in enumerate(self._paths) if number not in read}
        timed = zip(self.recording.times, self.recording.paths, strict=True)
        return ImageSequence.from_times(self.recording.name, (t for t in timed if t[1] not in lost))

    def digest(self, read: set[int]) -> str:
        if isinstance(self.recording, VideoFile):
            return fingerprint(digest_files([self.recording.path]))
        return fingerprint(digest_files([self._paths[number] for number in sorted(read)]))

    def warnings(self, read: set[int]) -> list[str]:
        """From what was read in the end, so that a resumed run says the same."""
        notes = []
        if self._video and self._video.problem:
            notes.append(f"The file {self._video.problem}.")
        if lost := [number for number in range(len(self.times)) if number not in read]:
            places = [f"{self.times[n]:g} s" if self._video else self._paths[n].name for n in lost]
            notes.append(f"Left out, as they cannot be read: the frames {name_some(places)}.")
        return [note.encode(errors="replace").decode() for note in notes]
