"""What the index holds: for each term, the segments that have it and how well."""

from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["triplet", "in view", "sighted", "idle", "phase", "word", "segment"]
"""An instrument is `in view` where it has no triplet, and `sighted` in any case."""
IDLE = "idle"
"""Stands in an idle term's action. With no instrument, the term says that none is active."""

POSTING = np.dtype([("segment", "<u4"), ("grade", "<u4")])
CONFIDENCE_BITS = 20
_STEPS = 1_000_000


class Term(NamedTuple):
    kind: Kind
    name: str = ""
    """An instrument, a phase, or the stem of a caption's word."""
    action: str = ""
    target: str = ""


class Tier(IntEnum):
    """A higher tier ranks first, whatever the confidence."""

    POSSIBLE = 1
    RELATED = 2
    STATED = 3


def grade(tier: Tier, confidence: float | None) -> int:
    """One number that sorts by tier, then by confidence. It is never 0, which means no match."""
    return tier << CONFIDENCE_BITS | round(min(max(confidence or 0.0, 0.0), 1.0) * _STEPS)


def ungrade(number: int) -> tuple[Tier, float]:
    tier, steps = divmod(number, 1 << CONFIDENCE_BITS)
    return Tier(tier), steps / _STEPS
