"""The captioners' logistic regression: features keep their scale, and rows have weights.

`core.logistic` standardises its features, and a captioner sets each one's penalty by scaling it.
"""

import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from surgscribe.core.logistic import Linear
from surgscribe.graphs.graph import Features

_NEVER = -1e4
_WORTH_THREADS = 10_000_000
"""On fewer numbers than this, threads spend longer waiting for one another than they save."""


def fit_softmax(
    rows: Features,
    labels: Sequence[int],
    classes: int,
    inverse_penalty: float,
    importance: ArrayLike | None = None,
) -> Linear:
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
    return Linear(weight, bias)


def class_chances(model: Linear, rows: Features) -> Features:
    logits = rows @ model.weights + model.bias
    odds: Features = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
