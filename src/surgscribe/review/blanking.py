"""Which frames of a recording a clip may hold, going by the samples that were described."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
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
        for time, until, is_vouched_for in self._showable():
            if start < until - ROUNDING and time < end - ROUNDING:
                low, following = self.shown_at(time), self.shown_at(until)
                high = following if is_vouched_for else low
                for frame in range(max(low, first), min(high + 1, stop)):
                    shots[start if frame == first else float(starts[frame])] = frame
                if not is_vouched_for and following == low:
                    shots[until] = None  # Or the last image would stay on through a gap.
        return [Shot(*shot) for shot in sorted(shots.items()) if shot[0] < end - ROUNDING]

    def _showable(self) -> Iterator[tuple[float, float, bool]]:
        """From and until when each sample that may be shown stands, and whether the next may be."""
        runs: list[list[float]] = []
        for segment in self.timeline.segments:
            if segment.described and runs and segment.start - runs[-1][1] <= ROUNDING:
                runs[-1][1] = segment.end
            elif segment.described:
                runs.append([segment.start, segment.end])
        times = [sample.time for sample in self.samples]
        for run in runs:  # A segment's times are rounded, and a sample's are not.
            inside = self.samples[slice(*(bisect_left(times, edge - ROUNDING) for edge in run))]
            for sample, after in pairwise([*inside, Sample(run[1], may_show=False)]):
                if sample.may_show:
                    yield sample.time, after.time, after.may_show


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
