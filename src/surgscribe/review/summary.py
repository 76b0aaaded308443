"""A recording in a few sentences, however long it is."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.timeline import Segment, Timeline
from surgscribe.core.vocabulary import capitalised
from surgscribe.review.wording import label, length

_Key = TypeVar("_Key", bound=Hashable)

_WORTH_A_MENTION = 0.1
"""The share of a chapter that a second fact needs."""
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
    return sorted({fact.triplet for fact in segment.triplets})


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
    share = phases[phase] / total
    if not phase:
        opening = length(total)
    elif share >= _ALL_BUT_BLIPS:
        opening = f"{label(phase)}, {length(phases[phase])}"
    else:
        lead = "mostly" if share > 0.5 else "partly"
        opening = f"{lead} {label(phase)}, {length(phases[phase])} of {length(total)}"
    start, end = chapter[0].start, chapter[-1].end
    if total < _MOSTLY_SEEN * (end - start):
        opening += f" described over {length(end - start)}"
    elif not phase:
        opening = f"over {opening}"

    work = _clauses(timeline, _telling(_seconds(chapter, _facts), total, everywhere))
    if timeline.origin.kind == "captioner" and all(segment.idle for segment in chapter):
        work = "no instrument is active"
    text = f"{opening}: {work}." if work else f"{opening}."
    return Sentence(start, end, capitalised(text), phase)


def _telling(
    facts: dict[Triplet, float], total: float, everywhere: dict[Triplet, float]
) -> dict[Triplet, float]:
    """Up to two of a chapter's facts, in the order they begin."""
    common = [fact for fact in facts if facts[fact] >= _WORTH_A_MENTION * total]
    # A grasper retracts for most of an operation: prefer what sets this chapter apart.
    common.sort(key=lambda fact: -(facts[fact] ** 2) / everywhere[fact])
    first = common[:1] or sorted(facts, key=lambda fact: -facts[fact])[:1]
    second = sorted(common[1:], key=lambda fact: fact.action == first[0].action)[:1]
    return {fact: seconds for fact, seconds in facts.items() if fact in first + second}


def _clauses(timeline: Timeline, facts: dict[Triplet, float]) -> str:
    def phrase(name: str, *roles: str) -> str | None:
        known = (timeline.phrases.get(role, {}).get(name) for role in roles)
        return next((phrases[0] for phrases in known if phrases), None)

    clauses = []
    subject = None
    for fact, seconds in facts.items():
        verb = phrase(fact.action, "actions")
        words = [verb or label(fact.action)]
        if fact.instrument != subject:
            subject = fact.instrument
            words[:0] = [phrase(subject, "instruments") or label(subject), "is" if verb else ""]
        if fact.target != UNSPECIFIED:
            words.append(phrase(fact.target, "targets", "instruments") or label(fact.target))
        clauses.append(f"{' '.join(filter(None, words))} ({length(seconds)})")
    return " and ".join(clauses)


def _tell_missed(missed: list[Segment]) -> Sentence:
    longest = max(missed, key=lambda segment: segment.end - segment.start)
    total = length(sum(segment.end - segment.start for segment in missed))
    text = f"Not described for {length(longest.end - longest.start)}"
    if len(missed) > 1:
        text += f": the longest of {len(missed):,} such stretches ({total} in all)"
    return Sentence(longest.start, longest.end, f"{text}.")
