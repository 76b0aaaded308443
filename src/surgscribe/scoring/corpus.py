"""Predictions and references as arrays of numbers, with each distinct text stored once."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Self, TypeVar

import numpy as np

from surgscribe.scoring.arrays import Ints, distinct, offsets_of

T = TypeVar("T")


def number(items: Iterable[T]) -> tuple[list[T], Ints]:
    """The distinct items in order of appearance, and each item's position among them."""
    numbers: defaultdict[T, int] = defaultdict(count().__next__)
    positions = np.fromiter(map(numbers.__getitem__, items), np.int64)
    return list(numbers), positions


@dataclass(frozen=True)
class Tokens:
    """Texts as the numbers of their words, end to end."""

    words: list[str]
    ids: Ints
    lengths: Ints

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> Self:
        lengths: list[int] = []

        def measured(text: Sequence[str]) -> Sequence[str]:
            lengths.append(len(text))
            return text

        words, ids = number(chain.from_iterable(map(measured, texts)))
        return cls(words, ids, np.array(lengths, np.int64))

    @property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    def places(self) -> tuple[Ints, Ints]:
        """For each token, its text, and how many tokens are left there counting itself."""
        texts = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return texts, self.offsets[1:][texts] - np.arange(len(texts))


@dataclass(frozen=True)
class Corpus:
    """Tokenised captions. A *pair* is a frame's prediction with one of its references."""

    texts: list[str]
    """Each distinct caption, as tokens joined by spaces."""
    predictions: Ints
    """The text of each frame's prediction."""
    references: Ints
    """The text of each pair's reference."""
    frames: Ints
    """The frame of each pair, ascending."""

    @classmethod
    def of(cls, predictions: Sequence[str], references: Sequence[Sequence[str]]) -> Self:
        texts, ids = number(chain(predictions, *references))
        frames = np.repeat(np.arange(len(references)), list(map(len, references)))
        return cls(texts, ids[: len(predictions)], ids[len(predictions) :], frames)

    @property
    def first_pairs(self) -> Ints:
        """Where each frame's pairs start."""
        return np.searchsorted(self.frames, np.arange(len(self.predictions)))

    def distinct_pairs(self) -> tuple[Ints, Ints, Ints]:
        """The predictions and references of the distinct pairs, and which one each pair is."""
        keys = self.predictions[self.frames] * len(self.texts) + self.references
        pairs, which = distinct(keys)
        return pairs // len(self.texts), pairs % len(self.texts), which
