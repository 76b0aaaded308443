"""Put an operation's rows on its one timeline, and check that their times fit its videos."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels.interval_rows import Interval
from surgscribe.datasets.labels.label_set import MAX_SECONDS
from surgscribe.datasets.labels.named_footage import Named
from surgscribe.datasets.labels.typed_times import FrameNumber, Time, Timecode
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, Recording, VideoFile, recorded_rate
from surgscribe.video.windows import ROUNDING


class Span(NamedTuple):
    start: float
    end: float
    interval: Interval


class Misfit(NamedTuple):
    message: str
    is_gross: bool = False
    """Whether it is wrong even if the other videos fit. Else this one may be cut off."""


class Operation:
    """Its video is read through only where its frames or its parts' lengths are needed."""

    def __init__(self, name: str, recording: Recording | None, fps: float) -> None:
        self.name, self.recording, self._fps = name, recording, fps
        self._rows: dict[int | None, list[Interval]] = defaultdict(list)
        self.misfits: list[Misfit] = []
        self.problem: str | None = None

    def add(self, interval: Interval, named: Named) -> None:
        is_joined = isinstance(self.recording, VideoFile) and bool(self.recording.more)
        if interval.spans_files and self.recording and not is_joined:
            raise interval.error(
                f"this observation runs across several files, but {self.recording.source} is a "
                "recording of its own. End the files' names with part1, part2 and so on."
            )
        self._rows[named.part if is_joined and not interval.spans_files else None].append(interval)

    @property
    def intervals(self) -> list[Interval]:
        return [interval for own in self._rows.values() for interval in own]

    def splits(self) -> list[str]:
        by_part = [{interval.split for interval in own} - {""} for own in self._rows.values()]
        sides = sorted(set().union(*by_part))
        if len(by_part) > 1 and len(sides) > 1:
            raise SurgscribeError(
                f"{self.intervals[0].layout.sheet} puts parts of {self.name} in "
                f"{' and '.join(sides)}. They are one operation, so give them one split."
            )
        return sides

    def spans(self) -> list[Span]:
        """In seconds from the start of the operation. Empty if that takes an absent video."""
        spans = []
        for part, intervals in self._rows.items():
            starts = [self._seconds(i.start, i, part) for i in intervals]
            ends = [math.inf if i.end is None else self._seconds(i.end, i, part) for i in intervals]
            if any(map(math.isnan, [*starts, *ends])):
                self.problem = f"{self.name} is timed in frames, and its video is not here."
                return []
            begin, room = self._room(part)
            typed = [
                end if end < math.inf else start for start, end in zip(starts, ends, strict=True)
            ]
            self._check_fit(max(typed), intervals[typed.index(max(typed))], part, room)
            for start, end, row in zip(starts, ends, intervals, strict=True):
                if end <= start:
                    raise row.error("the interval does not end after it starts. Correct the times.")
                stop = end if end == math.inf else min(end, room)
                spans.append(Span(begin + max(start, 0), begin + stop, row))
        return self._closed(spans)

    @cached_property
    def _footage(self) -> Footage:
        assert self.recording
        return open_footage(self.recording)

    @property
    def _duration(self) -> float:
        times = self._footage.times
        return round(times.end or float(times.starts[-1]) + 1 / self._fps, 3)

    def _room(self, part: int | None) -> tuple[float, float]:
        """When a part begins, and how long it is until the next that has rows of its own."""
        if part is None:
            return 0.0, math.inf
        begins = [round(begin, 3) for begin in self._footage.part_starts]
        later = [begins[other] for other in self._rows if other is not None and other > part]
        return begins[part], min(later, default=math.inf) - begins[part]

    def _seconds(self, time: Time, interval: Interval, part: int | None) -> float:
        if isinstance(time, float):
            return time
        rate, starts = interval.rate or math.nan, np.zeros(0)
        if isinstance(self.recording, VideoFile):
            starts, begin = self._footage.times.starts, self._footage.part_starts[part or 0]
            rate = len(starts) / (self._footage.times.end or 1)
            starts = starts[np.searchsorted(starts, begin - ROUNDING) :]
        elif self.recording and isinstance(time, FrameNumber):
            # Images count by their numbers, unless `frames` thinned and renumbered them.
            rate = rate if recorded_rate(self.recording.source) else self._fps
        if math.isnan(rate):
            return rate
        if isinstance(time, Timecode):
            if time.frames >= round(rate):
                raise interval.error(
                    f"a timecode has frame {time.frames}, but {self.name} has {rate:.4g} a second. "
                    "Write a fraction of a second after a point, as in 0:20:50.5."
                )
            seconds = time.seconds(rate)
        elif len(starts):
            known = min(time.number, len(starts) - 1)
            seconds = float(starts[known]) - begin + (time.number - known) / rate - ROUNDING
        else:
            seconds = time.number / rate
        if seconds > MAX_SECONDS:
            raise interval.error(f"this is past {MAX_SECONDS // 3600} hours. Correct it.")
        return seconds

    def _closed(self, spans: list[Span]) -> list[Span]:
        """A row with no end lasts until the next starts, and the last until the video ends."""
        starts = sorted({span.start for span in spans})
        closed = []
        for span in spans:
            if span.end < math.inf:
                closed.append(span)
            elif (later := bisect_right(starts, span.start)) < len(starts):
                closed.append(span._replace(end=starts[later]))
            elif span.interval.classes and self.recording:
                closed.append(span._replace(end=min(self._duration, MAX_SECONDS)))
            elif span.interval.classes:
                self.problem = f"The last row of {self.name} has no end, and its video is not here."
        return closed

    def _check_fit(self, last: float, row: Interval, part: int | None, room: float) -> None:
        if self.recording is None:
            return
        if isinstance(self.recording, VideoFile) and not self.recording.more:
            from surgscribe.video.containers import declared_duration, open_stream

            try:
                with open_stream(self.recording.path) as opened:
                    declared = declared_duration(*opened)
            except SurgscribeError:  # Reading it will say what is wrong.
                return
            if declared and not _misfit(last, declared, row, self.recording):
                return
        with suppress(SurgscribeError):
            duration = min(room, self._duration - self._room(part)[0])
            if misfit := _misfit(last, duration, row, self.recording):
                fact = (
                    f"{row.layout.sheet.place(row.row)}: the labels of {row.video} go on for "
                    f"{last:.5g} s, but its video lasts {duration:.0f} s. "
                )
                self.misfits.append(misfit._replace(message=fact + misfit.message))


def refuse_misfits(operations: Sequence[Operation]) -> None:
    """A wrong unit shows in most videos. One video that fits badly may be cut off."""
    odd = [operation.misfits for operation in operations if operation.misfits]
    is_common = 2 * len(odd) >= sum(bool(operation.recording) for operation in operations)
    for misfit in (misfit for own in odd for misfit in own):
        if is_common or misfit.is_gross:
            raise SurgscribeError(misfit.message)


def _misfit(last: float, duration: float, row: Interval, recording: Recording) -> Misfit | None:
    is_images = isinstance(recording, ImageSequence)  # Often only some are there.
    if last > (10 if is_images else 1.25) * duration + 2:
        if isinstance(row.start, Timecode):
            return Misfit("Start the timecodes at 00:00:00:00.", last > 10 * duration)
        return Misfit(
            "Check the unit: times are seconds unless their heading names another, as in "
            "'start frame' or 'start (ms)'. A spreadsheet turns 0:12 into 12 minutes: "
            "type 0:00:12.",
            last > 10 * duration,
        )
    if isinstance(recording, ImageSequence) and len(recording.times) > 2:
        step = min(np.diff(recording.times))
        if step >= 10 and duration / 2 < last * step < 1.25 * (duration + step):
            return Misfit(
                "Check the unit: its images seem to carry the video's frame numbers. Give the "
                "video file, or extract it again with `surgscribe frames`."
            )
    if row.states_unit or not isinstance(row.start, float) or not last:
        return None
    # The labels may rightly be of the first moments only, so this needs more than being short.
    fills_as_minutes = not row.layout.start.unit and last * 60 > duration / 2
    if last * 40 < duration and (fills_as_minutes or last < 5):
        return Misfit(
            "Check the unit, and name it in the heading, as in 'start (min)' or 'start (m.ss)'. "
            f"If they are seconds, write that time as '{last:g} s'.",
            is_gross=last < 5 and fills_as_minutes and not last.is_integer(),
        )
    return None
