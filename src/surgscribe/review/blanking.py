"""Which frames of a recording a clip may hold, going by the samples that were described."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import FRAMES_FILE
from surgscribe.core.reading import read_json_lines
from surgscribe.core.timeline import Timeline
from surgscribe.review.links import linked_files
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, Recording, VideoFile, recording_at
from surgscribe.video.windows import ROUNDING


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
class Described:
    """A recording's frames, and what its folder says of them."""

    timeline: Timeline
    footage: Footage
    samples: list[Sample]

    @classmethod
    def open(cls, folder: Path) -> Self:
        timeline, sources = Timeline.load(folder), linked_files(folder)
        if not sources:
            raise SurgscribeError(
                f"This library does not know where {folder.name} was described from. Describe the "
                "recording into it again, which keeps the folder as it is."
            )
        if gone := [source for source in sources if not source.exists()]:
            raise SurgscribeError(
                f"{folder.name} was described from {gone[0]}, which is no longer there. "
                "Put it back, or describe it again from where it is now."
            )
        samples, recording = _samples(folder / FRAMES_FILE), recording_at(sources)
        footage = _as_described(recording, timeline, samples)
        if footage is None:  # In other footage, the wrong frames would be blanked.
            raise SurgscribeError(
                f"{sources[0]} has changed since {folder.name} was described. Describe it again."
            )
        return cls(timeline, footage, sorted(samples.values()))

    def shown_at(self, time: float) -> int:
        return bisect_right(self.footage.times.starts, time + ROUNDING) - 1

    def shots(self, start: float, end: float) -> list[Shot]:
        """What a clip may show, and from when.

        A frame must lie between two samples that may be shown, or be one. After the last sample of
        a stretch, no model has looked.
        """
        starts = self.footage.times.starts
        first, stop = self.shown_at(start), bisect_left(starts, end - ROUNDING)
        shots: dict[float, int | None] = {start: None}
        shots |= dict.fromkeys(starts[first + 1 : stop].tolist())
        for stretch in _stretches(self.timeline, self.samples):
            if start < stretch.end - ROUNDING and stretch.first_sample < end - ROUNDING:
                low, high = map(self.shown_at, (stretch.first_sample, stretch.last_sample))
                for frame in range(max(low, first), min(high + 1, stop)):
                    shots[start if frame == first else float(starts[frame])] = frame
                if self.shown_at(stretch.end) == high:
                    shots[stretch.end] = None  # Or the last image would stay on through a gap.
        return [Shot(*shot) for shot in sorted(shots.items()) if shot[0] < end - ROUNDING]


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


def _as_described(
    recording: Recording, timeline: Timeline, samples: Mapping[str, Sample]
) -> Footage | None:
    """Sampled images have their times, and the others fall between them by their numbers."""
    footage = open_footage(recording)
    sampled = [at for at, path in enumerate(recording.paths) if path.stem in samples]
    if footage.digest(sampled) != timeline.digest:
        return None
    if isinstance(recording, VideoFile):
        return footage
    kept, numbers = slice(sampled[0], sampled[-1] + 1), np.array(recording.times)
    known = [samples[recording.paths[at].stem].time for at in sampled]
    times = np.interp(numbers[kept], numbers[sampled], known).tolist()
    return open_footage(ImageSequence(recording.name, recording.paths[kept], tuple(times)))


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
