"""A vocabulary for data that brings none."""

import re
from collections.abc import Callable, Collection, Iterable

from surgscribe.core.names import composed, plain
from surgscribe.core.scene import Instrument
from surgscribe.core.vocabulary import (
    BUILT_IN,
    ROLES,
    Phrases,
    Vocabulary,
    load_vocabulary,
    names_used,
)


def vocabulary_of(tools: Collection[Instrument], tissues: Collection[str]) -> Vocabulary:
    """A built-in one that has all their names, else the names themselves."""
    used = names_used(tools)
    instruments, actions, targets = used.values()
    for built_in in map(load_vocabulary, BUILT_IN):
        if instruments and all(built_in.knows(role, name) for role in ROLES for name in used[role]):
            return built_in

    def phrases(names: Iterable[str], word: Callable[[str], str]) -> Phrases:
        spellings = {plain(name): composed(name) for name in sorted(names, reverse=True)}
        return {spellings[key]: [word(key)] for key in sorted(spellings)}

    return Vocabulary(
        "class-names",
        phrases(instruments, "the {}".format),
        phrases(actions, _participle),
        phrases([*targets, *tissues], "the {}".format),
    )


def closest_built_in(labels: Collection[str]) -> Vocabulary | None:
    """The one that has most of these as instruments, if one has any."""

    def known(vocabulary: Vocabulary) -> int:
        return sum(vocabulary.knows("instruments", label) for label in labels)

    return max(filter(known, map(load_vocabulary, BUILT_IN)), key=known, default=None)


def _participle(verb: str) -> str:
    """English's regular rule. Anything else needs a vocabulary file."""
    if verb.endswith("ing") or " " in verb:
        return verb
    if re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", verb):
        return f"{verb}{verb[-1]}ing"
    for ending, stem in (("ie", "y"), ("ization", "iz"), ("suction", "suction")):
        if verb.endswith(ending):
            return f"{verb.removesuffix(ending)}{stem}ing"
    return re.sub("(?<=[^e])e$|(?<=ct)ion$|(?<=at)ion$", "", verb) + "ing"
