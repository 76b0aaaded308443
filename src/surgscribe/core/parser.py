"""Read instrument-action-target triplets out of captions.

Phrases are looked up in the vocabulary and tagged with one letter each. The grammar is then a
regular expression over those letters.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product
from typing import NamedTuple

from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.vocabulary import (
    NOTHING_ACTIVE,
    NOTHING_IN_VIEW,
    NOTHING_SURE,
    ROLES,
    Role,
    Vocabulary,
)

Span = tuple[int, int]

_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+(?:['\u2019]t)?|[,;.&]")
_FILLERS = frozenset(
    ["a", "an", "the", "two", "both", "another", "also", "is", "are", "was", "were", "being"]
)
_FUNCTION_PHRASES = {
    "&": ["and", ",", "&"],
    ".": [".", ";", "while", "whereas"],
    "w": ["with", "using"],
    "u": ["under the control of", "controlled by"],
    "b": ["by"],
    "z": ["idle", "inactive", "in view"],
    "n": [NOTHING_ACTIVE, NOTHING_IN_VIEW, NOTHING_SURE],
    "#": ["one", "three", "four", "five", "six", "more"],
    "!": [
        *("not", "no", "never", "neither", "nor", "without", "cannot", "n't"),
        *(f"{verb}n't" for verb in ("is", "are", "was", "were", "does", "do", "did", "ca", "wo")),
    ],
}
_UNKNOWN = "?"
_MOST_REPEATS = 4

# A phrase with several roles ("clip", "ultrasound probe") has the digit of their bit mask.
_I, _A, _T = "[1357]", "[2367]", "[4567]"
_STARTS_CLAUSE = f"(?:&*{_I}){{1,8}}(?:{_A}|z)|&*{_T}{_A}b"
_SUBJECTS = re.compile(f"{_I}(?:&*{_I})*")
_PREDICATE = re.compile(
    f"(?!{_STARTS_CLAUSE})&*(?:z|(?P<actions>{_A}(?:&+[2])*)"
    f"(?P<targets>{_T}(?:(?!{_STARTS_CLAUSE})&+{_T}(?!{_T}))*)?"
    f"(?P<means>w(?:{_T}|{_I}))?"
    f"(?:u(?P<agents>{_I}(?:(?!{_STARTS_CLAUSE})&*{_I})*))?)"
)
_PASSIVE = re.compile(
    f"(?P<targets>{_T})(?P<actions>{_A})b(?P<agents>{_I}(?:(?!{_STARTS_CLAUSE})&*{_I})*)"
)


class Statement(NamedTuple):
    """A triplet and the characters of the caption that state it."""

    triplet: Triplet
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class Parsed:
    statements: tuple[Statement, ...]
    mentions: tuple[str, ...]
    """Every instrument named, in any role, as often as it is named."""
    unread: tuple[str, ...]
    """The stretches of text that took no part in a statement."""
    corrected: tuple[tuple[str, str], ...]
    """Each typo, and the word it was read as."""

    @property
    def triplets(self) -> frozenset[Triplet]:
        return frozenset(statement.triplet for statement in self.statements)


class _Phrase(NamedTuple):
    tag: str
    span: Span
    names: dict[Role, list[str]]


class TripletParser:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._names: dict[tuple[str, ...], dict[Role, list[str]]] = defaultdict(dict)
        for role in ROLES:
            for name, phrases in getattr(vocabulary, role).items():
                for key in dict.fromkeys(map(_key, [name, *phrases])):
                    self._names[key].setdefault(role, []).append(name)
        self._tags = {
            _key(phrase): tag for tag, phrases in _FUNCTION_PHRASES.items() for phrase in phrases
        }
        for key, names in self._names.items():
            self._tags[key] = str(sum(1 << bit for bit, role in enumerate(ROLES) if role in names))
        self._longest = max(map(len, self._tags))
        self._known = {word for key in self._tags for word in key}
        # Corpora repeat their captions, and captions their words.
        self.parse = lru_cache(maxsize=1 << 16)(self._parse)
        self._respell = lru_cache(maxsize=1 << 16)(self._closest_word)

    def _parse(self, caption: str) -> Parsed:
        words = list(_words(caption))
        spelled = [(self._respell(word), span) for word, span in words]
        phrases = [phrase for phrase in self._phrases(spelled) if phrase.tag != "#"]
        grammatical = [phrase for at, phrase in enumerate(phrases) if _counts(phrases, at)]
        statements, read = self._read_clauses(grammatical)
        stretches = groupby(phrases, lambda phrase: phrase.span in read or phrase.tag in "&.n")
        unread = [list(group) for is_read, group in stretches if not is_read]
        return Parsed(
            statements=tuple(statements),
            mentions=tuple(p.names["instruments"][0] for p in phrases if "instruments" in p.names),
            unread=tuple(caption[group[0].span[0] : group[-1].span[1]] for group in unread),
            corrected=tuple(
                (caption[slice(*span)], fixed)
                for (word, span), (fixed, _) in zip(words, spelled, strict=True)
                if fixed != word
            ),
        )

    def _closest_word(self, word: str) -> str:
        if word in self._known or len(word) < 6:
            return word
        near = [known for known in self._known if _is_typo(word, known)]
        return near[0] if len(near) == 1 else word

    def _phrases(self, words: list[tuple[str, Span]]) -> Iterator[_Phrase]:
        """Tag the longest known phrase at each place."""
        start = 0
        while start < len(words):
            key = tuple(word for word, _ in words[start : start + self._longest])
            while len(key) > 1 and key not in self._tags:
                key = key[:-1]
            span = words[start][1][0], words[start + len(key) - 1][1][1]
            yield _Phrase(self._tags.get(key, _UNKNOWN), span, self._names.get(key, {}))
            start += len(key)

    def _read_clauses(self, phrases: list[_Phrase]) -> tuple[list[Statement], set[Span]]:
        tags = "".join(phrase.tag for phrase in phrases)

        def part(match: re.Match[str], group: str | int) -> list[_Phrase]:
            return _few_of_each(phrases[slice(*match.span(group))])

        statements: list[Statement] = []
        read: set[Span] = set()
        at = 0
        while at < len(tags):
            if match := _PASSIVE.match(tags, at):
                roles = (part(match, group) for group in ("agents", "actions", "targets"))
                statements += self._statements(*roles)
                read.update(phrase.span for phrase in phrases[at : match.end()])
                at = match.end()
            elif match := _SUBJECTS.match(tags, at):
                denied, subjects, at = tags[at - 1 : at] == "!", part(match, 0), match.end()
                if not denied and _PREDICATE.match(tags, at):
                    read.update(phrase.span for phrase in phrases[match.start() : at])
                while not denied and (match := _PREDICATE.match(tags, at)):
                    statements += self._statements(
                        subjects, part(match, "actions"), part(match, "targets")
                    )
                    agents = part(match, "agents")
                    statements += self._control(agents, subjects)
                    read.update(phrase.span for phrase in phrases[at : match.end()])
                    if self.vocabulary.controlling is None:
                        read.difference_update(agent.span for agent in agents)
                    at = match.end()
            else:
                at += 1
        return statements, read

    def _statements(
        self, subjects: list[_Phrase], verbs: list[_Phrase], objects: list[_Phrase]
    ) -> Iterator[Statement]:
        for subject, verb in product(subjects, verbs):
            targets = {target.names["targets"][0]: [target.span] for target in objects}
            for target, spans in (targets or {UNSPECIFIED: []}).items():
                action = self._action(verb.names["actions"], target)
                triplet = Triplet(subject.names["instruments"][0], action, target)
                yield Statement(triplet, (subject.span, verb.span, *spans))

    def _control(self, agents: list[_Phrase], subjects: list[_Phrase]) -> Iterator[Statement]:
        if (action := self.vocabulary.controlling) is not None:
            for agent, held in product(agents, subjects):
                triplet = Triplet(
                    agent.names["instruments"][0], action, held.names["instruments"][0]
                )
                yield Statement(triplet, (agent.span,))

    def _action(self, candidates: list[str], target: str) -> str:
        only_on = self.vocabulary.only_on
        specific = [action for action in candidates if target in only_on.get(action, ())]
        general = [action for action in candidates if action not in only_on]
        return (specific or general or candidates)[0]


def _words(text: str) -> Iterator[tuple[str, Span]]:
    """Yield each meaningful word in its singular form, with its place."""
    for match in _WORD.finditer(text):
        word = unicodedata.normalize("NFKC", match[0]).casefold().replace("\u2019", "'")
        if word not in _FILLERS:
            yield _singular(word), match.span()


@lru_cache(maxsize=1 << 12)
def _singular(word: str) -> str:
    stem = re.sub("(?<=..[^aeiou])ies$", "y", re.sub("(?:(?<=ss|sh|ch)|(?<=x))es$", "", word))
    return stem.removesuffix("s") if len(stem) > 3 else stem


def _key(phrase: str) -> tuple[str, ...]:
    return tuple(word for word, _ in _words(phrase))


def _few_of_each(phrases: list[_Phrase]) -> list[_Phrase]:
    """A model caught in a loop repeats a name, and each repeat would multiply the statements."""
    named = [phrase for phrase in phrases if phrase.names]
    if len(named) <= _MOST_REPEATS:
        return named
    seen: Counter[str] = Counter()
    kept = []
    for phrase in named:
        seen[key := str(phrase.names)] += 1
        if seen[key] <= _MOST_REPEATS:
            kept.append(phrase)
    return kept


def _counts(phrases: list[_Phrase], at: int) -> bool:
    """Whether the grammar sees this phrase.

    It skips unknown words ("gently"), unless they stand where a new subject or the end of a clause
    would: the verb that follows is then not the last known instrument's.
    """
    if at > 0 and phrases[at - 1].tag == phrases[at].tag == "&":
        return False  # One is as good as many, and keeps the matching linear.
    after_clause = at > 0 and phrases[at - 1].tag in "&4567"
    before_clause = at + 1 < len(phrases) and phrases[at + 1].tag == "&"
    return phrases[at].tag != _UNKNOWN or after_clause or before_clause


def _is_typo(word: str, known: str) -> bool:
    """Whether one slip of the hand turns `known` into `word`."""
    if word[0] != known[0] or abs(len(word) - len(known)) > 1:
        return False
    shorter, longer = sorted((word, known), key=len)
    at = next((i for i, letter in enumerate(shorter) if letter != longer[i]), len(shorter))
    if len(shorter) < len(longer):
        return shorter[at:] == longer[at + 1 :]
    swapped = word[:at] + word[at : at + 2][::-1] + word[at + 2 :] == known
    # In a short word one wrong letter too often makes another word: "looking", "looping".
    return swapped or (len(word) > 8 and word[at + 1 :] == known[at + 1 :])
