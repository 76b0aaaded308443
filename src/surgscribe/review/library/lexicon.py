"""The classes of all a library's vocabularies, found by their words."""

import difflib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.scene import UNSPECIFIED
from surgscribe.core.vocabulary import NOTHING_ACTIVE, ROLES
from surgscribe.review.library.terms import IDLE, Term
from surgscribe.review.library.words import NEGATIONS, content_words, stem, stems

PHASES = "phases"
Names = frozenset[str]
Phrases = Mapping[str, Mapping[str, Sequence[str]]]
"""By role, then by class."""

_IDLE_PHRASES = ("inactive", NOTHING_ACTIVE)
_TYPO_LIKENESS = 0.82
"""One wrong letter in six passes. One in five too often makes another word."""


class _Phrase(NamedTuple):
    role: str
    name: str
    words: tuple[str, ...]
    stems: tuple[str, ...]

    def is_spelled(self, said: Sequence[str]) -> bool:
        return _joined(said).removesuffix("s") == _joined(self.words).removesuffix("s")


class Lexicon:
    def __init__(self, vocabularies: Iterable[Phrases], terms: Iterable[Term]) -> None:
        self._classes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        self.caption_stems: set[str] = set()
        for vocabulary in vocabularies:
            for role in (*ROLES, PHASES):
                for name, phrases in vocabulary.get(role, {}).items():
                    self._classes[role][name].update([name, *phrases])
        for term in terms:
            self._learn(term)
        if self._classes["instruments"]:
            self._classes["actions"][IDLE].update([IDLE, *_IDLE_PHRASES])

        self._phrases = [
            _Phrase(role, name, content_words(phrase), stems(phrase))
            for role, classes in self._classes.items()
            for name, phrases in classes.items()
            for phrase in phrases
            if stems(phrase)
        ]
        self._phases = [phrase for phrase in self._phrases if phrase.role == PHASES]
        self._whole: dict[tuple[str, ...], set[_Phrase]] = defaultdict(set)
        self._holding: dict[str, list[_Phrase]] = defaultdict(list)
        for phrase in self._phrases:
            for key in _keys(phrase.words):
                self._whole[key].add(phrase)
            if phrase.role != PHASES and phrase.name != IDLE:
                for part in set(phrase.stems) - NEGATIONS:
                    self._holding[part].append(phrase)
        self._stems = self.caption_stems.union(*self._whole)

    def _learn(self, term: Term) -> None:
        if term.kind == "word":
            self.caption_stems.add(term.name)
        for role, name in zip([PHASES] if term.kind == "phase" else ROLES, term[1:], strict=False):
            if term.kind != "word" and name not in ("", UNSPECIFIED):
                self._classes[role][name].add(name)

    def knows(self, word: str) -> bool:
        return stem(word) in self._stems

    def in_triplets(self, word: str) -> bool:
        return stem(word) in self._holding

    def respell(self, word: str) -> str:
        """The known word of which this is a slip, or else the word itself."""
        if len(word) < 4 or not word.isalpha() or word in NEGATIONS or self.knows(word):
            return word
        known = {part for phrase in self._phrases for part in phrase.words} | self.caption_stems
        known |= {_joined(phrase.words) for phrase in self._phases}
        near = sorted(other for other in known if other[0] == word[0])
        swaps = {word[:at] + word[at : at + 2][::-1] + word[at + 2 :] for at in range(len(word))}
        close = [other for other in near if other in swaps]
        close += difflib.get_close_matches(word, near, 1, _TYPO_LIKENESS)
        return close[0] if close else word

    def parts_of_triplets(self, said: Sequence[str]) -> dict[str, Names]:
        """By role, the classes that these words name. Failing that, those that they help name."""
        key = tuple(map(stem, said))
        whole = [phrase for phrase in self._named(said) if phrase.role != PHASES]
        holding = self._holding.get(key[0], [])
        if whole:
            # As typed, "suction" is an instrument and "suctioning" an action.
            roles = {p.role for p in [p for p in whole if p.is_spelled(said)] or whole}
            narrower = [phrase for phrase in holding if phrase.stems[-len(key) :] == key]
            found = [phrase for phrase in (*whole, *narrower) if phrase.role in roles]
        else:
            found = [p for p in holding if f" {' '.join(key)} " in f" {' '.join(p.stems)} "]
        by_role = {role: _names(p for p in found if p.role == role) for role in ROLES}
        return {role: names for role, names in by_role.items() if names}

    def named(self, role: str, said: Sequence[str]) -> Names:
        """The classes that have these words as a whole phrase."""
        return _names(phrase for phrase in self._named(said) if phrase.role == role)

    def phases_holding(self, said: Sequence[str]) -> Names:
        """The phases that have all these words, in any order."""
        wanted = {stem(word) for word in said}
        holding = (p for p in self._phases if len(wanted) == len(said) and wanted <= set(p.stems))
        return _names(holding) | self.named(PHASES, said)

    def resolve(self, role: str, text: str) -> Names:
        """The classes that an option names."""
        classes = self._classes[role]
        same = {name for name, phrases in classes.items() if text in phrases}
        if found := self.named(role, content_words(text)) | same:
            return found
        remedy = suggest(text, sorted(classes)) if classes else f"These recordings have no {role}."
        raise SurgscribeError(f"Unknown {role[:-1]} {text!r}. {remedy}")

    def _named(self, said: Sequence[str]) -> set[_Phrase]:
        return {phrase for key in _keys(said) for phrase in self._whole.get(key, ())}


def _keys(said: Sequence[str]) -> set[tuple[str, ...]]:
    """Written apart and as one word, so that "gall bladder" is "gallbladder"."""
    return {tuple(map(stem, said)), (stem(_joined(said)),)}


def _joined(said: Sequence[str]) -> str:
    return "".join(said)


def _names(phrases: Iterable[_Phrase]) -> Names:
    return frozenset(phrase.name for phrase in phrases)
