"""The auxiliary task: does a retrieved action and target hold for the query's instrument?"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.corpus import Corpus, Example
from surgscribe.captioning.grac.matching import Matching
from surgscribe.captioning.grac.retrieval import Hit
from surgscribe.captioning.neural.packing import take
from surgscribe.core.scene import Triplet

_EMBEDDING_WIDTH = 64


class Question(NamedTuple):
    match: int
    """Counted over all the batch's matches."""
    action: int
    target: int
    holds: bool


class Questioner:
    def __init__(self, corpus: Corpus) -> None:
        self._examples = corpus.examples
        self._acts = sorted({fact[1:] for caption in corpus.references for fact in caption.facts})
        self.actions = sorted({action for action, _ in self._acts})
        self.targets = sorted({target for _, target in self._acts})

    def ask(
        self,
        queries: Sequence[Example],
        hits: Sequence[Hit],
        matchings: Sequence[Matching],
        random: np.random.Generator,
    ) -> list[Question]:
        """For each match: what the retrieved caption says of it, and one counterfactual."""
        pairs = (
            (hit, match)
            for hit, matching in zip(hits, matchings, strict=True)
            for match in matching.matches
        )
        questions = []
        for number, (hit, match) in enumerate(pairs):
            query = queries[hit.query]
            true = _acts_of(query.instruments[match.query_node - 1].name, query.reference.facts)
            asked = _acts_of(match.instrument, self._examples[hit.example].reference.facts)
            if false := [act for act in self._acts if act not in true and act not in asked]:
                asked.append(false[random.integers(len(false))])
            questions += [
                Question(
                    number, self.actions.index(act[0]), self.targets.index(act[1]), act in true
                )
                for act in asked
            ]
        return questions


def _acts_of(instrument: str, facts: Iterable[Triplet]) -> list[tuple[str, str]]:
    return [(fact.action, fact.target) for fact in facts if fact.instrument == instrument]


def positive_weight(questions: Sequence[Question]) -> float:
    positives = sum(question.holds for question in questions)
    return (len(questions) - positives) / positives if 0 < positives < len(questions) else 1.0


class CompatibilityHead(nn.Module):
    def __init__(self, width: int, actions: int, targets: int) -> None:
        super().__init__()
        self.actions = nn.Embedding(actions, _EMBEDDING_WIDTH)
        self.targets = nn.Embedding(targets, _EMBEDDING_WIDTH)
        self.judge = nn.Sequential(
            nn.Linear(width + 2 * _EMBEDDING_WIDTH, width), nn.GELU(), nn.Linear(width, 1)
        )

    def forward(self, compared: Tensor, questions: Sequence[Question], weight: float) -> Tensor:
        """Equation 6."""
        if not questions:
            return compared.new_zeros(())
        matches, actions, targets, holds = zip(*questions, strict=True)
        parts = (
            take(compared, matches),
            take(self.actions.weight, actions),
            take(self.targets.weight, targets),
        )
        scores = self.judge(torch.cat(parts, 1))[:, 0].float()
        return functional.binary_cross_entropy_with_logits(
            scores, scores.new_tensor(holds), pos_weight=scores.new_tensor(weight)
        )
