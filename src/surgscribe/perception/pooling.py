"""Vectors of boxes, pooled from a picture's grid of patches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.scene import Box
from surgscribe.encoders.cache import Vectors

_INSIDE, _AROUND = 1 / 4, 2 / 3
"""Standard deviations of a bell, in sides of its box."""


def bells(boxes: Sequence[Box] | Vectors, shape: Sequence[int], spread: float = _INSIDE) -> Vectors:
    """For each box, a weight for each patch that falls from 1 at its centre.

    Unlike a sharp edge, this hardly changes when a predicted box is somewhat off.
    """
    sides = np.asarray(boxes, np.float32).reshape(-1, 2, 2).clip(0, 1)

    def along(axis: int, count: int) -> Vectors:
        places = (np.arange(count, dtype=np.float32) + 0.5) / count
        start, stop = sides[:, 0, axis, None], sides[:, 1, axis, None]
        width = np.maximum((stop - start) * spread, 0.5 / count)
        weights: Vectors = np.exp(-0.5 * ((places - (start + stop) / 2) / width) ** 2)
        return np.asarray(weights / weights.max(axis=1, keepdims=True), np.float32)

    return along(1, shape[0])[:, :, None] * along(0, shape[1])[:, None, :]


def box_means(grid: NDArray[Any], boxes: Sequence[Box] | Vectors) -> tuple[Vectors, Vectors]:
    """For each box, the mean of a grid's features inside it and around it."""
    rows, columns, features = grid.shape
    weights = np.concatenate([bells(boxes, grid.shape), bells(boxes, grid.shape, _AROUND)])
    weights = weights.reshape(2 * len(boxes), rows * columns)
    patches = grid.reshape(rows * columns, features).astype(np.float32)
    means = weights / weights.sum(axis=1, keepdims=True) @ patches
    return means[: len(boxes)], means[len(boxes) :]
