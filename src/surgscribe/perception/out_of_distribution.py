"""Whether a frame resembles those that a model trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.encoders.base import unit_length
from surgscribe.encoders.cache import Vectors

_KEPT = 1024
_QUANTILE = 0.99
_MARGIN = 1.4
_LEAST_REACH, _MOST_REACH = 0.03, 0.65
_TYPICAL = 0.95
"""The share of frames that is kept, as training videos have moments outside the body, too."""


class Familiarity(NamedTuple):
    examples: Vectors
    """Unit embeddings of some training frames."""
    reach: float
    """The cosine distance from the nearest of them beyond which a frame is unfamiliar."""

    @classmethod
    def fit(cls, videos: Sequence[Vectors]) -> Self:
        """The reach covers nearly all frames of each video, as seen from the other videos."""
        if len(videos) == 1:
            videos = np.array_split(videos[0], min(2, len(videos[0])))
        step = -(-sum(map(len, videos)) // _KEPT)
        kept = [unit_length(frames[::step].astype(np.float32)) for frames in videos]
        examples = np.concatenate(kept)
        owner = np.repeat(np.arange(len(kept)), list(map(len, kept)))
        centrality = examples @ examples.mean(axis=0)
        typical = centrality >= np.quantile(centrality, 1 - _TYPICAL)
        examples, owner = examples[typical], owner[typical]
        cosines = np.where(owner[:, None] == owner, 0, examples @ examples.T)
        reach = _MARGIN * np.quantile(1 - cosines.max(axis=1), _QUANTILE)
        return cls(examples, float(np.clip(reach, _LEAST_REACH, _MOST_REACH)))

    def distances(self, embeddings: Vectors) -> Vectors:
        return np.asarray(1 - (unit_length(embeddings) @ self.examples.T).max(axis=1))

    def knows(self, embeddings: Vectors) -> NDArray[np.bool_]:
        return self.distances(embeddings) <= self.reach

    def weights(self) -> dict[str, NDArray[Any]]:
        return {"familiar.examples": self.examples, "familiar.reach": np.array([self.reach])}

    @classmethod
    def stored(cls, weights: Mapping[str, NDArray[Any]]) -> Self:
        return cls(weights["familiar.examples"], float(weights["familiar.reach"][0]))
