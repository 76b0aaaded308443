"""Turn a recording's folder into what the index stores."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import VECTORS_FILE
from surgscribe.core.reading import read_bytes
from surgscribe.core.scene import UNSPECIFIED, Claim
from surgscribe.core.timeline import Segment, Span, Timeline
from surgscribe.core.vocabulary import ROLES
from surgscribe.core.writing import verify
from surgscribe.review.library.index import Indexed, SegmentRow
from surgscribe.review.library.lexicon import PHASES
from surgscribe.review.library.terms import IDLE, POSTING, Term, Tier, grade
from surgscribe.review.library.vectors import sketch
from surgscribe.review.library.words import stems

logger = logging.getLogger(__name__)

Parts = tuple[str, ...]
"""An instrument; with its action; or with its target too."""


def read_recording(folder: Path) -> Indexed:
    timeline = Timeline.load(folder)
    best: dict[Term, dict[int, int]] = defaultdict(dict)
    for number, term, value in _graded_terms(timeline):
        best[term][number] = max(value, best[term].get(number, 0))
    width, brief = _sketched(folder, [segment.described for segment in timeline.segments])
    return Indexed(
        size=len(timeline.segments),
        phrases=timeline.phrases,
        segments=[
            SegmentRow(number, s.start, s.end, s.key_frame, s.caption, s.phase, _stated(s))
            for number, s in enumerate(timeline.segments)
            if s.described
        ],
        postings={term: np.array([*at.items()], POSTING).tobytes() for term, at in best.items()},
        space=timeline.origin.space,
        width=width,
        sketch=brief,
    )


def _stated(segment: Segment) -> list[Parts]:
    return [claim[:3] for claim in sorted(segment.triplets, key=lambda claim: -claim.confidence)]


def _graded_terms(timeline: Timeline) -> Iterator[tuple[int, Term, int]]:
    @cache
    def stems_of(role: str, name: str) -> set[str]:
        phrases = timeline.phrases.get(role, {}).get(name, [])
        return {part for phrase in (name, *phrases) for part in stems(phrase)}

    segments = timeline.segments
    phases, spans = (_spans_at(segments, s) for s in (timeline.phases, timeline.instruments))
    sees_instruments = timeline.origin.kind == "captioner"
    for number, segment in enumerate(segments):
        if not segment.described:
            continue
        whole = grade(Tier.STATED, segment.confidence)
        yield number, Term("segment"), whole
        tools = sorted(segment.instruments, key=lambda tool: tool.confidence)
        in_view = spans[number] | {tool.name: tool.confidence for tool in tools}
        for parts, (tier, chance) in _chances(segment, in_view).items():
            yield number, Term("triplet", *parts), grade(tier, chance)
        for name in in_view.keys() - _acting(segment):
            yield number, Term("idle", name, IDLE), grade(Tier.STATED, in_view[name])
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


def _chances(segment: Segment, in_view: dict[str, float]) -> dict[Parts, tuple[Tier, float]]:
    """Of each claim, and of each shorter one that follows from it.

    A claim's own chance stands. Where there is none, it is the chance that any of the fuller
    claims holds or, if that is higher, that the instrument is in view.
    """
    claimed = {_parts(claim): claim.confidence for claim in segment.alternatives}
    stated = set()
    for claim in sorted(segment.triplets, key=lambda claim: claim.confidence):
        claimed[parts := _parts(claim)] = claim.confidence
        stated.update([parts[:1], parts[:2], parts])
    chances = dict(claimed)
    for length in (3, 2):
        for parts, chance in list(chances.items()):
            if len(parts) == length and (shorter := parts[:-1]) not in claimed:
                chances[shorter] = 1 - (1 - chances.get(shorter, 0)) * (1 - chance)
    seen = {(name,): chance for name, chance in in_view.items() if (name,) not in claimed}
    chances |= {parts: max(chance, chances.get(parts, 0)) for parts, chance in seen.items()}
    tiers = dict.fromkeys(seen, Tier.RELATED) | dict.fromkeys(stated, Tier.STATED)
    return {parts: (tiers.get(parts, Tier.POSSIBLE), chance) for parts, chance in chances.items()}


def _parts(claim: Claim) -> Parts:
    if claim.target != UNSPECIFIED:
        return claim[:3]
    return claim[:1] if claim.action == UNSPECIFIED else claim[:2]


def _acting(segment: Segment) -> set[str]:
    """The instruments that are not known to be idle."""
    resting = {tool.name for tool in segment.instruments if not tool.active}
    named = {tool.name for tool in segment.instruments} | {c.instrument for c in segment.triplets}
    return (named - resting) | {
        claim.instrument for claim in segment.triplets if len(_parts(claim)) > 1
    }


def _spans_at(segments: Sequence[Segment], spans: Sequence[Span]) -> list[dict[str, float]]:
    """For each segment, the confidence of the spans that cover its key frame."""
    moments = np.array([s.start if s.key_frame is None else s.key_frame for s in segments])
    covering: list[dict[str, float]] = [{} for _ in segments]
    for span in spans:
        for number in range(*moments.searchsorted([span.start, span.end])):
            covering[number][span.name] = span.confidence
    return covering


def _sketched(folder: Path, described: Sequence[bool]) -> tuple[int, bytes]:
    """The width and the sketch of a recording's vectors, if it has sound ones."""
    if not (any(described) and (path := folder / VECTORS_FILE).is_file()):
        return 0, b""
    remedy = "Describe the recording again, with --force."
    try:
        verify(folder, remedy, only=[VECTORS_FILE])
        with suppress(SafetensorError, ValueError):
            [rows] = load(read_bytes(path)).values()
            count, width = rows.shape
            if rows.dtype == np.float32 and count == len(described) and width:
                brief = sketch(rows, described)
                return width * bool(brief), brief
        raise SurgscribeError(f"{path} does not fit its timeline. {remedy}")
    except SurgscribeError as fault:
        logger.warning("Left out of searches by likeness: %s", fault)
        return 0, b""
