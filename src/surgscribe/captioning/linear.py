"""Multinomial logistic regression as two arrays, which can be stored without a pickle."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from surgscribe.captioning.captioner import Weights
from surgscribe.graphs.graph import Features

_NEVER = -1e4
_WORTH_THREADS = 10_000_000
"""On fewer numbers than this, threads spend longer waiting for one another than they save."""


class Linear(NamedTuple):
    weight: Features
    bias: Features

    @classmethod
    def fit(
        cls,
        rows: Features,
        labels: Sequence[int],
        classes: int,
        inverse_penalty: float,
        importance: ArrayLike | None = None,
    ) -> Self:
        """A class with no example is never predicted."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        weight = np.zeros((rows.shape[1], classes), dtype=np.float32)
        bias = np.full(classes, _NEVER, dtype=np.float32)
        seen = np.unique(np.asarray(labels, dtype=np.int64))
        bias[seen] = 0
        used = np.flatnonzero(rows.any(axis=0))
        if len(seen) > 1 and len(used):
            threads = 1 if rows.size < _WORTH_THREADS else None
            with warnings.catch_warnings(), threadpool_limits(threads):
                warnings.simplefilter("ignore", ConvergenceWarning)
                model = LogisticRegression(C=inverse_penalty, max_iter=200)
                model.fit(rows[:, used], labels, importance)
            # For two classes scikit-learn gives only the second one's logit.
            fitted = seen[-len(model.coef_) :]
            weight[np.ix_(used, fitted)], bias[fitted] = model.coef_.T, model.intercept_
        return cls(weight, bias)

    def probabilities(self, rows: Features) -> Features:
        logits = rows @ self.weight + self.bias
        odds: Features = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def named(self, name: str) -> Weights:
        return {f"{name}.weight": self.weight, f"{name}.bias": self.bias}

    @classmethod
    def stored(cls, weights: Weights, name: str) -> Self:
        return cls(weights[f"{name}.weight"], weights[f"{name}.bias"])
