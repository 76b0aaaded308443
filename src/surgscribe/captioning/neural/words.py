"""Words as numbers, and numbers as vectors."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor, nn

from surgscribe.captioning.neural.packing import Indices, Packing, indices, take
from surgscribe.scoring.arrays import spread
from surgscribe.scoring.corpus import number

START, END, UNKNOWN = range(3)


class Words:
    def __init__(self, captions: Iterable[Sequence[str]]) -> None:
        self.words = ["<start>", "<end>", "<unknown>", *sorted(set(chain(*captions)))]
        self._numbers = {word: number for number, word in enumerate(self.words) if number > UNKNOWN}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, words: Iterable[str]) -> tuple[int, ...]:
        return tuple(self._numbers.get(word, UNKNOWN) for word in words)

    def decode(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.words[number] for number in numbers)


class Distinct(NamedTuple):
    """The distinct captions of a batch. There are few, so work on words alone is done once each."""

    words: Tensor
    packing: Packing
    copies: Indices
    """For each word of the whole batch, its place in `words`."""

    @classmethod
    def of(cls, captions: Sequence[tuple[int, ...]], device: torch.device) -> "Distinct":
        distinct, rows = number(captions)
        packing = Packing.of_lengths([len(caption) for caption in distinct], device)
        _, copies = spread(packing.starts[rows], packing.lengths[rows])
        return cls(indices(list(chain(*distinct)), device), packing, copies)


class WordEmbedding(nn.Module):
    def __init__(self, words: int, places: int, width: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, width)
        self.places = nn.Embedding(places, width)

    def forward(self, words: Tensor, places: Indices) -> Tensor:
        # A development caption may be longer than any in training.
        last = self.places.num_embeddings - 1
        embedded: Tensor = self.words(words) + take(self.places.weight, places.clip(max=last))
        return embedded
