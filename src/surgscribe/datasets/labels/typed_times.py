"""Times in a table: the headings that announce them, and the ways in which they are written."""

import re
from typing import NamedTuple

from surgscribe.core.names import squeezed
from surgscribe.core.numerals import THOUSANDS, number_in, seconds_in

_UNITS = {
    "s": "s|secs?|seconds?|ssmsec",
    "ms": "ms|msecs?|milliseconds?",
    "min": "m|mins?|minutes?",
    "h": "h|hrs?|hours?",
    "frame": "frames?(?:no|nr|num|number|idx|index|id)?",
    "h:mm": "h{1,2}mm|hmin",
    "clock": "h{0,2}m{1,2}ss(?:ms|mmm|fff|sss)?|minsec|hms",
    "timecode": "tc|timecode|hhmmssff",
}
_SECONDS_IN = {"ms": 0.001, "min": 60, "h": 3600}
_EDGES = {
    "start": "start|begin|from|onset|in|first(?=frame)",
    "end": "end|stop|to|finish|out|last(?=frame)",
    "duration": "duration",
    "time": "time|timestamp|(?=timecode|sec|frame)",
}
HEADING = (
    f"(?:phase|step|segment|clip|time|t|(?P<kind>frame|timecode|tc))??"
    f"(?:{'|'.join(f'(?P<{edge}>{words})' for edge, words in _EDGES.items())})"
    f"(?:time|at)??(?:in)?(?P<unit>{'|'.join(_UNITS.values())})?"
)
"""Matches a heading such as `Start time (min)` or `endFrame`, once it is squeezed."""

_NUMBER = r"(\d{1,12}(?:[.,]\d*)?|[.,]\d+)"
_BARE = re.compile(rf"{_NUMBER}(?:e[-+]?\d+)?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,12}):)?(\d{1,12}):(\d{1,12}(?:[.,]\d*)?) ?(?:s|min|h)?")
_SPELT = re.compile(
    rf"(?:PT)?(?=[\d.,])(?:{_NUMBER} ?h(?:rs?|ours?)? ?)?(?:{_NUMBER} ?m(?:ins?|inutes?)? ?)?"
    rf"(?:{_NUMBER} ?s(?:ecs?|econds?)?)?",
    re.IGNORECASE,
)
_TIMECODE = re.compile(r"(\d{1,2})[:;](\d\d)[:;](\d\d)([:;])(\d{2,3})")


class Column(NamedTuple):
    at: int
    edge: str
    """`start`, `end`, `duration`, or `time` where the heading says no more."""
    unit: str
    """Empty where the heading names none."""


class FrameNumber(NamedTuple):
    number: int


class Timecode(NamedTuple):
    whole_seconds: int
    frames: int
    drops_frames: bool

    def seconds(self, rate: float) -> float:
        """A timecode counts 30 frames to its second even where a video has 29.97."""
        nominal = max(round(rate), 1)
        number = self.whole_seconds * nominal + self.frames
        if abs(rate * 1.001 - nominal) > min(abs(rate - nominal), 0.01):
            return number / nominal
        if self.drops_frames:  # It keeps up by skipping numbers, in nine minutes of ten.
            minutes = self.whole_seconds // 60
            number -= 2 * (nominal // 30) * (minutes - minutes // 10)
        return number * 1.001 / nominal


Time = float | FrameNumber | Timecode


def time_columns(header: list[str]) -> list[Column]:
    """Those in frames come last, as the others need no video."""
    columns = []
    for at, heading in enumerate(header):
        if found := re.fullmatch(HEADING, squeezed(heading)):
            word = found["unit"] or found["kind"] or ""
            unit = next((unit for unit, words in _UNITS.items() if re.fullmatch(words, word)), "")
            if unit == "clock" and re.search(r"m(in)?\.s", heading, re.IGNORECASE):
                unit = "m.ss"
            columns.append(Column(at, next(e for e in _EDGES if found[e] is not None), unit))
    return sorted(columns, key=lambda column: column.unit == "frame")


def read_time(text: str, unit: str = "", decimal_mark: str = ".") -> Time | None:
    """None if it is not clearly a time. `unit` is that of a bare number."""
    text = " ".join(text.split())
    if (grouped := THOUSANDS.fullmatch(text)) and (grouped[1] != decimal_mark or unit == "frame"):
        return None
    if code := _TIMECODE.fullmatch(text):
        hours, minutes, seconds, frames = map(int, code.group(1, 2, 3, 5))
        return Timecode(hours * 3600 + minutes * 60 + seconds, frames, code[4] == ";")
    if unit == "m.ss" and (dotted := re.fullmatch(r"(\d+)(?:[.,](\d\d?))?", text)):
        text = f"{dotted[1]}:{dotted[2] or '':0<2}"  # A spreadsheet drops the last 0 of 1.30.
    if _BARE.fullmatch(text):
        number = number_in(text)
        if unit == "frame":
            return FrameNumber(int(number)) if number.is_integer() else None
        return number * _SECONDS_IN.get(unit, 1)
    if clock := _CLOCK.fullmatch(text):
        in_hours = clock[1] is None and (unit in ("h", "h:mm") or text.endswith("h"))
        return seconds_in(clock) * (60 if in_hours else 1)
    return seconds_in(spelt) if (spelt := _SPELT.fullmatch(text)) else None


def states_its_unit(text: str) -> bool:
    """`3 min` and `0:03:00` do. `3` and `3:00` can each be read in two ways."""
    return text.count(":") > 1 or text[-1:].isalpha()
