"""Sample a diverse subset with a determinantal point process (Kulesza and Taskar 2012)."""

import numpy as np
from numpy.typing import NDArray

from surgscribe.captioning.graphs.graph import Features

Floats = NDArray[np.float64]

# The kernel is decomposed in cubic time, so it is built on a random draw of the rows.
_CANDIDATES = 512


def diverse_rows(rows: Features, count: int, random: np.random.Generator) -> Features:
    """At most `count` rows, by a k-DPP with a Gaussian kernel."""
    candidates = np.unique(rows[random.permutation(len(rows))[:_CANDIDATES]], axis=0)
    if len(candidates) <= count:
        return candidates
    products = candidates.astype(np.float64) @ candidates.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    return candidates[sample_k_dpp(np.exp(-distances / distances.mean()), count, random)]


def sample_k_dpp(kernel: Floats, count: int, random: np.random.Generator) -> list[int]:
    """A subset of that size, with probability in proportion to the determinant of its kernel."""
    values, vectors = np.linalg.eigh(kernel)
    basis = vectors[:, _choose_eigenvectors(values.clip(min=1e-12), count, random)]
    projection = basis @ basis.T
    chosen = []
    for _ in range(count):
        shares = projection.diagonal().clip(min=0)
        chosen.append(item := int(random.choice(len(kernel), p=shares / shares.sum())))
        projection = projection - np.outer(projection[item], projection[item]) / shares[item]
    return chosen


def _choose_eigenvectors(values: Floats, count: int, random: np.random.Generator) -> list[int]:
    # sums[k, n] adds up the products of all k values among the first n.
    sums = np.zeros((count + 1, len(values) + 1))
    sums[0] = 1
    for size in range(1, count + 1):
        sums[size, 1:] = np.cumsum(values * sums[size - 1, :-1])
    chosen: list[int] = []
    for last in reversed(range(len(values))):
        needed = count - len(chosen)
        if (
            needed
            and random.random() * sums[needed, last + 1] <= values[last] * sums[needed - 1, last]
        ):
            chosen.append(last)
    return chosen
