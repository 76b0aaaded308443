"""Captioners that learn next to nothing. A score means little unless it is above theirs."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Captioner, Settings, Weights
from surgscribe.captioning.corpus import Corpus, Example, Reference
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.instrument_classes import InstrumentClassifier
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import UNSPECIFIED, Claim, Evidence, Instrument, Triplet


class FloorSettings(Settings):
    rule: Literal["constant", "lookup", "template"]


class Floor(Captioner[FloorSettings]):
    """`constant` gives the commonest caption, and `lookup` the commonest for the same active
    instruments (and labels, where the input has them). `template` words the labels themselves.

    The seed breaks ties. A confidence is the share of those training scenes that state the triplet.
    """

    learns_from_memory = True

    def __init__(
        self, settings: FloorSettings, corpus: Corpus, seed: int, device: str | None
    ) -> None:
        super().__init__(settings, corpus, seed, device)
        if settings.rule == "template" and corpus.inputs != "labelled":
            raise SurgscribeError("The template words known actions. Use --inputs labelled.")
        self._classifier = InstrumentClassifier(corpus)
        shuffled = np.random.default_rng(seed).permutation(len(corpus.references))
        self._precedence = dict(zip(corpus.references, shuffled, strict=True))
        self._alike: dict[Hashable, list[Example]] = defaultdict(list)
        self._targets: dict[str, Counter[str]] = defaultdict(Counter)
        for example in corpus.examples:
            names = [tool.name for tool in example.instruments]
            self._alike[self._key(names, example.graph.instruments)].append(example)
            for fact in example.reference.facts:
                self._targets[fact.action][fact.target] += 1

    def fit(self, epochs: int | None, checkpoint: Path) -> None:
        self._classifier.fit()

    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]:
        if self.settings.rule == "template":
            return [self._word(query) for query in queries]
        keys = [self._key(self._classifier.names(query), query.instruments) for query in queries]
        answers = {
            key: self._commonest(self._alike.get(key) or self.corpus.examples) for key in set(keys)
        }
        return [Caption(query.id, *answers[key]) for query, key in zip(queries, keys, strict=True)]

    def weights(self) -> Weights:
        return self._classifier.weights()

    def load_weights(self, weights: Weights) -> None:
        self._classifier.load_weights(weights)

    def _key(self, names: Sequence[str], seen: Sequence[Instrument]) -> Hashable:
        if self.settings.rule == "constant":
            return None
        pairs = zip(names, seen, strict=True)
        return frozenset((name, tool.action, tool.target) for name, tool in pairs if tool.active)

    def _commonest(
        self, examples: Sequence[Example]
    ) -> tuple[str, tuple[Claim, ...], tuple[Evidence, ...]]:
        counts: Counter[Reference] = Counter(example.reference for example in examples)
        best = max(counts, key=lambda caption: (counts[caption], self._precedence[caption]))
        claims = tuple(
            Claim(
                *fact, sum(n for other, n in counts.items() if fact in other.facts) / len(examples)
            )
            for fact in best.facts
        )
        first = next(example for example in examples if example.reference is best)
        return (
            best.text,
            claims,
            (Evidence(first.graph.id, best.text, counts[best] / len(examples)),),
        )

    def _word(self, query: Graph) -> Caption:
        facts = dict.fromkeys(
            Triplet(tool.name, tool.action, tool.target or self._usual_target(tool.action))
            for tool in query.instruments
            if tool.action
        )
        claims = tuple(Claim(*fact, 1.0) for fact in facts)
        return Caption(query.id, self.corpus.vocabulary.word(facts), claims)

    def _usual_target(self, action: str) -> str:
        targets = self._targets.get(action)
        return targets.most_common(1)[0][0] if targets else UNSPECIFIED
