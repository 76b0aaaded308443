"""Words as numbers, and numbers as vectors."""

from collections.abc import Iterable, Sequence
from itertools import chain

import torch
from torch import Tensor, nn

from surgscribe.captioning.neural.packing import Indices, Packing, indices, take

START, END, UNKNOWN = range(3)


class Words:
    def __init__(self, captions: Iterable[Sequence[str]]) -> None:
        self.words = ["<start>", "<end>", "<unknown>", *sorted(set(chain(*captions)))]
        self._numbers = {word: number for number, word in enumerate(self.words) if number > UNKNOWN}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._numbers.get(word, UNKNOWN) for word in words]

    def decode(self, numbers: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.words[number] for number in numbers)


def pack(captions: Sequence[Sequence[int]], device: torch.device) -> tuple[Tensor, Packing]:
    packing = Packing.of_lengths([len(caption) for caption in captions], device)
    return indices(list(chain(*captions)), device), packing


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
