"""Linear models of what an active instrument does, and of whether a caption would say so."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from typing import Self

import numpy as np

from surgscribe.captioning.captioner import Weights
from surgscribe.captioning.corpus import Corpus
from surgscribe.captioning.graphs.graph import Features
from surgscribe.captioning.grounded.settings import GroundedSettings
from surgscribe.captioning.grounded.subjects import (
    Exemplar,
    SubjectFeatures,
    features_of,
    for_each_class,
)
from surgscribe.core.logistic import Linear, LogisticProblem, discounted
from surgscribe.core.scene import UNSPECIFIED
from surgscribe.core.vocabulary import Vocabulary

Act = tuple[str, str]
"""An action and its target."""

# A feature's scale sets how little its weight is penalised.
_STRONG, _WEAK = 3.0, 0.5
_SIZES = 8


def targets_of(vocabulary: Vocabulary) -> list[str]:
    return list(dict.fromkeys([*vocabulary.targets, *vocabulary.instruments, UNSPECIFIED]))


@dataclass
class ActionClassifier:
    settings: GroundedSettings
    acts: list[Act]
    mean: Features
    scale: Features
    """Of appearance."""
    rarity: Features
    """Of each class: the share of videos in which it is never active."""
    act_model: Linear
    mention_model: Linear
    size_weights: Features
    """By number of facts: how much more often captions have it than independent mentions would."""

    @classmethod
    def fit(cls, exemplars: Sequence[Exemplar], corpus: Corpus, settings: GroundedSettings) -> Self:
        rows = features_of([exemplar.subject for exemplar in exemplars], corpus)
        videos = Counter(name for name, _ in {(s.name, s.graph.sequence) for s, _, _ in exemplars})
        rarity = [
            1 - videos[name] / len(corpus.sequences) for name in corpus.vocabulary.instruments
        ]
        acts = sorted({(fact.action, fact.target) for _, _, fact in exemplars if fact})
        untrained = Linear(*[np.zeros(0, dtype=np.float32)] * 2)
        fitted = cls(
            settings,
            acts,
            mean=rows.appearance.mean(axis=0),
            scale=rows.appearance.std(axis=0) + np.float32(1e-3),
            rarity=np.array(rarity, dtype=np.float32),
            act_model=untrained,
            mention_model=untrained,
            size_weights=np.ones(_SIZES, dtype=np.float32),
        )
        situations = [
            (s.graph.sequence, s.name, frozenset(s.others(active=True))) for s, _, _ in exemplars
        ]
        said = [row for row, exemplar in enumerate(exemplars) if exemplar.fact]
        labels = [acts.index((fact.action, fact.target)) for _, _, fact in exemplars if fact]
        fitted.act_model = fitted._fitted(
            fitted._act_features(rows)[said], labels, len(acts), [situations[row] for row in said]
        )
        mentions = [int(exemplar.fact is not None) for exemplar in exemplars]
        fitted.mention_model = fitted._fitted(
            fitted._mention_features(rows), mentions, 2, situations
        )
        fitted.size_weights = _size_weights(exemplars, fitted.mention_chances(rows))
        return fitted

    def act_chances(self, rows: SubjectFeatures) -> Features:
        """A column for each of `acts`."""
        return self.act_model.chances(self._act_features(rows))

    def mention_chances(self, rows: SubjectFeatures) -> Features:
        return self.mention_model.chances(self._mention_features(rows))[:, 1]

    def size_weight(self, facts: int) -> float:
        return float(self.size_weights[min(facts, _SIZES - 1)])

    def standardised(self, appearance: Features) -> Features:
        return (appearance - self.mean) / self.scale

    def _fitted(
        self, rows: Features, labels: list[int], classes: int, situations: Sequence[Hashable]
    ) -> Linear:
        # The penalty was chosen for one logit, where two classes have a softmax's two.
        c = self.settings.inverse_penalty / (2 if len(set(labels)) == 2 else 1)
        importance = discounted(situations, self.settings.repetition_discount)
        problem = LogisticProblem(rows, np.array(labels), classes, standardised=False)
        return problem.fit(c, importance=importance)

    def _act_features(self, rows: SubjectFeatures) -> Features:
        geometry = self.settings.geometry_scale * rows.geometry
        context = np.hstack([rows.active_classes, _WEAK * rows.idle_classes, geometry])
        appearance = self.settings.appearance_scale * self.standardised(rows.appearance)
        return np.hstack(
            [_STRONG * rows.own_class, for_each_class(rows.own_class, context), appearance]
        )

    def _mention_features(self, rows: SubjectFeatures) -> Features:
        rivals = rows.active_classes.sum(axis=1, keepdims=True)
        rarest_rival = (rows.active_classes * self.rarity).max(axis=1, keepdims=True)
        # Captions favour the unusual instrument, and that carries over to one never seen.
        stands_out = (rows.own_class @ self.rarity[:, None] - rarest_rival) * (rivals > 0)
        return np.hstack(
            [
                rows.own_class,
                rows.own_label,
                _WEAK * rows.active_classes,
                for_each_class(rows.own_class, rows.active_classes),
                rivals,
                np.float32(_STRONG) * (rivals == 0),
                stands_out,
            ]
        )

    def weights(self, vocabulary: Vocabulary) -> Weights:
        actions, targets = list(vocabulary.actions), targets_of(vocabulary)
        acts = [(actions.index(action), targets.index(target)) for action, target in self.acts]
        arrays = {name: getattr(self, name) for name in ("mean", "scale", "rarity", "size_weights")}
        models = self.act_model.named("act") | self.mention_model.named("mention")
        return {"acts": np.array(acts, dtype=np.int64), **arrays, **models}

    @classmethod
    def stored(cls, weights: Weights, vocabulary: Vocabulary, settings: GroundedSettings) -> Self:
        actions, targets = list(vocabulary.actions), targets_of(vocabulary)
        return cls(
            settings,
            [(actions[action], targets[target]) for action, target in weights["acts"]],
            act_model=Linear.stored(weights, "act"),
            mention_model=Linear.stored(weights, "mention"),
            **{name: weights[name] for name in ("mean", "scale", "rarity", "size_weights")},
        )


def _size_weights(exemplars: Sequence[Exemplar], chances: Features) -> Features:
    observed, expected = np.ones(_SIZES), np.ones(_SIZES)
    for _, scene in groupby(zip(exemplars, chances, strict=True), lambda pair: pair[0].example):
        group = list(scene)
        observed[min(sum(bool(exemplar.fact) for exemplar, _ in group), _SIZES - 1)] += 1
        by_size = reduce(np.convolve, (np.array([1 - chance, chance]) for _, chance in group))
        np.add.at(expected, np.arange(len(by_size)).clip(max=_SIZES - 1), by_size)
    return (observed / expected).astype(np.float32)
