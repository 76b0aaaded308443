"""Grade and rank segments. Those of all recordings lie in one row, by name and then by time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.file_names import VECTORS_FILE
from surgscribe.core.scene import Triplet
from surgscribe.review.library.index import Index, Recording
from surgscribe.review.library.query import Condition, Reading
from surgscribe.review.library.terms import CONFIDENCE_BITS, POSTING, Term, Tier, grade
from surgscribe.review.library.vectors import Floats, VectorFile, estimate_similarity, unit

Grades = NDArray[np.uint32]
Places = NDArray[np.intp]

LIKELY = grade(Tier.STATED, 0.5)
CANDIDATES = 1000
"""At least this many segments are compared exactly. A smaller library is searched exactly."""
_CANDIDATES_PER_HIT = 10
_SHARES = np.array([10, 3, 20], np.float32) / 33
"""Of a triplet's own confidence, that of its instrument and action, and that of its instrument."""
_SAMPLE_STEP = 64
_ONE_TIER = 1 << CONFIDENCE_BITS
_TIER_STEP = 16
"""Over twice the widest range of an estimate, which may fall well below -1."""


class Ranked(NamedTuple):
    recording: Recording
    number: int
    grade: int
    similarity: float | None = None


class Ranking:
    def __init__(self, index: Index, terms: dict[Term, int], recordings: Sequence[Recording]):
        self._index = index
        self._terms = terms
        self._recordings = sorted(recordings, key=lambda recording: recording.name)
        self._starts = np.cumsum([0, *(recording.size for recording in self._recordings)])
        self._start_of = dict(
            zip((r.id for r in self._recordings), self._starts.tolist(), strict=False)
        )
        self._size = int(self._starts[-1])
        self._triplets_read: dict[Term, list[tuple[int, bytes]]] = {}

    def grades(self, readings: Sequence[Reading]) -> Grades:
        """Each segment's grade under the reading that suits it best."""
        best = self._under(readings[0]) if readings else np.zeros(self._size, np.uint32)
        for reading in readings[1:]:
            np.maximum(best, self._under(reading), out=best)
        return best

    def _under(self, reading: Reading) -> Grades:
        """A segment is as good as its weakest triplet. Other conditions then only let it pass."""
        asked = [condition for condition in reading.conditions if not condition.denied]
        graded = [c for c in asked if c.kind == "triplet"] or asked or [Condition("segment")]
        grades = self._meeting(graded[0])
        for condition in graded[1:]:
            np.minimum(grades, self._meeting(condition), out=grades)
        for condition in reading.conditions:
            if condition.denied:
                grades *= self._meeting(condition) < grade(Tier.RELATED, 0)
            elif condition not in graded:
                grades *= self._meeting(condition) > 0
        if reading.loose:
            grades -= (grades >= grade(Tier.STATED, 0)) * np.uint32(_ONE_TIER)
        return grades

    def widened(self, grades: Grades, triplet: Condition) -> Grades:
        """Regrade what is not sure of a triplet, with credit for its instrument and action.

        Models are least reliable about targets, and know only the triplets that they trained on.
        """
        parts, read = triplet.parts, dict(self._triplets_read)
        action = Condition("triplet", {role: parts[role] for role in ("instruments", "actions")})
        sighted = Condition("sighted", {"instruments": parts["instruments"]})
        cues = (grades, self._meeting(action), self._meeting(sighted))
        self._triplets_read = read
        blend = sum(share * (cue % _ONE_TIER) for share, cue in zip(_SHARES, cues, strict=True))
        near = (np.asarray(blend, np.uint32) + np.uint32(_ONE_TIER)) * (cues[1] > 0)
        return np.where((grades >= LIKELY) | (near == 0), grades, near)

    def _meeting(self, condition: Condition) -> Grades:
        grades = np.zeros(self._size, np.uint32)
        for term in filter(condition.accepts, self._terms):
            rows = [r for r in self._index.postings(self._terms[term]) if r[0] in self._start_of]
            if term.kind == "triplet" and not condition.denied:
                self._triplets_read[term] = rows
            if rows:
                postings = np.frombuffer(b"".join([blob for _, blob in rows]), POSTING)
                counts = [len(blob) // POSTING.itemsize for _, blob in rows]
                places = np.repeat([self._start_of[recording] for recording, _ in rows], counts)
                places += postings["segment"]
                np.maximum.at(grades, places, postings["grade"])
        return grades

    def triplets(self, found: Sequence[Ranked]) -> list[Triplet | None]:
        """For each, the triplet that gave it its grade, if one did."""
        owners = {ranked.recording.id for ranked in found}
        blobs = defaultdict(list)
        for term, rows in sorted(self._triplets_read.items()):
            for recording, blob in rows:
                if recording in owners:
                    blobs[recording].append((Triplet(*term[1:]), blob))

        def triplet(ranked: Ranked) -> Triplet | None:
            # In a loose reading, a stated triplet was graded one tier down.
            for value in (ranked.grade, ranked.grade + _ONE_TIER):
                posting = np.array((ranked.number, value), POSTING).tobytes()
                for candidate, blob in blobs[ranked.recording.id]:
                    if blob.find(posting) % POSTING.itemsize == 0:
                        return candidate
            return None

        return [triplet(ranked) for ranked in found]

    def place(self, recording: Recording, number: int) -> int | None:
        start = self._start_of.get(recording.id)
        return None if start is None else start + number

    def best(self, grades: Grades, limit: int) -> list[Ranked]:
        # Every few segments give a bound that leaves few to sort.
        sample = np.sort(grades[::_SAMPLE_STEP])[::-1]
        places = np.flatnonzero(grades >= sample[limit - 1 : limit].max(initial=1))
        places = places[_top(grades[places], limit)]
        found = zip(self._located(places), grades[places].tolist(), strict=True)
        return [Ranked(*where, value) for where, value in found]

    def nearest(self, folder: Path, vector: Floats, grades: Grades, limit: int) -> list[Ranked]:
        """By tier, then by similarity. All the recordings must be of the vector's space."""
        count = max(CANDIDATES, _CANDIDATES_PER_HIT * limit)
        if not len(places := self._candidates(vector, grades, count)):
            return []
        located = list(self._located(places))
        rows = [
            vector_file(folder, recording).rows([number for _, number in group])
            for recording, group in groupby(located, itemgetter(0))
        ]
        # Summed row by row, so that equal vectors tie wherever they lie.
        similarity = (unit(np.concatenate(rows)) * vector).sum(axis=1).astype(float).round(6)
        order = _top(similarity + _bonus(grades[places]), limit)
        scores = grades[places[order]].tolist(), similarity[order].clip(-1, 1).tolist()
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


def _bonus(grades: Grades) -> Floats:
    """Added to similarities, it ranks by tier first."""
    return (grades >> CONFIDENCE_BITS).astype(np.float32) * np.float32(_TIER_STEP)


def vector_file(folder: Path, recording: Recording) -> VectorFile:
    path = f"{folder}/{recording.name}/{VECTORS_FILE}"
    return VectorFile(path, recording.offset, recording.width)


def _top(values: NDArray[np.uint32] | NDArray[np.floating], count: int) -> Places:
    """Where the highest values are, highest first. Ties go to the earlier place."""
    places = np.arange(len(values))
    if len(values) > count:
        least = np.partition(values, -count)[-count]
        above = np.flatnonzero(values > least)
        places = np.concatenate([above, np.flatnonzero(values == least)[: count - len(above)]])
    return places[np.argsort(-values[places].astype(float), kind="stable")]
