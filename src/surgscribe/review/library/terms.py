"""What the index holds: for each term, the segments that have it, and with what chance."""

from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["triplet", "idle", "phase", "word", "segment"]
IDLE = "idle"
"""Stands in an idle term's action. With no instrument, the term says that none is active."""

POSTING = np.dtype([("segment", "<u4"), ("grade", "<u4")])
TIER_BITS = 2
TIER_MASK = (1 << TIER_BITS) - 1
STEPS = 1_000_000


class Term(NamedTuple):
    kind: Kind
    name: str = ""
    """An instrument, a phase, or the stem of a caption's word."""
    action: str = ""
    target: str = ""
    """A triplet may stop short, as a statement does."""


class Tier(IntEnum):
    """How far the timeline says so."""

    POSSIBLE = 1
    RELATED = 2
    STATED = 3


def grade(tier: Tier, chance: float | None) -> int:
    """One number that sorts by chance, then by tier. It is never 0, which means no match."""
    return round(min(max(chance or 0.0, 0.0), 1.0) * STEPS) << TIER_BITS | tier


def ungrade(number: int) -> tuple[Tier, float]:
    return Tier(number & TIER_MASK), (number >> TIER_BITS) / STEPS
