"""The one rule for where an image's name puts it in its video: a clock time, or a frame number."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

CLOCK_RATE = 1000
"""A clock time is counted in milliseconds."""
_DATE = r"(?P<year>(19|20)\d\d)[_.-]?(?P<month>0[1-9]|1[0-2])[_.-]?(?P<day>0[1-9]|[12]\d|3[01])"
_NUMBER = re.compile(r"(?<![0-9])([0-9]{1,15})(?![0-9])")
_FRACTION = r"(\.(?P<decimals>\d{1,6})|[s_,-]{1,2}(?P<milliseconds>\d{3}))?(?!\d)"
_HALF_DAY = r"(\s?(?P<half>[AP])M\b)?"
_CLOCKS = [
    re.compile(rf"(?<!\d){pattern}{_FRACTION}{_HALF_DAY}", re.ASCII)
    for pattern in (
        rf"{_DATE}([ _T-]{{0,3}}| at )(?P<h>\d\d?)[_.:h-]?(?P<m>[0-5]\d)[_.:m-]?(?P<s>[0-5]\d)",
        r"((?P<h>\d\d?)h[_-]?)?(?P<m>\d{1,3})m[_-]?(?P<s>[0-5]?\d)(?=[s.])",
        # Not the end of a date, as in 2024-03-01-07.
        r"(?<!(?:19|20)\d\d[_.-])(?P<h>[01]\d|2[0-3]|\d(?=[.:]))(?P<by>[_.:-])(?P<m>[0-5]\d)(?P=by)"
        r"(?P<s>[0-5]\d)",
    )
]


class Stamp(NamedTuple):
    before: str
    """What the name says first. It includes a clock time's date."""
    number: int
    """The frame, or the clock's milliseconds."""
    day: int = 0
    """A date's ordinal."""

    @property
    def ticks(self) -> int:
        """A clock's milliseconds, counting its date."""
        return self.day * 86_400 * CLOCK_RATE + self.number


def name_pieces(stem: str) -> list[str]:
    """Text and numbers by turns. It starts and ends with text, which may be empty."""
    return _NUMBER.split(stem)


def stamps_of(stems: Sequence[str]) -> list[Stamp]:
    """For names with equally many numbers: their clock time, or the last number that varies."""
    if clocks := clock_times(stems):
        return clocks
    rows = list(map(name_pieces, stems))
    columns = range(1, len(rows[0]), 2)
    varying = [column for column in columns if len({int(row[column]) for row in rows}) > 1]
    column = (varying or columns)[-1]
    return [Stamp("".join(row[:column]), int(row[column])) for row in rows]


def clock_times(stems: Sequence[str]) -> list[Stamp]:
    """Empty unless every name has a clock time, and that is when the image was taken."""
    stamps = []
    for stem in stems:
        if not (stamp := _clock_time(stem)):
            return []
        stamps.append(stamp)
    # A time that many images share is when their video began, and a frame number follows it.
    seconds = {(stamp.before, stamp.number // CLOCK_RATE) for stamp in stamps}
    is_ticking = any((before, second + 1) in seconds for before, second in seconds)
    return stamps if is_ticking or len(stamps) < 2 * len(seconds) else []


def without_date_and_time(name: str) -> str:
    return _CLOCKS[0].sub("", name)


def _clock_time(stem: str) -> Stamp | None:
    if not (match := next(filter(None, (clock.search(stem) for clock in _CLOCKS)), None)):
        return None
    found, hour = match.groupdict(), int(match["h"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "P")
    fraction = float(f"0.{match['decimals'] or match['milliseconds'] or 0}")
    number = round((hour * 3600 + int(match["m"]) * 60 + int(match["s"]) + fraction) * CLOCK_RATE)
    if "day" not in found:
        return Stamp(stem[: match.start()], number)
    month = date(int(match["year"]), int(match["month"]), 1)
    return Stamp(stem[: match.end("day")], number, month.toordinal() + int(match["day"]) - 1)
