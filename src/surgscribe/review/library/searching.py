"""Answer one request from an index that is up to date."""

import logging
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.file_names import VECTORS_FILE
from surgscribe.core.names import composed
from surgscribe.core.numerals import seconds_in
from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.vocabulary import ROLES
from surgscribe.review.library.hits import Hit, Hits, Match, Results
from surgscribe.review.library.index import Index, Recording, SegmentRow
from surgscribe.review.library.lexicon import PHASES, Lexicon
from surgscribe.review.library.query import Reading, read_query
from surgscribe.review.library.ranking import Ranked, Ranking, vectors_of
from surgscribe.review.library.terms import Term, Tier, ungrade
from surgscribe.review.library.vectors import Floats, unit

logger = logging.getLogger(__name__)

_CLOCK = re.compile(
    r"(?:(?:(\d{1,9}):(?=[0-5]?\d:))?(\d{1,9}):(?=[0-5]\d(?!\d)))?(\d+(?:[.,]\d*)?)s?"
)
_MATCHES: dict[Tier, Match] = {
    Tier.STATED: "stated",
    Tier.RELATED: "related",
    Tier.POSSIBLE: "possible",
}


@dataclass(frozen=True)
class Request:
    """What to search for. A segment must meet all that is given."""

    query: str = ""
    instrument: str | None = None
    action: str | None = None
    target: str | None = None
    phase: str | None = None
    recording: str | None = None
    like: str | tuple[str, float] | None = None
    limit: int = 20

    def __post_init__(self) -> None:
        for text in (self.query, self.recording or "", *self.classes().values()):
            if not isinstance(text, str):
                raise TypeError(f"Queries and names are text, not {text!r}.")
        self.moment()
        if operator.index(self.limit) < 1:
            raise SurgscribeError(f"The limit must be at least 1, not {self.limit}.")
        if not (self.query.strip() or self.classes() or self.recording or self.like):
            raise SurgscribeError(
                'Nothing to search for. Give some words, such as "clipping the cystic duct", '
                "a filter, such as --phase, or --like."
            )

    def classes(self) -> dict[str, str]:
        names = (self.instrument, self.action, self.target, self.phase)
        return {role: name for role, name in zip((*ROLES, PHASES), names, strict=True) if name}

    def moment(self) -> tuple[str, float] | None:
        if not self.like:
            return None
        if not isinstance(self.like, str):
            return str(self.like[0]), float(self.like[1])
        name, _, time = self.like.rpartition("@")
        if not (name and (clock := _CLOCK.fullmatch(time.strip()))):
            raise SurgscribeError(
                f"{self.like!r} is not a moment. "
                "Write NAME@12:30, NAME@1:02:30 or, in seconds, NAME@750."
            )
        return name, seconds_in(clock)


class _Example(NamedTuple):
    recording: Recording
    segment: SegmentRow
    vector: Floats


def answer(
    index: Index, folder: Path, recordings: Mapping[str, Recording], request: Request
) -> Results:
    lexicon = Lexicon(index.vocabularies.values(), index.terms)
    query = read_query(request.query, request.classes(), lexicon)
    searched = (
        [_named(request.recording, recordings)] if request.recording else [*recordings.values()]
    )
    read_as = [str(reading) for reading in query.readings if reading.conditions]
    moment = request.moment()
    if example := moment and _example(index, folder, recordings, *moment):
        searched = _comparable(example.recording, searched)
        likeness = f"like {example.recording.name}@{example.segment.start:g}"
        read_as = [f"{likeness}, and {reading}" for reading in read_as] or [likeness]

    ranking = Ranking(index, searched)

    def as_hits(found: list[Ranked], readings: Sequence[Reading], near: bool) -> Iterator[Hit]:
        for ranked, term in zip(found, ranking.terms(readings, found), strict=True):
            name, (tier, chance) = ranked.recording.name, ungrade(ranked.grade)
            segment = index.segment(ranked.recording, ranked.number)
            score = chance if ranked.similarity is None else ranked.similarity
            match: Match = "near" if near else _MATCHES[tier]
            triplet = term and _triplet(term, segment, match)
            yield Hit(name, *segment[1:6], score, match, triplet, folder / name, chance)

    grades = ranking.grades(query.readings)
    if example:
        if (own := ranking.place(example.recording, example.segment.number)) is not None:
            grades[own] = 0
        found = ranking.nearest(folder, example.vector, grades, request.limit)
    else:
        found = ranking.best(grades, request.limit)
    hits, total = Hits(as_hits(found, query.readings, near=False)), int(np.count_nonzero(grades))

    readings = () if example or request.classes() else query.readings
    while len(hits) < request.limit and (readings := _shortened(readings)):
        wider = ranking.grades(readings)
        found = ranking.best(wider * (grades == 0), request.limit - len(hits))
        hits += as_hits(found, readings, near=True)
        grades |= wider
    return Results(request.query, tuple(read_as), query.unknown, query.corrected, total, hits)


def _shortened(readings: Sequence[Reading]) -> tuple[Reading, ...]:
    return tuple(filter(None, map(Reading.shortened, readings)))


def _triplet(term: Term, segment: SegmentRow, match: Match) -> Triplet | None:
    """What the hit rests on: the statement that begins with the term, or else the term itself."""
    if match in ("possible", "near"):
        return Triplet(*(part or UNSPECIFIED for part in term[1:]))
    parts = [part for part in term[1:] if part]
    return next((Triplet(*t) for t in segment.triplets if t[: len(parts)] == parts), None)


def _named(name: str, recordings: Mapping[str, Recording]) -> Recording:
    """Letter case, the way accents are stored and a slash that the shell added do not matter."""

    def plain(text: str) -> str:
        return composed(text).casefold().rstrip("/")

    if name in recordings:
        return recordings[name]
    if len(alike := [r for other, r in recordings.items() if plain(other) == plain(name)]) != 1:
        raise SurgscribeError(f"Unknown recording {name!r}. {suggest(name, sorted(recordings))}")
    return alike[0]


def _example(
    index: Index, folder: Path, recordings: Mapping[str, Recording], name: str, time: float
) -> _Example:
    recording = _named(name, recordings)
    segment = next((s for s in index.segments(recording) if s.start <= time < s.end), None)
    if segment is None:
        raise SurgscribeError(
            f"{name} is not described at {time:g} s: the frame is blank, unfamiliar or outside "
            "the recording. Choose a moment that has a caption in its report."
        )
    vector = unit(vectors_of(folder, recording, [segment.number])[0]) if recording.width else None
    if vector is None or not np.isfinite(vector).all():
        raise SurgscribeError(
            f"{folder / recording.name / VECTORS_FILE} has no embedding for {time:g} s. "
            "Describe the recording again."
        )
    return _Example(recording, segment, vector)


def _comparable(example: Recording, recordings: list[Recording]) -> list[Recording]:
    def compares(other: Recording) -> bool:
        return (other.space, other.width) == (example.space, example.width)

    if others := sorted(other.name for other in recordings if not compares(other)):
        logger.warning(
            "Left out %s, with no sound embeddings from the same encoder as %s.",
            name_some(others),
            example.name,
        )
    return list(filter(compares, recordings))
