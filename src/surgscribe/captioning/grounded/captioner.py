"""The grounded captioner's steps: classes, chances, hypotheses, choice, confidence."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Captioner, Weights
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs.graph import Graph
from surgscribe.captioning.grounded.action_classifier import ActionClassifier
from surgscribe.captioning.grounded.calibration import Cues, confidence, fit_table, uncalibrated
from surgscribe.captioning.grounded.chances import Chances
from surgscribe.captioning.grounded.choice import (
    Hypothesis,
    best_hypotheses,
    fact_chances,
    likeliest,
    likely_sets,
)
from surgscribe.captioning.grounded.memory import Memory, keys_of
from surgscribe.captioning.grounded.phrasing import Phrasing
from surgscribe.captioning.grounded.settings import GroundedSettings
from surgscribe.captioning.grounded.smoothing import REACH
from surgscribe.captioning.grounded.subjects import Subject, exemplars_of, features_of
from surgscribe.captioning.instrument_classes import InstrumentClassifier
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Claim, Evidence, Facts, Triplet

_EVIDENCE_FOR_A_FACT = 2
_CALIBRATION_QUERIES = 5000


class Stated(NamedTuple):
    """A fact of a chosen caption."""

    query: int
    fact: Triplet
    chance: float
    subject: Subject


class Grounded(Captioner[GroundedSettings]):
    learns_from_memory = True

    def __init__(
        self, settings: GroundedSettings, corpus: Corpus, seed: int, device: str | None
    ) -> None:
        super().__init__(settings, corpus, seed, device)
        self._exemplars = exemplars_of(corpus.examples)
        self._classifier = InstrumentClassifier(corpus)
        self._phrasing = Phrasing(corpus)
        self._calibration = uncalibrated()

    @staticmethod
    def reach(settings: GroundedSettings) -> float:
        return REACH * settings.smoothing_seconds

    def seconds_to_fit(self) -> float:
        start = time.perf_counter()
        self._fit_models()
        return (time.perf_counter() - start) * (1 + 2 * len(self._calibration_folds()))

    def fit(self, epochs: int | None, checkpoint: Path) -> None:
        self._fit_models()
        self._calibrate()

    def caption(self, queries: Sequence[Graph], frames: Sequence[Graph]) -> list[Caption]:
        chosen, stated, chances = self._decide(queries, frames)
        keys = keys_of(features_of([entry.subject for entry in stated], self.corpus), self._actions)
        support = self._memory.nearest([entry.fact for entry in stated], keys, _EVIDENCE_FOR_A_FACT)
        claims: dict[int, list[Claim]] = defaultdict(list)
        evidence: dict[int, list[Evidence]] = defaultdict(list)
        for (query, fact, *_), cues, found in zip(stated, self._cues(stated), support, strict=True):
            claims[query].append(Claim(*fact, confidence(self._calibration, cues)))
            evidence[query] += [
                Evidence(
                    example.graph.id, example.reference.text, round(math.exp(-distance), 4), fact
                )
                for (_, example, _), distance in found
            ]
        return [
            Caption(
                query.id, hypothesis.text, tuple(claims[at]), tuple(evidence[at]), (), chances[at]
            )
            for at, (query, hypothesis) in enumerate(zip(queries, chosen, strict=True))
        ]

    def weights(self) -> Weights:
        models = self._classifier.weights() | {"calibration": self._calibration}
        return models | self._actions.weights(self.corpus.vocabulary)

    def load_weights(self, weights: Weights) -> None:
        self._classifier.load_weights(weights)
        self._calibration = weights["calibration"]
        self._use(ActionClassifier.stored(weights, self.corpus.vocabulary, self.settings))

    def _fit_models(self) -> None:
        if not self._exemplars:
            raise SurgscribeError(
                "No instrument in the training scenes is active. Give those that are an 'action' "
                "or 'active': true, or use --model grac."
            )
        if not self._has_facts:
            raise SurgscribeError(
                "No training caption states a triplet about an active instrument. "
                "Add the words that `inspect` shows to a vocabulary file, or use --model grac."
            )
        self._classifier.fit()
        self._use(ActionClassifier.fit(self._exemplars, self.corpus, self.settings))

    @property
    def _has_facts(self) -> bool:
        return any(exemplar.fact for exemplar in self._exemplars)

    def _use(self, actions: ActionClassifier) -> None:
        rows = features_of([exemplar.subject for exemplar in self._exemplars], self.corpus)
        self._actions, self._memory = actions, Memory(self._exemplars, keys_of(rows, actions))

    def _decide(
        self, queries: Sequence[Graph], frames: Sequence[Graph]
    ) -> tuple[list[Hypothesis], list[Stated], list[dict[Triplet, float]]]:
        chances = Chances(
            self.corpus, self._classifier, self._actions, self._memory, queries, frames
        )
        sets = [likely_sets(chances.outcomes(query), self._set_weight) for query in queries]
        word = cache(self._phrasing.word)
        hypotheses = [
            [
                Hypothesis(facts, word(facts, chances.idle_classes(query)), chance)
                for facts, chance in likeliest(options, self.settings.hypotheses).items()
            ]
            for query, options in zip(queries, sets, strict=True)
        ]
        captions = [example.reference.text for example in self.corpus.examples]
        chosen = best_hypotheses(hypotheses, captions, self.settings.fact_weight)
        by_fact = list(map(fact_chances, sets))
        stated = [
            Stated(at, fact, by_fact[at][fact], chances.subject_of(query, fact))
            for at, (query, hypothesis) in enumerate(zip(queries, chosen, strict=True))
            for fact in sorted(hypothesis.facts)
        ]
        return chosen, stated, by_fact

    def _set_weight(self, facts: Facts) -> float:
        novelty = 1.0 if self._phrasing.knows(facts) else self.settings.unseen_set_weight
        return novelty * self._actions.size_weight(len(facts))

    def _cues(self, stated: Sequence[Stated]) -> list[Cues]:
        videos = cache(self._memory.videos_with)
        return [
            Cues(chance, videos(fact), min(map(videos, subject.names)))
            for _, fact, chance, subject in stated
        ]

    def _calibration_folds(self) -> list[tuple[str, ...]]:
        sequences = self.corpus.sequences
        count = min(self.settings.calibration_folds, len(sequences))
        return [sequences[start::count] for start in range(count if count > 1 else 0)]

    def _calibrate(self) -> None:
        """Learn how often a fact holds, on training videos that a trial model did not see."""
        cues, holds = [], []
        every = math.ceil(len(self.corpus.examples) / _CALIBRATION_QUERIES)
        for fold in self._calibration_folds():
            rest = self.corpus.only(set(self.corpus.sequences) - set(fold))
            trial, unseen = Grounded(self.settings, rest, self.seed, None), self.corpus.only(fold)
            # Each query searches the whole memory, so a large corpus asks only in some minutes.
            asked = [e for e in unseen.examples if e.graph.time // 60 % every == 0]
            frames = [graph for graph in unseen.frames if graph.time // 60 % every == 0]
            if asked and trial._has_facts:
                trial._fit_models()
                _, stated, _ = trial._decide([e.graph for e in asked], frames)
                cues += trial._cues(stated)
                holds += [s.fact in asked[s.query].reference.facts for s in stated]
        if cues:
            self._calibration = fit_table(cues, holds, self.seed)
