"""The annotated instruments in memory, as voters and as evidence.

Search is exhaustive and in blocks, so its time is linear in the memory and its space is bounded.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.graphs.graph import Features
from surgscribe.captioning.grounded.action_classifier import ActionClassifier
from surgscribe.captioning.grounded.subjects import Exemplar, SubjectFeatures
from surgscribe.core.scene import Triplet
from surgscribe.scoring.arrays import least_by_group

_DISTANCES_AT_ONCE = 1 << 22


class Neighbour(NamedTuple):
    exemplar: Exemplar
    distance: float
    """Squared."""


def keys_of(rows: SubjectFeatures, actions: ActionClassifier) -> Features:
    appearance = actions.standardised(rows.appearance) / max(rows.appearance.shape[1], 1) ** 0.5
    return np.hstack(
        [rows.active_classes, 0.5 * rows.idle_classes, rows.own_label, rows.geometry, appearance]
    )


class Memory:
    def __init__(self, exemplars: Sequence[Exemplar], keys: Features) -> None:
        self._exemplars, self._keys = exemplars, keys
        sequences = [subject.graph.sequence for subject, _, _ in exemplars]
        _, self._sequences = np.unique(sequences, return_inverse=True)
        rows: dict[Hashable, list[int]] = defaultdict(list)
        for row in np.argsort(self._sequences, kind="stable"):
            subject, _, fact = exemplars[row]
            rows[subject.name].append(row)
            rows[fact].append(row)
        self._rows = {kind: np.array(found) for kind, found in rows.items()}

    def videos_with(self, kind: str | Triplet) -> int:
        return len(np.unique(self._sequences[self._rows[kind]])) if kind in self._rows else 0

    def nearest(
        self, kinds: Sequence[str | Triplet], keys: Features, count: int
    ) -> list[list[Neighbour]]:
        """For each key, the nearest instrument of its kind (a class or a fact) in each of the
        `count` nearest videos. One a video, since its frames are near copies."""
        asked = defaultdict(list)
        for at, kind in enumerate(kinds):
            asked[kind].append(at)
        found: list[list[Neighbour]] = [[] for _ in kinds]
        for kind in asked.keys() & self._rows.keys():
            answers = self._search(self._rows[kind], keys[asked[kind]], count)
            for at, neighbours in zip(asked[kind], answers, strict=True):
                found[at] = neighbours
        return found

    def _search(
        self, rows: NDArray[np.int64], keys: Features, count: int
    ) -> Iterator[list[Neighbour]]:
        known = self._keys[rows]
        lengths = (known**2).sum(axis=1)
        starts = np.flatnonzero(np.diff(self._sequences[rows], prepend=-1))
        for block in np.array_split(keys, 1 + len(keys) * len(rows) // _DISTANCES_AT_ONCE):
            distances = (block**2).sum(axis=1, keepdims=True) + lengths - 2 * block @ known.T
            for line, best in zip(distances, least_by_group(distances, starts, count), strict=True):
                yield [Neighbour(self._exemplars[rows[at]], max(float(line[at]), 0)) for at in best]
