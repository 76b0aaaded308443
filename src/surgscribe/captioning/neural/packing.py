"""Rows of different lengths, kept without padding.

Most slots of a padded batch are empty. Tokens therefore stay in one flat tensor for every linear
layer, and are spread into rows only for attention.
"""

from functools import cached_property
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from surgscribe.scoring.arrays import count_up

Indices = NDArray[np.int64]


def indices(values: ArrayLike, device: torch.device) -> Tensor:
    return torch.as_tensor(np.asarray(values, dtype=np.int64), device=device)


def take(tensor: Tensor, rows: ArrayLike) -> Tensor:
    # Unlike `tensor[rows]`, this has a deterministic gradient on the CPU.
    return tensor.index_select(0, indices(rows, tensor.device))


class Packing:
    """Says which row each token of a flat tensor belongs to. A row's tokens keep their order."""

    def __init__(self, rows: ArrayLike, count: int, device: torch.device) -> None:
        self.rows: Indices = np.asarray(rows, dtype=np.int64)
        self.count = count
        self.device = device
        self.lengths = np.bincount(self.rows, minlength=count)
        self.longest = int(self.lengths.max())
        self.columns = np.empty_like(self.rows)
        self.columns[np.argsort(self.rows, kind="stable")] = count_up(self.lengths)
        self._slots: dict[int, Tensor] = {}

    @classmethod
    def of_lengths(cls, lengths: ArrayLike, device: torch.device) -> Self:
        sizes = np.asarray(lengths, dtype=np.int64)
        return cls(np.repeat(np.arange(len(sizes)), sizes), len(sizes), device)

    @cached_property
    def starts(self) -> Indices:
        """Each row's first token, where rows follow one another."""
        starts: Indices = self.lengths.cumsum() - self.lengths
        return starts

    @cached_property
    def mask(self) -> Tensor:
        """Added to attention scores of shape (rows, heads, queries, keys), it hides empty slots."""
        empty = np.arange(self.longest) >= self.lengths[:, None]
        mask = np.where(empty, -np.inf, 0).astype(np.float32)
        return torch.as_tensor(mask, device=self.device)[:, None, None]

    def spread(self, tokens: Tensor, heads: int) -> Tensor:
        """(tokens, heads * width) to (rows, heads, longest, width), with zeros in empty slots."""
        width = tokens.shape[1] // heads
        grid = tokens.new_zeros(self.count * heads * self.longest, width)
        grid.index_copy_(0, self._slots_for(heads), tokens.reshape(-1, width))
        return grid.view(self.count, heads, self.longest, width)

    def gather(self, grid: Tensor) -> Tensor:
        """The inverse of `spread`."""
        _, heads, _, width = grid.shape
        tokens = grid.reshape(-1, width).index_select(0, self._slots_for(heads))
        return tokens.view(-1, heads * width)

    def _slots_for(self, heads: int) -> Tensor:
        if heads not in self._slots:
            lines = self.rows[:, None] * heads + np.arange(heads)
            slots = lines * self.longest + self.columns[:, None]
            self._slots[heads] = indices(slots.ravel(), self.device)
        return self._slots[heads]
