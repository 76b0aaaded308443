"""Read a query's words as conditions on a segment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.vocabulary import ROLES
from surgscribe.review.library.lexicon import PHASES, Lexicon, Names
from surgscribe.review.library.terms import IDLE, Kind, Term
from surgscribe.review.library.words import FUNCTION_WORDS, NEGATIONS, stem, words

MAX_CHARACTERS = 1000
MAX_WORDS = 40
_LONGEST_PHRASE = 10
_MOST_READINGS = 8
_CLAUSE_BREAKS = frozenset({"and", "while", "whereas"})
_PHASE_CUES = frozenset({"during", "phase"})


@dataclass(frozen=True)
class Condition:
    """Something that one term of a segment must meet."""

    kind: Kind
    parts: Mapping[str, Names] = field(default_factory=dict)
    """For a triplet, the classes allowed in each role. Otherwise, one set of names."""
    denied: bool = False

    def accepts(self, term: Term) -> bool:
        if self.kind != "triplet":
            return term.kind == self.kind and all(term.name in n for n in self.parts.values())
        if term.kind == "idle":
            # "Idle grasper" is about the grasper, and "idle" alone about the whole scene.
            if "actions" not in self.parts or bool(term.name) != ("instruments" in self.parts):
                return False
        elif term.kind != "triplet" or self._has_more_than_asked(term):
            return False
        return all(term[1 + ROLES.index(role)] in names for role, names in self.parts.items())

    def _has_more_than_asked(self, term: Term) -> bool:
        """The shorter term has a chance of its own, which covers this one."""
        last = max(map(ROLES.index, self.parts))
        return any(term[2 + last :])

    def __str__(self) -> str:
        roles = [role for role in (*ROLES, PHASES, "caption words") if role in self.parts]
        text = " + ".join(f"{role[:-1]} {'|'.join(sorted(self.parts[role]))}" for role in roles)
        return f"not {text}" if self.denied else text


class Reading(NamedTuple):
    """One way to take a query: a segment must meet all its conditions."""

    conditions: tuple[Condition, ...]
    loose: bool = False
    """A less likely meaning, whose hits count as related."""

    def __str__(self) -> str:
        return ", and ".join(map(str, self.conditions))

    @property
    def triplets(self) -> list[Condition]:
        return [c for c in self.conditions if c.kind == "triplet" and not c.denied]

    def shortened(self) -> "Reading | None":
        """Without the last part of its one triplet, as models know targets least, then actions."""
        if self.loose or len(self.triplets) != 1:
            return None
        [old] = self.triplets
        *kept, _ = (role for role in ROLES if role in old.parts)
        if not kept or IDLE in old.parts.get("actions", ()):
            return None
        new = replace(old, parts={role: old.parts[role] for role in kept})
        return Reading(tuple(new if c is old else c for c in self.conditions))


class Query(NamedTuple):
    readings: tuple[Reading, ...]
    """A segment may meet any of them."""
    unknown: tuple[str, ...]
    corrected: dict[str, str]


class _Word(NamedTuple):
    text: str
    before: frozenset[str]
    after: frozenset[str]
    """The function words on each side."""


class _Mention(NamedTuple):
    options: tuple[Condition, ...]
    """More than one where the words may have several roles, as "clip" has."""
    words: Sequence[_Word]


def read_query(text: str, options: Mapping[str, str], lexicon: Lexicon) -> Query:
    """`options` gives a class for some of the roles and for `phases`."""
    if len(text) > MAX_CHARACTERS or len(typed := _content(text)) > MAX_WORDS:
        raise SurgscribeError(
            f"The query is past the limit of {MAX_WORDS} words and {MAX_CHARACTERS} characters. "
            "Shorten it."
        )
    chosen = {role: lexicon.resolve(role, name) for role, name in options.items()}
    said = _respelled(typed, lexicon)
    corrected = {old.text: new.text for old, new in zip(typed, said, strict=True) if old != new}
    mentions = list(_mentions(said, lexicon))
    unknown = [mention.words[0].text for mention in mentions if not mention.options]
    mentions = [mention for mention in mentions if mention.options]

    readings = [Reading(conditions) for conditions in _clauses(mentions)]
    if text.strip() and not mentions:
        return Query((), tuple(unknown or [text.strip()]), corrected)
    if mentions and not chosen.keys() & set(ROLES):
        readings = _with_other_meanings(readings, mentions, lexicon)
    readings = [_narrowed(reading, chosen) for reading in readings]
    return Query(tuple(readings), tuple(dict.fromkeys(unknown)), corrected)


def _content(text: str) -> list[_Word]:
    every = words(text)
    places = [at for at, word in enumerate(every) if word not in FUNCTION_WORDS]
    places = places or list(range(len(every)))
    bounds = zip([-1, *places], places, [*places[1:], len(every)], strict=False)
    return [
        _Word(every[at], frozenset(every[last + 1 : at]), frozenset(every[at + 1 : following]))
        for last, at, following in bounds
    ]


def _respelled(typed: Sequence[_Word], lexicon: Lexicon) -> list[_Word]:
    def is_half(at: int) -> bool:
        pairs = (typed[max(at - 1, 0) : at + 1], typed[at : at + 2])
        return any(lexicon.knows("".join(_texts(pair))) for pair in pairs)

    return [
        word if is_half(at) else word._replace(text=lexicon.respell(word.text))
        for at, word in enumerate(typed)
    ]


def _mentions(said: Sequence[_Word], lexicon: Lexicon) -> Iterator[_Mention]:
    """The longest known phrase at each place. A word that is not understood has no options."""
    at, denied = 0, False
    while at < len(said):
        denied = denied and not said[at].before & (_CLAUSE_BREAKS | _PHASE_CUES)
        for stop in range(min(at + _LONGEST_PHRASE, len(said)), at, -1):
            if options := _meanings(run := said[at:stop], lexicon):
                break
        if not options and said[at].text in NEGATIONS and stop < len(said):
            denied = True
        else:
            yield _Mention(tuple(replace(option, denied=denied) for option in options), run)
        at = stop


def _meanings(run: Sequence[_Word], lexicon: Lexicon) -> list[Condition]:
    texts = _texts(run)
    if len(run) == 1 and texts[0] in NEGATIONS:
        return []
    parts = lexicon.parts_of_triplets(texts)
    if phases := lexicon.phases_holding(texts):
        is_name = bool(lexicon.named(PHASES, texts))
        cued = "during" in run[0].before or "phase" in run[0].before | run[-1].after
        cued |= is_name and "in" in run[0].before
        broken = not is_name and any(word.before & {"in", "during"} for word in run[1:])
        # Words that triplets explain stay with them: "hook dissecting gallbladder" is no phase.
        if not broken and (cued or not (parts or all(map(lexicon.in_triplets, texts)))):
            return [Condition("phase", {PHASES: phases})]
    if not parts and len(run) == 1 and stem(texts[0]) in lexicon.caption_stems:
        return [_in_caption(texts[0])]
    return [Condition("triplet", {role: names}) for role, names in parts.items()]


def _clauses(mentions: Sequence[_Mention]) -> list[tuple[Condition, ...]]:
    """Gather the mentions into as few triplets as their roles allow."""
    ways: list[tuple[Condition, ...]] = [()]
    previous: tuple[Condition, ...] = ()
    for mention in mentions:
        joiners = mention.words[0].before
        ways = [
            _extended(way, option, joiners, previous) for way in ways for option in mention.options
        ]
        fewest = min(map(len, ways))
        ways = [way for way in ways if len(way) == fewest][:_MOST_READINGS]
        previous = mention.options
    return ways


def _extended(
    way: tuple[Condition, ...], new: Condition, joiners: Names, previous: Sequence[Condition]
) -> tuple[Condition, ...]:
    alike = [at for at, old in enumerate(way) if (old.kind, old.denied) == (new.kind, new.denied)]
    if not alike:
        return (*way, new)
    at, [(role, names)] = alike[-1], new.parts.items()
    old = way[at]
    if "or" in joiners and role in old.parts and any(role in last.parts for last in previous):
        names |= old.parts[role]
    elif role in old.parts or joiners & _CLAUSE_BREAKS:
        return (*way, new)
    return (*way[:at], replace(old, parts={**old.parts, role: names}), *way[at + 1 :])


def _with_other_meanings(
    readings: list[Reading], mentions: Sequence[_Mention], lexicon: Lexicon
) -> list[Reading]:
    """Add the phase and the caption words that a whole query may also mean."""
    first = readings[0].conditions
    if any(condition.denied for condition in first):
        return readings
    texts = [word.text for mention in mentions for word in mention.words]
    if [c.kind for c in first] != ["phase"] and (phases := lexicon.phases_holding(texts)):
        is_name = bool(lexicon.named(PHASES, texts))
        phase = Reading((Condition("phase", {PHASES: phases}),), loose=not is_name)
        if is_name and len(mentions) > 1:
            return [phase, *(reading._replace(loose=True) for reading in readings)]
        readings = [*readings, phase]
    is_class = len(mentions) == 1 and first[0].kind != "word" and texts != [IDLE]
    if is_class and lexicon.caption_stems.issuperset(map(stem, texts)):
        readings = [*readings, Reading(tuple(map(_in_caption, texts)), loose=True)]
    return readings


def _narrowed(reading: Reading, chosen: Mapping[str, Names]) -> Reading:
    """The options describe the query's first triplet that they do not contradict."""
    conditions = list(reading.conditions)
    if parts := {role: names for role, names in chosen.items() if role != PHASES}:
        for at, old in enumerate(conditions):
            shared = {role: names & old.parts.get(role, names) for role, names in parts.items()}
            if old.kind == "triplet" and not old.denied and all(shared.values()):
                conditions[at] = replace(old, parts={**old.parts, **shared})
                break
        else:
            conditions.append(Condition("triplet", parts))
    if PHASES in chosen:
        conditions.append(Condition("phase", {PHASES: chosen[PHASES]}))
    return reading._replace(conditions=tuple(conditions))


def _in_caption(word: str) -> Condition:
    return Condition("word", {"caption words": frozenset([stem(word)])})


def _texts(run: Sequence[_Word]) -> list[str]:
    return [word.text for word in run]
