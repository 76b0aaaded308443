"""A recording in a few sentences, however long it is."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isclose
from typing import NamedTuple, TypeVar

from surgscribe.core.names import label
from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.timeline import Segment, Timeline
from surgscribe.core.vocabulary import capitalised, counted
from surgscribe.review.wording import doubt, length, names_phase

_Key = TypeVar("_Key", bound=Hashable)

_WORTH_A_MENTION = 0.1
"""The share of a chapter that a fact needs."""
_BLIP = 3.0
"""Seconds that a fact needs too, unless they are a third of its chapter."""
_ALL_BUT_BLIPS = 0.9
_MOSTLY_SEEN = 0.75
_BRIEF = 0.02
"""The share of the recording below which a chapter must hold something of its own."""


class Sentence(NamedTuple):
    """What happens from `start` to `end`, in seconds, and the phase that takes most of it."""

    start: float
    end: float
    text: str
    phase: str | None = None


def summarise(timeline: Timeline, most: int = 10) -> list[Sentence]:
    """At most `most` sentences in order of time, and one more if something is not described.

    Each covers a chapter: a phase or, where there are no phases, a stretch of similar work.
    """
    if most < 1:
        raise ValueError("A summary needs at least one sentence.")
    described = [s for s in timeline.segments if s.described and s.end > s.start]
    topics = _phase if any(segment.phase for segment in described) else _work
    everywhere = _seconds(described, _facts)
    sentences = [
        _tell(timeline, chapter, everywhere) for chapter in _chapters(described, topics, most)
    ]
    if missed := [segment for segment in timeline.segments if not segment.described]:
        sentences.append(_tell_missed(missed))
    return sorted(sentences, key=lambda sentence: sentence.start)


def _phase(segment: Segment) -> list[Hashable]:
    return [segment.phase]


def _facts(segment: Segment) -> list[Triplet]:
    """Its statements, and all that follows from them."""
    return sorted({level for claim in segment.triplets for level in claim.triplet.levels()})


def _work(segment: Segment) -> list[Hashable]:
    return [*_facts(segment)] or [None]


def _seconds(
    segments: Iterable[Segment], keys: Callable[[Segment], Iterable[_Key]]
) -> dict[_Key, float]:
    seconds: dict[_Key, float] = {}
    for segment in segments:
        for key in keys(segment):
            seconds[key] = seconds.get(key, 0) + segment.end - segment.start
    return seconds


@dataclass
class _Chapter:
    segments: list[Segment]
    seconds: float
    topics: Counter[Hashable]
    """Milliseconds of each."""

    def absorb(self, later: "_Chapter") -> None:
        self.segments += later.segments
        self.seconds += later.seconds
        self.topics += later.topics

    def main_topics(self) -> set[Hashable]:
        longest = max(self.topics.values(), default=0)
        return {topic for topic, time in self.topics.items() if 2 * time > longest}

    def echoes(self, everywhere: Counter[Hashable]) -> bool:
        """Whether what it is about happens mostly in other chapters."""
        return all(2 * self.topics[topic] < everywhere[topic] for topic in self.main_topics())

    def loss(self, other: "_Chapter") -> float:
        """Ward's cost of joining: low where either is short, or both are alike."""
        distance = sum(
            (self.topics[topic] / self.seconds - other.topics[topic] / other.seconds) ** 2
            for topic in self.topics | other.topics
        )
        return distance * self.seconds * other.seconds / (self.seconds + other.seconds)


def _chapters(
    segments: Sequence[Segment], topics: Callable[[Segment], list[Hashable]], most: int
) -> list[list[Segment]]:
    """Join similar neighbours until few are left, and none is a blip or repeats the one before."""
    chapters = []
    for segment in segments:
        seconds = segment.end - segment.start
        times = Counter(dict.fromkeys(topics(segment), round(1000 * seconds)))
        chapters.append(_Chapter([segment], seconds, times))
    losses = [first.loss(second) for first, second in pairwise(chapters)]

    def join(place: int) -> None:
        chapters[place].absorb(chapters.pop(place + 1))
        del losses[place]
        for near in range(max(place - 1, 0), min(place + 1, len(losses))):
            losses[near] = chapters[near].loss(chapters[near + 1])

    while len(chapters) > most:
        join(losses.index(min(losses)))

    brief = _BRIEF * sum(chapter.seconds for chapter in chapters)
    everywhere = sum((chapter.topics for chapter in chapters), Counter[Hashable]())
    while blips := [
        i for i, c in enumerate(chapters) if c.seconds < brief and c.echoes(everywhere)
    ]:
        beside = (near for blip in blips for near in (blip - 1, blip) if 0 <= near < len(losses))
        join(min(beside, key=losses.__getitem__))
    for place in reversed(range(len(losses))):
        if chapters[place].main_topics() == chapters[place + 1].main_topics():
            join(place)
    return [chapter.segments for chapter in chapters]


def _tell(timeline: Timeline, chapter: list[Segment], everywhere: dict[Triplet, float]) -> Sentence:
    phases = _seconds(chapter, lambda segment: [segment.phase])
    total = sum(phases.values())
    phase = max(phases, key=phases.__getitem__)
    start, end = chapter[0].start, chapter[-1].end
    opening = length(total)
    if phase:
        share = phases[phase] / total
        unsure = _doubt_over(
            (min(span.end, end) - max(span.start, start), span.confidence)
            for span in timeline.phases
            if span.name == phase and span.start < end and span.end > start
        )
        name = f"{label(phase)} ({unsure})" if unsure else label(phase)
        opening = f"{name}, {length(phases[phase])}"
        if share < _ALL_BUT_BLIPS:
            opening = f"{'mostly' if share > 0.5 else 'partly'} {opening} of {length(total)}"
    if total < _MOSTLY_SEEN * (end - start):
        opening += f" described over {length(end - start)}"
    elif not phase:
        opening = f"over {opening}"

    facts = _telling(_seconds(chapter, _facts), total, everywhere)
    lull = _lull(chapter, total) if timeline.origin.kind == "captioner" else ""
    work = "; ".join(filter(None, [lull, _clauses(timeline, chapter, facts)]))
    text = f"{opening}: {work}." if work else f"{opening}."
    return Sentence(start, end, capitalised(text), phase)


def _doubt_over(stretches: Iterable[tuple[float, float]]) -> str:
    """From each stretch's seconds and confidence."""
    pairs = list(stretches)
    total = sum(seconds for seconds, _ in pairs)
    return doubt(sum(seconds * sure for seconds, sure in pairs) / total) if total else ""


def _lull(chapter: list[Segment], total: float) -> str:
    """Where most of a chapter has no statement, what its captions say instead."""
    quiet = (s for s in chapter if not (s.triplets or any(seen.active for seen in s.instruments)))
    captions = _seconds(quiet, lambda s: [] if names_phase(s) else [s.caption.rstrip(".")])
    if 2 * sum(captions.values()) <= total:
        return ""
    caption, seconds = max(captions.items(), key=lambda pair: pair[1])
    words = caption[:1].lower() + caption[1:]
    if not words or isclose(seconds, total):
        return words
    return f"{words} for most of it" if 2 * seconds > total else f"{words} for {length(seconds)}"


def _telling(
    facts: dict[Triplet, float], total: float, everywhere: dict[Triplet, float]
) -> list[Triplet]:
    """Up to two of a chapter's facts, in the order they begin. Work goes before being in view."""
    least = max(_WORTH_A_MENTION * total, min(_BLIP, total / 3))
    common = [fact for fact in facts if facts[fact] >= least]
    # A grasper retracts for most of an operation: prefer what sets this chapter apart.
    common.sort(
        key=lambda fact: (fact.action == UNSPECIFIED, -(facts[fact] ** 2) / everywhere[fact])
    )

    def sharpened(fact: Triplet) -> Triplet:
        """With the target that it has for at least half of its time."""
        targeted = (other for other in common if other != fact and fact in other.levels())
        return next((other for other in targeted if 2 * facts[other] >= facts[fact]), fact)

    work = [sharpened(f) for f in common if f.action != UNSPECIFIED == f.target]
    chosen = work[:1] + sorted(work[1:], key=lambda fact: fact.action == work[0].action)[:1]
    named = {fact.instrument for fact in chosen}
    chosen += [f for f in common if f.action == UNSPECIFIED and f.instrument not in named]
    return [fact for fact in facts if fact in chosen[:2]]


def _clauses(timeline: Timeline, chapter: list[Segment], facts: list[Triplet]) -> str:
    def phrase(name: str, *roles: str) -> str | None:
        known = (timeline.phrases.get(role, {}).get(name) for role in roles)
        return next((phrases[0] for phrases in known if phrases), None)

    clauses, in_view = [], []
    subject = None
    for fact in facts:
        noun = phrase(fact.instrument, "instruments") or label(fact.instrument)
        during = [segment for segment in chapter if _claims(segment, fact)]
        count, present = (_usual_count(during, one) for one in (fact, fact.levels()[0]))
        if count > 1 or present > 1:
            noun = counted(noun, count) if count > 1 else f"one of {counted(noun, present)}"
        copula, extent = "are" if count > 1 else "is", _extent(during, fact, count)
        if fact.action == UNSPECIFIED:
            in_view.append((noun, copula, extent))
            continue
        verb = phrase(fact.action, "actions")
        words = [verb or label(fact.action)]
        if noun != subject:
            subject = noun
            words[:0] = [noun, copula if verb else ""]
        if fact.target != UNSPECIFIED:
            words.append(phrase(fact.target, "targets", "instruments") or label(fact.target))
        clauses.append(" ".join(filter(None, [*words, extent])))
    if len(in_view) > 1:
        return f"{' and '.join(f'{noun} {extent}' for noun, _, extent in in_view)} are in view"
    seen = (f"{noun} {copula} in view {extent}" for noun, copula, extent in in_view)
    return " and ".join([*clauses, *seen])


def _claims(segment: Segment, fact: Triplet) -> list[float]:
    """The chance of each statement from which it follows, the surest first."""
    return sorted(c.confidence for c in segment.triplets if fact in c.triplet.levels())[::-1]


def _usual_count(segments: list[Segment], fact: Triplet) -> int:
    """Of how many instruments at once it is stated for most of the time."""
    seconds = _seconds(segments, lambda segment: range(1, len(_claims(segment, fact)) + 1))
    return max(count for count, time in seconds.items() if 2 * time > seconds[1])


def _extent(segments: list[Segment], fact: Triplet, count: int) -> str:
    """For how long it is stated of so many, and how surely: "(2 min, unsure)"."""
    stretches = [
        (segment.end - segment.start, chances[count - 1])
        for segment in segments
        if len(chances := _claims(segment, fact)) >= count
    ]
    notes = length(sum(seconds for seconds, _ in stretches)), _doubt_over(stretches)
    return f"({', '.join(filter(None, notes))})"


def _tell_missed(missed: list[Segment]) -> Sentence:
    longest = max(missed, key=lambda segment: segment.end - segment.start)
    total = length(sum(segment.end - segment.start for segment in missed))
    text = f"Not described for {length(longest.end - longest.start)}"
    if len(missed) > 1:
        text += f": the longest of {len(missed):,} such stretches ({total} in all)"
    return Sentence(longest.start, longest.end, f"{text}.")
