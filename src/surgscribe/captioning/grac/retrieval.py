"""The memory bank, and the contrastive objective that shapes its embeddings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surgscribe.captioning.corpus import Example
from surgscribe.captioning.neural.packing import Indices, take
from surgscribe.scoring.arrays import least_by_group, offsets_of
from surgscribe.scoring.corpus import number


class Hit(NamedTuple):
    query: int
    example: int
    similarity: float


class Bank:
    """Training scenes, grouped by their set of triplets (their activity)."""

    def __init__(self, examples: Sequence[Example]) -> None:
        _, self.activities = number(example.reference.triplets for example in examples)
        names, self.sequences = number(example.graph.sequence for example in examples)
        self._sequence_numbers = {name: at for at, name in enumerate(names)}
        self._order = np.argsort(self.activities, kind="stable")
        self._bounds = offsets_of(np.bincount(self.activities))
        self._embeddings = torch.empty(0)

    def refresh(self, embeddings: Tensor) -> None:
        self._embeddings = take(embeddings.detach().float(), self._order)

    def nearest(self, queries: Tensor, sequences: Sequence[str], count: int) -> list[Hit]:
        """For each query, the best scene of each of the `count` best activities, never from the
        query's own sequence. There are fewer where the bank has fewer."""
        with torch.autocast(queries.device.type, enabled=False):
            similarities = (queries.detach().float() @ self._embeddings.T).cpu().numpy()
        own = np.array([self._sequence_numbers.get(name, -1) for name in sequences])
        similarities[own[:, None] == self.sequences[self._order]] = -np.inf
        return [
            Hit(query, int(self._order[at]), float(similarities[query, at]))
            for query, best in enumerate(least_by_group(-similarities, self._bounds[:-1], count))
            for at in best
            if np.isfinite(similarities[query, at])
        ]


class ContrastiveSampler:
    """Draws cross-sequence positive pairs, hard negatives for them, and random scenes."""

    def __init__(self, examples: Sequence[Example], bank: Bank) -> None:
        self._bank = bank
        _, self._instruments = number(
            frozenset(tool.name for tool in example.instruments) for example in examples
        )
        members: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, (activity, sequence) in enumerate(
            zip(bank.activities, bank.sequences, strict=True)
        ):
            members[activity][sequence].append(index)
        self._recurring = [list(found.values()) for found in members.values() if len(found) > 1]

    def sample(self, pairs: int, hard: int, others: int, random: np.random.Generator) -> Indices:
        """Distinct scenes. Random ones fill in for pairs or negatives that the data lacks."""
        activities = self._bank.activities
        free = np.ones(len(activities), dtype=bool)
        chosen: list[int] = []

        def draw(candidates: Sequence[int] | Indices, count: int = 1) -> None:
            left = np.asarray(candidates)[free[candidates]]
            drawn = random.choice(left, min(count, len(left)), replace=False)
            free[drawn] = False
            chosen.extend(drawn)

        for activity in np.resize(
            random.permutation(len(self._recurring)), pairs if self._recurring else 0
        ):
            sequences = self._recurring[activity]
            for sequence in random.permutation(len(sequences))[:2]:
                draw(sequences[sequence])
        for anchor in np.resize(np.array(chosen, dtype=np.int64), hard if chosen else 0):
            same_instruments = self._instruments == self._instruments[anchor]
            draw(np.flatnonzero(same_instruments & (activities != activities[anchor])))
        draw(np.arange(len(free)), 2 * pairs + hard + others - len(chosen))
        return np.array(chosen, dtype=np.int64)


def info_nce(
    embeddings: Tensor, activities: Indices, sequences: Indices, temperature: float
) -> Tensor:
    """Equation 5. Scenes of one activity are positives across sequences, and ignored within one."""
    alike = activities[:, None] == activities
    ignored = alike & (sequences[:, None] == sequences)
    positives = alike & ~ignored
    anchors = np.flatnonzero(positives.any(axis=1))
    if not len(anchors):
        return embeddings.new_zeros(())
    with torch.autocast(embeddings.device.type, enabled=False):
        logits = take(embeddings, anchors).float() @ embeddings.float().T / temperature
    is_ignored, is_positive = (
        torch.as_tensor(mask[anchors], device=logits.device) for mask in (ignored, positives)
    )
    log_shares = logits.masked_fill(is_ignored, -torch.inf).log_softmax(1)
    return -(log_shares.masked_fill(~is_positive, 0).sum(1) / is_positive.sum(1)).mean()
