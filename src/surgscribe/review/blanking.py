"""Which frames of a recording may be shown: only those described, and known as surgery."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import FRAMES_FILE
from surgscribe.core.reading import read_json_lines
from surgscribe.core.store import digest_files
from surgscribe.core.timeline import Timeline
from surgscribe.video.decoding import Video
from surgscribe.video.images import open_image
from surgscribe.video.sources import ImageSequence
from surgscribe.video.windows import ROUNDING, Seconds


class Sample(NamedTuple):
    """A frame that was looked at."""

    time: float
    may_show: bool


class Stretch(NamedTuple):
    """Samples that follow one another and may be shown."""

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


def digest_of(files: Sequence[Path]) -> str:
    return fingerprint(digest_files(files))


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
    footage = _images(source, timeline, samples) if source.is_dir() else _video(source, timeline)
    if footage is None:  # In other footage, the wrong frames would be blanked.
        raise SurgscribeError(
            f"{source} has changed since {recording.name} was described. Describe it again."
        )
    return footage, _stretches(timeline, sorted(samples.values())), timeline.duration


def _samples(path: Path) -> dict[str, Sample]:
    """By label. An image's is its file's stem."""
    try:
        return {
            row["id"].split("/")[-1]: Sample(float(row["time"]), row["may_show"] is True)
            for _, row in read_json_lines(path)
        }
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SurgscribeError(
            f"{path} is missing or damaged, so it is unknown which frames may be shown. "
            "Describe the recording again."
        ) from error


def _video(path: Path, timeline: Timeline) -> Footage | None:
    if digest_of([path]) != timeline.digest:
        return None
    video = Video(path)
    return Footage(video.frame_times.starts, video.read)


def _images(folder: Path, timeline: Timeline, samples: Mapping[str, Sample]) -> Footage | None:
    """The sampled images have their times, and the others fall between them by their numbers."""
    images = ImageSequence.from_folder(folder, 1.0)
    sampled = [at for at, path in enumerate(images.paths) if path.stem in samples]
    if not sampled or digest_of([images.paths[at] for at in sampled]) != timeline.digest:
        return None
    kept, numbers = slice(sampled[0], sampled[-1] + 1), np.array(images.times)
    times = [samples[images.paths[at].stem].time for at in sampled]

    def read(wanted: Sequence[int]) -> Iterator[tuple[int, Image.Image]]:
        for at in wanted:
            with suppress(SurgscribeError):  # Describing has warned of it, and it stays black.
                yield at, open_image(images.paths[kept.start + at])

    return Footage(np.interp(numbers[kept], numbers[sampled], times), read)


def _stretches(timeline: Timeline, samples: Sequence[Sample]) -> list[Stretch]:
    runs: list[list[float]] = []
    for segment in timeline.segments:
        if segment.described and runs and segment.start - runs[-1][1] <= ROUNDING:
            runs[-1][1] = segment.end
        elif segment.described:
            runs.append([segment.start, segment.end])

    stretches, times = [], [sample.time for sample in samples]
    for start, end in runs:  # A segment's times are rounded, and a sample's are not.
        inside = samples[bisect_left(times, start - ROUNDING) : bisect_left(times, end - ROUNDING)]
        alike = [list(group) for _, group in groupby(inside, lambda sample: sample.may_show)]
        ends = [*(group[0].time for group in alike[1:]), end]
        stretches += [
            Stretch(group[0].time, group[-1].time, until)
            for group, until in zip(alike, ends, strict=False)
            if group[0].may_show
        ]
    return stretches


def shots_between(
    footage: Footage, stretches: Sequence[Stretch], start: float, end: float
) -> list[Shot]:
    """What the clip shows, and from when.

    A frame is shown only if it lies between two samples that may be, or is one. After the last
    sample of a stretch, nobody has looked.
    """
    first, stop = footage.shown_at(start), bisect_left(footage.starts, end - ROUNDING)
    shots: dict[float, int | None] = {start: None}
    shots |= dict.fromkeys(footage.starts[first + 1 : stop].tolist())
    for stretch in stretches:
        if start < stretch.end - ROUNDING and stretch.first_sample < end - ROUNDING:
            low, high = map(footage.shown_at, (stretch.first_sample, stretch.last_sample))
            for frame in range(max(low, first), min(high + 1, stop)):
                time = start if frame == first else float(footage.starts[frame])
                shots[time] = frame
            if footage.shown_at(stretch.end) == high:
                shots[stretch.end] = None  # Or the last image would stay on through a gap.
    return [Shot(*shot) for shot in sorted(shots.items()) if shot[0] < end - ROUNDING]
