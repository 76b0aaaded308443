"""Logistic regression, for one class a frame or many.

The objective is scikit-learn's. Solving it in the features' principal axes, scaled by their
curvature, takes far fewer steps, and all classes of a multi-label task share each step.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

_RULED_OUT = 40.0
"""The logit, up or down, of a class that training shows always or never."""
_LEAST_SPREAD = 0.05
_ROWS_FOR_AXES = 10_000


class Linear(NamedTuple):
    """Logits are `features @ weights + bias`, on features as they come from the encoder."""

    weights: Vectors
    bias: Vectors

    def logits(self, features: Vectors) -> NDArray[np.float64]:
        return np.asarray(features @ self.weights + self.bias, dtype=np.float64)

    def chances(self, features: Vectors) -> Vectors:
        """Of classes that exclude each other."""
        return probabilities(self.logits(features), multi_label=False).astype(np.float32)

    def named(self, name: str) -> dict[str, Vectors]:
        return {f"{name}.weight": self.weights, f"{name}.bias": self.bias}

    @classmethod
    def stored(cls, arrays: Mapping[str, Vectors], name: str) -> Self:
        return cls(arrays[f"{name}.weight"], arrays[f"{name}.bias"])


def probabilities(logits: NDArray[np.float64], multi_label: bool) -> NDArray[np.float64]:
    return _link(logits.T, multi_label)[0].T


def discounted(situations: Sequence[Hashable], discount: float = 0.5) -> NDArray[np.float64]:
    """Each row's importance. A video's frames are near copies, so n of one situation count as
    n ** (1 - discount), and a long stretch does not outvote other videos."""
    counts = Counter(situations)
    sizes = np.array([counts[situation] for situation in situations], float)
    return np.asarray(sizes**-discount)


class LogisticProblem:
    """Training data, prepared once for fits at any strength of regularisation.

    Unless they are to be `standardised`, features keep their scale, which sets each one's penalty.
    """

    def __init__(
        self, features: Vectors, labels: NDArray[Any], classes: int, standardised: bool = True
    ) -> None:
        self._multi_label = labels.ndim == 2
        present = labels if self._multi_label else labels[:, None] == np.arange(classes)
        self._always = np.asarray(present.all(axis=0))
        self._learnable = present.any(axis=0) & ~self._always
        self._targets = np.ascontiguousarray(present[:, self._learnable].T, dtype=np.float32)
        self._mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
        standard = features - self._mean
        spread = np.sqrt(np.einsum("ij,ij->j", standard, standard) / len(features))
        # A feature that hardly varies in training would otherwise swamp the rest on a new video.
        self._spread = np.maximum(spread, max(_LEAST_SPREAD * spread.mean(), np.float32(1e-6)))
        if not standardised:
            self._spread = np.ones_like(spread)
        standard /= self._spread
        self._axes = _principal_axes(standard)
        self._features = standard @ self._axes
        self._variances = np.einsum("ij,ij->j", self._features, self._features) / len(features)
        self._last: NDArray[np.float64] | None = None

    def fit(
        self,
        c: float,
        balanced: bool = False,
        tolerance: float = 1e-7,
        importance: NDArray[Any] | None = None,
    ) -> Linear:
        """Minimise `c` times the summed loss plus half the squared weights.

        Each frame is weighted by its `importance` or, if `balanced`, so that all classes count
        equally. Each fit starts from the one before, so a rising series of `c` is quick. A gain
        below `tolerance` ends it.
        """
        weights = np.zeros((len(self._mean), len(self._always)), np.float32)
        bias = np.where(self._always, _RULED_OUT, -_RULED_OUT).astype(np.float32)
        if self._learnable.any():
            targets = self._targets
            share = np.ones(targets.shape[1]) if importance is None else importance
            share = (share / share.sum()).astype(np.float32)
            if balanced:
                share = (1 / (len(targets) * targets.sum(axis=1))) @ targets
            self._last = solution = self._solve(c, share, tolerance)
            learned = self._axes @ solution[:-1] / self._spread[:, None]
            weights[:, self._learnable] = learned
            bias[self._learnable] = solution[-1] - self._mean @ learned
        return Linear(weights, bias)

    def _solve(self, c: float, share: Vectors, tolerance: float) -> NDArray[np.float64]:
        """The weights along the principal axes, and under them the bias."""
        from scipy.optimize import minimize

        features, targets = self._features, self._targets
        prior = targets @ share
        penalty = 1 / (c * len(features))
        curvature = np.outer([*self._variances, 1], prior * (1 - prior))
        curvature[:-1] += penalty
        scale = 1 / np.sqrt(curvature)

        def objective(scaled: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            solution = (scaled.reshape(scale.shape) * scale).astype(np.float32)
            along = solution[:-1]
            logits = np.add((features @ along).T, solution[-1:].T, order="C")
            predicted, normaliser = _link(logits, self._multi_label)
            losses = normaliser - np.einsum("ij,ij->j", logits, targets)
            errors = (predicted - targets) * share
            slope = (errors @ features).T + penalty * along
            loss = np.sum(losses * share, dtype=float) + penalty / 2 * np.sum(along**2, dtype=float)
            return float(loss), (np.vstack([slope, errors.sum(axis=1)]) * scale).ravel()

        if (start := self._last) is None:
            start = np.zeros(scale.shape)
            start[-1] = np.log(prior / (1 - prior) if self._multi_label else prior)
        options = {"maxiter": 500, "gtol": 1e-5, "ftol": tolerance}
        found = minimize(
            objective, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return np.asarray(found.x.reshape(scale.shape) * scale)


def _principal_axes(standard: Vectors) -> Vectors:
    """Orthonormal columns that span the rows. The best weights lie in that span."""
    if len(standard) < standard.shape[1]:
        energies, mixes = np.linalg.eigh(standard @ standard.T)
        kept = energies > 1e-6 * energies[-1]
        return np.asarray(standard.T @ (mixes[:, kept] / np.sqrt(energies[kept])))
    sample = standard[:: -(-len(standard) // _ROWS_FOR_AXES)]
    return np.linalg.eigh(sample.T @ sample).eigenvectors


def _link(logits: NDArray[Any], multi_label: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """From classes by frames: probabilities, and each frame's log of the normaliser."""
    if multi_label:
        small = np.exp(-np.abs(logits))
        softplus = np.maximum(logits, 0) + np.log1p(small)
        return np.where(logits > 0, 1, small) / (1 + small), softplus.sum(axis=0)
    top = logits.max(axis=0)
    powers = np.exp(logits - top)
    total = powers.sum(axis=0)
    return powers / total, np.log(total) + top
