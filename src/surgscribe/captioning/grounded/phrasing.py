"""Word a set of facts as the captions in memory would."""

from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import fmean

from surgscribe.captioning.corpus import Corpus
from surgscribe.core.scene import Facts
from surgscribe.core.vocabulary import NOTHING_ACTIVE, capitalised


class Phrasing:
    """A known set gets its commonest caption. A new one is composed from the vocabulary, with the
    order of instruments and the use of "is" that the captions prefer."""

    def __init__(self, corpus: Corpus) -> None:
        self._vocabulary, self._parser = corpus.vocabulary, corpus.parser
        self._known: dict[Facts, list[str]] = defaultdict(list)
        places: dict[str, list[int]] = defaultdict(list)
        self._uses_is: Counter[bool] = Counter()
        for caption, count in Counter(e.reference for e in corpus.examples).most_common():
            parsed = self._parser.parse(caption.text)
            if parsed.unread or parsed.corrected:
                continue
            self._known[parsed.triplets].append(caption.text)
            clauses = len({fact[1:] for fact in caption.facts})
            self._uses_is[clauses > 1] += count if {"is", "are"} & set(caption.words) else -count
            if clauses > 1:
                for place, fact in enumerate(caption.facts):
                    places[fact.instrument] += [2 * place - len(caption.facts) + 1] * count
        self._places = {name: fmean(found) for name, found in places.items()}

    def knows(self, facts: Facts) -> bool:
        return facts in self._known

    def word(self, facts: Facts, idle: Collection[str]) -> str:
        """The text names no instrument but those of `facts`, and those that are `idle`."""
        allowed = {*idle, *(name for fact in facts for name in (fact.instrument, fact.target))}
        for text in self._known.get(facts, ()):
            if allowed.issuperset(self._parser.parse(text).mentions):
                return text
        subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for fact in sorted(facts, key=lambda fact: (self._places.get(fact.instrument, 0), fact)):
            subjects[fact.action, fact.target].append(fact.instrument)
        with_is = self._uses_is[len(subjects) > 1] >= 0
        clauses = (self._vocabulary.clause(names, *act, with_is) for act, names in subjects.items())
        return capitalised(" and ".join(clauses)) or NOTHING_ACTIVE
