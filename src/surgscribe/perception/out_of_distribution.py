"""Whether a frame, and a recording as a whole, resemble those that a model trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.logistic import Linear
from surgscribe.encoders.base import unit_length
from surgscribe.encoders.cache import Vectors

_KEPT = 1024
_QUANTILE = 0.99
_MARGIN = 1.4
_LEAST_REACH, _MOST_REACH = 0.03, 0.65
_TYPICAL = 0.95
"""The share of frames that is kept, as training videos have moments outside the body, too."""

_SHRINKAGE = 0.02
_LEAST_VIDEOS, _MOST_FOLDS = 3, 5
_NOVEL, _DOUBT = 1.07, 0.2
"""New cholecystectomies stay under the first, and most single frames of them under the sum."""
_REMOTENESS = 0.4
"""What a whole `reach` of distance from the training frames adds to a frame's novelty."""
_GLANCE = 10.0
"""Seconds within which frames count as one."""
_NEAR_COPY = 0.08
"""A frame within this cosine distance of a training frame is not novel, whatever its texture."""


class Familiarity(NamedTuple):
    """Tells frames that are far from all training frames, such as those outside the body."""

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


class Novelty(NamedTuple):
    """Tells another procedure, which is too near for `Familiarity`, by a Mahalanobis distance.

    Its unit is that of a typical training frame from the other training videos.
    """

    whitening: Linear

    @classmethod
    def fit(cls, videos: Sequence[Vectors]) -> Self | None:
        """With too few videos, nothing says how far a new one may be."""
        if len(videos) < _LEAST_VIDEOS:
            return None
        folds = min(len(videos), _MOST_FOLDS)
        held_out = [
            model.of(frames)
            for fold in range(folds)
            for model in [cls._whitened([v for at, v in enumerate(videos) if at % folds != fold])]
            for frames in videos[fold::folds]
        ]
        quartiles = [np.quantile(distances, 0.25) for distances in held_out]
        # Where the training videos differ much among themselves, so may a new one.
        unit = float(
            np.max([np.median(np.concatenate(held_out)), np.quantile(quartiles, 0.9), 1e-6])
        )
        return cls(Linear(*(part / unit for part in cls._whitened(videos).whitening)))

    def of(self, textures: Vectors) -> Vectors:
        return np.asarray(np.linalg.norm(self.whitening.logits(textures), axis=-1), np.float32)

    def of_frame(self, texture: Vectors, distance: float, reach: float) -> float:
        """`distance` and `reach` are those of `Familiarity`. Half the reach is usual."""
        if distance <= _NEAR_COPY:
            return 0.0
        return float(self.of(texture)) + _REMOTENESS * (distance / reach - 0.5)

    @classmethod
    def _whitened(cls, videos: Sequence[Vectors]) -> Self:
        frames = np.concatenate(videos).astype(float)
        centred = frames - frames.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred / len(frames))
        weights = axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9)
        bias = -frames.mean(axis=0) @ weights
        return cls(Linear(weights.astype(np.float32), bias.astype(np.float32)))


def is_other_footage(times: Sequence[float], novelties: Sequence[float]) -> bool:
    """Whether three quarters of a recording's frames are novel. Few frames need to be more so."""
    glances = len({time // _GLANCE for time in times})
    return bool(glances and np.quantile(novelties, 0.25) > _NOVEL + _DOUBT / glances**0.5)
