"""Which frames of a recording may be shown: only those that were described."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import FRAMES_FILE
from surgscribe.core.reading import read_json_lines
from surgscribe.core.timeline import Timeline
from surgscribe.video.decoding import Video
from surgscribe.video.images import open_image
from surgscribe.video.sources import ImageSequence
from surgscribe.video.windows import ROUNDING, Seconds

_HALF_MILLISECOND = 0.0005
_SAME_LENGTH = 0.1
"""Seconds by which a video may differ from its timeline and still be the same recording."""


class Stretch(NamedTuple):
    """Described segments that follow one another."""

    first_sample: float
    last_sample: float
    end: float


class Shot(NamedTuple):
    time: float
    frame: int | None
    """None is black."""


@dataclass(frozen=True)
class Footage:
    starts: Seconds
    read: Callable[[Sequence[int]], Iterator[tuple[int, Image.Image]]]

    def shown_at(self, time: float) -> int:
        return bisect_right(self.starts, time + ROUNDING) - 1


def open_described(recording: Path) -> tuple[Footage, list[Stretch], float]:
    """From a recording's folder: its frames, what was described of them, and its duration."""
    timeline = Timeline.load(recording)
    source = (recording / timeline.source_path).resolve()
    if not source.exists():
        raise SurgscribeError(
            f"{recording.name} was described from {source}, which is no longer there. "
            "Put it back, or describe it again from where it is now."
        )
    samples = _samples(recording / FRAMES_FILE)
    footage = _images(source, samples) if source.is_dir() else _video(source, timeline)
    if footage is None:  # In other footage, the wrong frames would be blanked.
        raise SurgscribeError(
            f"{source} has changed since {recording.name} was described: its frames do not fit "
            "the timeline. Describe it again."
        )
    return footage, _stretches(timeline, sorted(samples.values())), timeline.duration


def _samples(path: Path) -> dict[str, float]:
    """The frames that were looked at, and their times. An image goes by its file's stem."""
    try:
        return {row["id"].split("/")[-1]: float(row["time"]) for _, row in read_json_lines(path)}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SurgscribeError(
            f"{path} is missing or damaged, so it is unknown which frames may be shown. "
            "Describe the recording again."
        ) from error


def _video(path: Path, timeline: Timeline) -> Footage | None:
    video = Video(path)
    fits = abs(video.duration - timeline.duration) <= _SAME_LENGTH
    return Footage(video.frame_times.starts, video.read) if fits else None


def _images(folder: Path, samples: Mapping[str, float]) -> Footage | None:
    """The sampled images have their times, and the others fall between them by their numbers."""
    images = ImageSequence.from_folder(folder, 1.0)
    sampled = [at for at, path in enumerate(images.paths) if path.stem in samples]
    if not 0 < len(sampled) == len(samples):
        return None
    kept, numbers = slice(sampled[0], sampled[-1] + 1), np.array(images.times)
    times = [samples[images.paths[at].stem] for at in sampled]

    def read(wanted: Sequence[int]) -> Iterator[tuple[int, Image.Image]]:
        for at in wanted:
            with suppress(SurgscribeError):  # Describing has warned of it, and it stays black.
                yield at, open_image(images.paths[kept.start + at])

    return Footage(np.interp(numbers[kept], numbers[sampled], times), read)


def _stretches(timeline: Timeline, sampled: Sequence[float]) -> list[Stretch]:
    runs: list[list[float]] = []
    for segment in timeline.segments:
        if segment.described and runs and segment.start - runs[-1][1] <= ROUNDING:
            runs[-1][1] = segment.end
        elif segment.described:
            runs.append([segment.start, segment.end])

    def doubt(time: float) -> float:
        """Where a time was rounded, a frame that is too close to call stays black."""
        return 0.0 if (time * timeline.fps).is_integer() else _HALF_MILLISECOND

    stretches = []
    for start, end in runs:
        if before := bisect_left(sampled, end - ROUNDING):
            last = sampled[before - 1]
            stretches.append(Stretch(start + doubt(start), last - doubt(last), end))
    return stretches


def shots_between(
    footage: Footage, stretches: Sequence[Stretch], start: float, end: float
) -> list[Shot]:
    """What the clip shows, and from when.

    A frame is shown only if it lies between two described samples, or is one. After the last
    sample of a stretch, nobody has looked.
    """
    first, stop = footage.shown_at(start), bisect_left(footage.starts, end - ROUNDING)
    shots: dict[float, int | None] = {start: None}
    shots |= dict.fromkeys(footage.starts[first + 1 : stop].tolist())
    for stretch in stretches:
        if start < stretch.end - ROUNDING and stretch.first_sample < end - ROUNDING:
            low, high = map(footage.shown_at, stretch[:2])
            for frame in range(max(low, first), min(high + 1, stop)):
                time = start if frame == first else float(footage.starts[frame])
                shots[time] = frame
            if footage.shown_at(stretch.end) == high:
                shots[stretch.end] = None  # Or the last image would stay on through a gap.
    return [Shot(*shot) for shot in sorted(shots.items()) if shot[0] < end - ROUNDING]
