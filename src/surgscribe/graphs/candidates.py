"""What may be instruments in one frame."""

from typing import Any, NamedTuple

import numpy as np

from surgscribe.graphs.graph import Features


class Candidates(NamedTuple):
    """A row for each."""

    boxes: Features
    scores: Features
    """From 0 to 1: how clearly something is there."""
    classes: Features
    """The chance of each class of the vocabulary."""
    active: Features
    """The chance that it is at work."""

    @property
    def presence(self) -> Features:
        """For each class, how clearly the frame shows one."""
        return np.asarray((self.scores[:, None] * self.classes).max(axis=0, initial=0))

    def take(self, rows: Any) -> "Candidates":
        return Candidates(*(part[rows] for part in self))
