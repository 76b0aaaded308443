"""What is to be recognised in each frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import name_some

TRIPLET_COMPONENTS = {"i": (0,), "v": (1,), "t": (2,), "iv": (0, 1), "it": (0, 2)}


@dataclass(frozen=True)
class Task:
    """One class a frame (phase, step, action), or any number of them (tool, triplet).

    Triplet classes are named `instrument,verb,target`.
    """

    name: str
    classes: tuple[str, ...]
    multi_label: bool = False

    def __repr__(self) -> str:
        return (
            f"<Task {self.name!r}{', multi-label' * self.multi_label}: {name_some(self.classes)}>"
        )

    @property
    def is_triplet(self) -> bool:
        return self.multi_label and all(name.count(",") == 2 for name in self.classes)

    @property
    def headline(self) -> str:
        """The metric that ranks methods."""
        return "map" if self.multi_label else "f1"

    @property
    def map_averaging(self) -> str:
        """Triplets are published with ivtmetrics' video AP; the recipe for the rest is pooled."""
        return "video_wise" if self.is_triplet else "pooled"

    def null_triplets(self) -> NDArray[np.bool_]:
        """Which classes say only that an instrument is in view."""
        return np.array([",null" in name for name in self.classes])

    def component(self, name: str) -> dict[str, list[int]]:
        """The triplets behind each class of the component `i`, `v`, `t`, `iv` or `it`."""
        members: dict[str, list[int]] = {}
        for index, triplet in enumerate(self.classes):
            parts = triplet.split(",")
            key = ",".join(parts[position] for position in TRIPLET_COMPONENTS[name])
            members.setdefault(key, []).append(index)
        return members
