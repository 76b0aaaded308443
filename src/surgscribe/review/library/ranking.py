"""Grade and rank segments. Those of all recordings lie in one row, by name and then by time."""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.file_names import VECTORS_FILE
from surgscribe.review.library.index import Index, Recording
from surgscribe.review.library.query import Condition, Reading
from surgscribe.review.library.terms import POSTING, STEPS, TIER_BITS, TIER_MASK, Term, Tier, grade
from surgscribe.review.library.vectors import Floats, estimate_similarity, read_rows, unit

Grades = NDArray[np.uint32]
Places = NDArray[np.intp]

CANDIDATES = 1000
"""At least this many segments are compared exactly. A smaller library is searched exactly."""
_CANDIDATES_PER_HIT = 10
_SAMPLE_STEP = 64
_LIKELY = grade(Tier.POSSIBLE, 0.5)
_AS_MEANT = np.uint32(1 << 31)
"""Added to a grade, it ranks a segment above those that meet only a loose reading."""
_TIER_STEP = 16
"""Over twice the widest range of an estimate, which may fall well below -1."""


class Ranked(NamedTuple):
    recording: Recording
    number: int
    grade: int
    similarity: float | None = None


class Ranking:
    def __init__(self, index: Index, recordings: Sequence[Recording]):
        self._index, self._postings = index, cache(index.postings)
        self._recordings = sorted(recordings, key=lambda recording: recording.name)
        self._starts = np.cumsum([0, *(recording.size for recording in self._recordings)])
        self._start_of = dict(
            zip((r.id for r in self._recordings), self._starts.tolist(), strict=False)
        )
        self._size = int(self._starts[-1])

    def grades(self, readings: Sequence[Reading]) -> Grades:
        """Each segment's grade under the reading that suits it best."""
        each = [self._under(reading) for reading in readings]
        return reduce(np.maximum, each) if each else np.zeros(self._size, np.uint32)

    def _under(self, reading: Reading) -> Grades:
        """A segment is as good as its weakest triplet. Other conditions then only let it pass."""
        asked = [condition for condition in reading.conditions if not condition.denied]
        graded = reading.triplets or asked or [Condition("segment")]
        grades = reduce(_weaker, map(self._meeting, graded))
        for condition in reading.conditions:
            if condition.denied:
                denied = self._meeting(condition)
                grades *= (denied & TIER_MASK < Tier.RELATED.value) & (denied < _LIKELY)
            elif condition not in graded:
                grades *= self._meeting(condition) > 0
        if reading.loose:
            grades -= grades & TIER_MASK == Tier.STATED.value
        else:
            grades |= (grades > 0) * _AS_MEANT
        return grades

    def _meeting(self, condition: Condition) -> Grades:
        """The chance that any of the terms that it accepts holds, with the best of their tiers."""
        grades = np.zeros(self._size, np.uint32)
        for term in filter(condition.accepts, self._index.terms):
            rows = [row for row in self._postings(term).items() if row[0] in self._start_of]
            if rows:
                postings = np.frombuffer(b"".join([blob for _, blob in rows]), POSTING)
                counts = [len(blob) // POSTING.itemsize for _, blob in rows]
                places = np.repeat([self._start_of[recording] for recording, _ in rows], counts)
                places += postings["segment"]
                earlier = grades.take(places)
                new = _either(earlier, postings["grade"]) if earlier.any() else postings["grade"]
                grades[places] = new
        return grades

    def terms(self, readings: Sequence[Reading], found: Sequence[Ranked]) -> list[Term | None]:
        """For each, the triplet that did most to give it its grade, if one did."""
        accepted = [
            [list(filter(condition.accepts, self._index.terms)) for condition in reading.triplets]
            for reading in readings
        ]

        def graded(terms: list[Term], at: Ranked) -> Iterator[tuple[int, int, Term]]:
            for term in terms:
                postings = np.frombuffer(self._postings(term).get(at.recording.id, b""), POSTING)
                for value in postings["grade"][postings["segment"] == at.number].tolist():
                    yield value & TIER_MASK, value, term

        def decisive(at: Ranked) -> Term | None:
            none = (0, 0, Term("segment"))
            tier, _, term = max(
                min((max(graded(terms, at), default=none) for terms in conditions), default=none)
                for conditions in accepted
            )
            return term if term.kind == "triplet" and tier >= at.grade & TIER_MASK else None

        return [decisive(ranked) for ranked in found]

    def place(self, recording: Recording, number: int) -> int | None:
        start = self._start_of.get(recording.id)
        return None if start is None else start + number

    def best(self, grades: Grades, limit: int) -> list[Ranked]:
        # Every few segments give a bound that leaves few to sort.
        sample = np.sort(grades[::_SAMPLE_STEP])[::-1]
        places = np.flatnonzero(grades >= sample[limit - 1 : limit].max(initial=1))
        places = places[_top(grades[places], limit)]
        found = zip(self._located(places), (grades[places] & ~_AS_MEANT).tolist(), strict=True)
        return [Ranked(*where, value) for where, value in found]

    def nearest(self, folder: Path, vector: Floats, grades: Grades, limit: int) -> list[Ranked]:
        """By tier, then by similarity. All the recordings must be of the vector's space."""
        count = max(CANDIDATES, _CANDIDATES_PER_HIT * limit)
        if not len(places := self._candidates(vector, grades, count)):
            return []
        located = list(self._located(places))
        rows = [
            vectors_of(folder, recording, [number for _, number in group])
            for recording, group in groupby(located, itemgetter(0))
        ]
        # Summed row by row, so that equal vectors tie wherever they lie.
        similarity = (unit(np.concatenate(rows)) * vector).sum(axis=1).astype(float).round(6)
        order = _top(similarity + _bonus(grades[places]), limit)
        plain = grades[places[order]] & ~_AS_MEANT
        scores = plain.tolist(), similarity[order].clip(-1, 1).tolist()
        found = zip([located[at] for at in order], *scores, strict=True)
        return [Ranked(owner, number, *both) for (owner, number), *both in found]

    def _candidates(self, vector: Floats, grades: Grades, count: int) -> Places:
        places, values = np.empty(0, np.intp), np.empty(0, np.float32)
        start, least = 0, _TIER_STEP / 2  # Above every segment that does not match.
        for estimates in estimate_similarity(vector, map(self._index.sketch, self._recordings)):
            estimates += _bonus(grades[start : start + len(estimates)])
            better = np.flatnonzero(estimates > least)
            places = np.concatenate([places, start + better])
            values = np.concatenate([values, estimates[better]])
            start += len(estimates)
            if len(places) > 2 * count:
                kept = np.sort(_top(values, count))
                places, values, least = places[kept], values[kept], values[kept].min()
        return np.sort(places[_top(values, count)])

    def _located(self, places: Places) -> Iterator[tuple[Recording, int]]:
        owners = self._starts.searchsorted(places, side="right") - 1
        numbers = places - self._starts[owners]
        return zip([self._recordings[at] for at in owners], numbers.tolist(), strict=True)


def _weaker(first: Grades, second: Grades) -> Grades:
    chances = np.minimum(first, second) >> TIER_BITS << TIER_BITS
    return np.asarray(chances | np.minimum(first & TIER_MASK, second & TIER_MASK))


def _either(first: Grades, second: Grades) -> Grades:
    one, other = first >> TIER_BITS, second >> TIER_BITS
    both = np.rint(one.astype(np.float32) * other.astype(np.float32) / STEPS).astype(np.uint32)
    chances = np.minimum(one + other - both, STEPS) << TIER_BITS
    return np.asarray(chances | np.maximum(first & TIER_MASK, second & TIER_MASK))


def _bonus(grades: Grades) -> Floats:
    """Added to similarities, it ranks by tier first."""
    return (grades & TIER_MASK).astype(np.float32) * np.float32(_TIER_STEP)


def vectors_of(folder: Path, recording: Recording, numbers: Sequence[int]) -> Floats:
    path = f"{folder}/{recording.name}/{VECTORS_FILE}"
    return read_rows(path, (recording.size, recording.width), numbers)


def _top(values: NDArray[np.uint32] | NDArray[np.floating], count: int) -> Places:
    """Where the highest values are, highest first. Ties go to the earlier place."""
    places = np.arange(len(values))
    if len(values) > count:
        least = np.partition(values, -count)[-count]
        above = np.flatnonzero(values > least)
        places = np.concatenate([above, np.flatnonzero(values == least)[: count - len(above)]])
    return places[np.argsort(-values[places].astype(float), kind="stable")]
