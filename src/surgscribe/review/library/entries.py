"""Turn a recording's folder into what the index stores."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from surgscribe.core.file_names import VECTORS_FILE
from surgscribe.core.timeline import Segment, Span, Timeline
from surgscribe.core.vocabulary import ROLES
from surgscribe.review.library.folders import vector_bytes
from surgscribe.review.library.index import Entry, SegmentRow, Vectors
from surgscribe.review.library.lexicon import PHASES
from surgscribe.review.library.terms import IDLE, POSTING, Term, Tier, grade
from surgscribe.review.library.vectors import locate_vectors, sketch
from surgscribe.review.library.words import stems

logger = logging.getLogger(__name__)


def read_entry(folder: Path) -> Entry:
    timeline = Timeline.load(folder)
    best: dict[Term, dict[int, int]] = defaultdict(dict)
    for number, term, value in _graded_terms(timeline):
        best[term][number] = max(value, best[term].get(number, 0))
    return Entry(
        size=len(timeline.segments),
        phrases=json.dumps(timeline.phrases, sort_keys=True),
        segments=[
            SegmentRow(number, s.start, s.end, s.key_frame, s.caption, s.phase)
            for number, s in enumerate(timeline.segments)
            if s.described
        ],
        postings={term: np.array([*at.items()], POSTING).tobytes() for term, at in best.items()},
        vectors=_read_vectors(folder, timeline),
    )


def _graded_terms(timeline: Timeline) -> Iterator[tuple[int, Term, int]]:
    @cache
    def stems_of(role: str, name: str) -> set[str]:
        phrases = timeline.phrases.get(role, {}).get(name, [])
        return {part for phrase in (name, *phrases) for part in stems(phrase)}

    segments = timeline.segments
    phases, in_view = (_spans_at(segments, s) for s in (timeline.phases, timeline.instruments))
    sees_instruments = timeline.origin.kind == "captioner"
    for number, segment in enumerate(segments):
        if not segment.described:
            continue
        whole = grade(Tier.STATED, segment.confidence)
        yield number, Term("segment"), whole
        for term, value in _instrument_terms(segment, in_view[number]):
            yield number, term, value
        if sees_instruments and segment.idle:
            yield number, Term("idle", action=IDLE), whole
        named: list[tuple[str, str]] = [
            pair for fact in segment.triplets for pair in zip(ROLES, fact.triplet, strict=True)
        ]
        if segment.phase is not None:
            # A captioner's confidence is about the triplets.
            own = phases[number].get(segment.phase) if sees_instruments else None
            yield number, Term("phase", segment.phase), grade(Tier.STATED, own) if own else whole
            named.append((PHASES, segment.phase))
        # The words for the segment's own classes are found through those classes.
        for part in set(stems(segment.caption)).difference(*(stems_of(*pair) for pair in named)):
            yield number, Term("word", part), whole


def _instrument_terms(segment: Segment, spans: dict[str, float]) -> Iterator[tuple[Term, int]]:
    for tier, facts in ((Tier.STATED, segment.triplets), (Tier.POSSIBLE, segment.alternatives)):
        for fact in facts:
            term = Term("triplet", fact.instrument, fact.action, fact.target)
            yield term, grade(tier, fact.confidence)
    acting = {fact.instrument for fact in segment.triplets}
    sighted = acting | {sighting.instrument for sighting in segment.instruments}
    seen = [(s.instrument, s.confidence, s.active) for s in segment.instruments]
    seen += [(name, confidence, False) for name, confidence in spans.items() if name not in sighted]
    for name, confidence, active in seen:
        yield Term("sighted", name), grade(Tier.POSSIBLE, confidence)
        if name not in acting:
            yield Term("in view", name), grade(Tier.RELATED, confidence)
            if not active:
                yield Term("idle", name, IDLE), grade(Tier.STATED, confidence)


def _spans_at(segments: Sequence[Segment], spans: Sequence[Span]) -> list[dict[str, float]]:
    """For each segment, the confidence of the spans that cover its key frame."""
    moments = np.array([s.start if s.key_frame is None else s.key_frame for s in segments])
    covering: list[dict[str, float]] = [{} for _ in segments]
    for span in spans:
        for number in range(*moments.searchsorted([span.start, span.end])):
            covering[number][span.name] = span.confidence
    return covering


def _read_vectors(folder: Path, timeline: Timeline) -> Vectors | None:
    described = [segment.described for segment in timeline.segments]
    if not (any(described) and (content := vector_bytes(folder))):
        return None
    if (located := locate_vectors(content, len(described))) is None:
        logger.warning(
            "%s does not fit its timeline, so the recording cannot be searched by similarity. "
            "Describe it again.",
            folder / VECTORS_FILE,
        )
        return None
    offset, rows = located
    brief = sketch(rows, described)
    return brief and Vectors(timeline.origin.space, rows.shape[1], offset, brief)
