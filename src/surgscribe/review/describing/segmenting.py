"""Smooth what was said of each frame into segments and spans."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.predictor import LONGEST_GAP
from surgscribe.core.scene import Claim, Triplet
from surgscribe.core.streams import runs
from surgscribe.core.timeline import Segment, Span, Status
from surgscribe.core.vocabulary import capitalised
from surgscribe.encoders.cache import Vectors
from surgscribe.review.describing.describer import NOTHING
from surgscribe.review.wording import label

_BRIDGED = 2.5
"""Seconds between two frames that the first may still stand for."""
_CAPTION_CHANGE = 0.75
"""What a change costs, in seconds of disagreeing with the frames. A blip pays it twice."""
LEAST_CHANCE = 0.03
_ALTERNATIVES = 6


@dataclass(slots=True)
class Moment:
    """The little of a frame that segmenting needs."""

    number: int
    time: float
    status: Status
    phases: Vectors = field(default_factory=lambda: NOTHING)
    caption: str = ""
    stated: tuple[tuple[Triplet, float], ...] = ()
    possible: tuple[tuple[Triplet, float], ...] = ()
    in_view: tuple[tuple[str, float], ...] = ()
    end: float = 0.0
    phase: str | None = None
    phase_chance: float = 0.0


def set_ends(moments: Sequence[Moment], step: float, duration: float) -> None:
    """A frame lasts until the next, or for one step where a gap follows."""
    for moment, following in zip(moments, [*moments[1:], None], strict=True):
        if following and following.time - moment.time <= max(_BRIDGED, 1.5 * step):
            moment.end = following.time
        else:
            moment.end = min(moment.time + step, duration)


def set_phases(moments: Sequence[Moment], names: Sequence[str], step: float, change: float) -> None:
    """A `change` costs as much as that many seconds of a phase with 1/e of the best chance."""
    described = (moment for moment in moments if moment.status == "described" and names)
    for run in map(list, runs(described, LONGEST_GAP)):
        costs = (-step * np.log(moment.phases.clip(min=1e-3)) for moment in run)
        for moment, best in zip(run, cheapest_path(costs, change), strict=True):
            moment.phase, moment.phase_chance = names[best], float(moment.phases[best])


def cheapest_path(costs: Iterable[NDArray[Any]], change: float) -> list[int]:
    """Viterbi's algorithm, where each change of state costs the same."""
    total: NDArray[np.float64] = np.zeros(1)
    steps = []
    for row in costs:
        best = int(total.argmin())
        stays = total <= total[best] + change
        total = np.where(stays, total, total[best] + change) + row
        steps.append((best, np.packbits(stays)))
    path = [int(total.argmin())]
    for best, packed in reversed(steps[1:]):
        path.append(path[-1] if np.unpackbits(packed)[path[-1]] else best)
    return path[::-1] if steps else []


def segments_of(moments: Sequence[Moment], step: float) -> Iterator[tuple[Segment, Moment | None]]:
    """Each segment with its key frame, whose boxes and evidence are still to be added."""
    for stretch in _stretches(moments, lambda moment: (moment.status, moment.phase)):
        if stretch[0].status != "described":
            start, end = stretch[0].time, stretch[-1].end
            yield Segment(start=_round(start), end=_round(end), status=stretch[0].status), None
        else:
            yield from (_segment(*piece) for piece in _pieces(stretch, step))


def phase_spans(moments: Sequence[Moment]) -> tuple[Span, ...]:
    return tuple(
        _span(stretch[0].phase, stretch, (moment.phase_chance for moment in stretch))
        for stretch in _stretches(moments, lambda moment: moment.phase)
        if stretch[0].phase
    )


def instrument_spans(moments: Sequence[Moment], segments: Iterable[Segment]) -> tuple[Span, ...]:
    """An instrument is also in view throughout a segment in which it acts, so totals agree."""
    seen: dict[str, dict[int, float]] = defaultdict(dict)
    times = [_round(moment.time) for moment in moments]
    for segment in segments:
        inside = moments[bisect_left(times, segment.start) : bisect_left(times, segment.end)]
        for fact in segment.triplets:
            seen[fact.instrument] |= {moment.number: fact.confidence for moment in inside}
    for moment in moments:
        for name, confidence in moment.in_view:
            seen[name][moment.number] = confidence
    spans = (
        _span(name, stretch, (sure[moment.number] for moment in stretch))
        for name, sure in seen.items()
        for stretch in _stretches([m for m in moments if m.number in sure], lambda _: None)
    )
    return tuple(sorted(spans, key=lambda span: (span.start, span.name)))


def _stretches(
    moments: Sequence[Moment], kind: Callable[[Moment], Hashable]
) -> Iterator[list[Moment]]:
    """Frames of one kind that follow each other without a gap."""
    stretch: list[Moment] = []
    for moment in moments:
        if stretch and (moment.time != stretch[-1].end or kind(moment) != kind(stretch[-1])):
            yield stretch
            stretch = []
        stretch.append(moment)
    if stretch:
        yield stretch


def _meaning(moment: Moment) -> Hashable:
    """Captions that state the same triplets count as one."""
    return frozenset(fact for fact, _ in moment.stated) or moment.caption


def _pieces(stretch: list[Moment], step: float) -> Iterator[tuple[list[Moment], list[Moment]]]:
    """The frames of each segment, and those of them that say what it will."""
    states: dict[Hashable, int] = {}
    own = [states.setdefault(_meaning(moment), len(states)) for moment in stretch]
    numbers = np.arange(len(states))
    path = cheapest_path((step * (numbers != state) for state in own), _CAPTION_CHANGE)
    for state, group in groupby(range(len(stretch)), path.__getitem__):
        places = list(group)
        yield [stretch[at] for at in places], [stretch[at] for at in places if own[at] == state]


def _segment(frames: list[Moment], agreeing: list[Moment]) -> tuple[Segment, Moment]:
    stated = _means((moment.stated for moment in frames), len(frames))
    possible = _means((moment.possible or moment.stated for moment in frames), len(frames))
    said = [fact for fact, _ in agreeing[0].stated]
    others = [fact for fact, p in possible.items() if fact not in said and p >= LEAST_CHANCE]
    middle = (frames[0].time + frames[-1].time) / 2

    def clarity(moment: Moment) -> tuple[float, float]:
        sure = sum(confidence for _, confidence in moment.stated) or moment.phase_chance
        return round(sure, 1), -abs(moment.time - middle)

    key = max(agreeing, key=clarity)
    confidences = [stated[fact] for fact in said]
    if not key.caption:
        confidences = [moment.phase_chance for moment in frames]
    segment = Segment(
        start=_round(frames[0].time),
        end=_round(frames[-1].end),
        caption=key.caption or phase_caption(key.phase),
        confidence=_round(fmean(confidences)) if confidences else None,
        key_frame=_round(key.time),
        phase=key.phase,
        triplets=tuple(_fact(fact, stated[fact]) for fact in said),
        alternatives=tuple(_fact(fact, possible[fact]) for fact in others[:_ALTERNATIVES]),
    )
    return segment, key


def phase_caption(phase: str | None) -> str:
    return capitalised(label(phase)) if phase else ""


def _means(rows: Iterable[Iterable[tuple[Triplet, float]]], count: int) -> dict[Triplet, float]:
    """The highest first."""
    means: dict[Triplet, float] = defaultdict(float)
    for row in rows:
        for fact, value in row:
            means[fact] += value / count
    return dict(sorted(means.items(), key=lambda pair: -pair[1]))


def _fact(triplet: Triplet, confidence: float) -> Claim:
    return Claim(**triplet._asdict(), confidence=_round(confidence))


def _span(name: str, stretch: list[Moment], confidences: Iterable[float]) -> Span:
    start, end = _round(stretch[0].time), _round(stretch[-1].end)
    return Span(name=name, start=start, end=end, confidence=_round(fmean(confidences)))


def _round(value: float) -> float:
    return round(float(value), 3)
