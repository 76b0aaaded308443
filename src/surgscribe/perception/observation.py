"""What may be instruments in one frame."""

from typing import Any, NamedTuple

import numpy as np

from surgscribe.encoders.cache import Vectors


class Candidates(NamedTuple):
    """A row for each."""

    boxes: Vectors
    scores: Vectors
    """From 0 to 1: how clearly something is there."""
    classes: Vectors
    """The chance of each class of the vocabulary."""
    active: Vectors
    """The chance that it is at work."""

    @property
    def presence(self) -> Vectors:
        """For each class, how clearly the frame shows one."""
        return np.asarray((self.scores[:, None] * self.classes).max(axis=0, initial=0))

    def take(self, rows: Any) -> "Candidates":
        return Candidates(*(part[rows] for part in self))
