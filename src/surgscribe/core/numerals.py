"""Numbers and times as people type them, with a decimal point or a decimal comma."""

import math
import re

THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
"""Such as `1,250`, whose mark may be a decimal one or may group the digits."""


def number_in(text: str) -> float:
    """NaN if the text is no number."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def seconds_in(clock: re.Match[str]) -> float:
    """From a match whose groups are hours, minutes and seconds, each of which may be absent."""
    hours, minutes, seconds = map(number_in, clock.groups("0"))
    return hours * 3600 + minutes * 60 + seconds
