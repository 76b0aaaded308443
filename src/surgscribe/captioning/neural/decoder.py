"""The caption decoder. Models differ in the module with which it reads their memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from surgscribe.captioning.neural.layers import Attention, Dropout, Keys, feed_forward
from surgscribe.captioning.neural.packing import Packing, take
from surgscribe.captioning.neural.settings import NeuralSettings
from surgscribe.captioning.neural.words import END, START, UNKNOWN, Distinct, WordEmbedding


class Memory(NamedTuple):
    """What the decoder may attend to: one row for each scene."""

    tokens: Tensor
    packing: Packing


class MemoryReader(Protocol):
    def keys(self, tokens: Tensor, packing: Packing) -> Keys: ...

    def __call__(self, tokens: Tensor, packing: Packing, keys: Keys) -> Tensor: ...


class DecoderLayer(nn.Module):
    """A post-norm layer, in two halves so that search can cache what comes between."""

    def __init__(self, settings: NeuralSettings, reader: MemoryReader) -> None:
        super().__init__()
        width, dropout = settings.width, settings.decoder_dropout
        self.attention = Attention(width, settings.heads, dropout)
        self.reader = reader
        self.feed_forward = feed_forward(width, settings.feed_forward, dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.dropout = Dropout(dropout)

    def look_back(self, tokens: Tensor, packing: Packing, earlier: Keys) -> Tensor:
        return self._add(0, tokens, self.attention(tokens, packing, earlier))

    def read(self, tokens: Tensor, packing: Packing, memory: Keys) -> Tensor:
        tokens = self._add(1, tokens, self.reader(tokens, packing, memory))
        return self._add(2, tokens, self.feed_forward(tokens))

    def _add(self, norm: int, tokens: Tensor, update: Tensor) -> Tensor:
        normed: Tensor = self.norms[norm](tokens + self.dropout(update))
        return normed


class Decoder(nn.Module):
    def __init__(
        self,
        settings: NeuralSettings,
        words: int,
        places: int,
        reader: Callable[[int, int, float], MemoryReader] = Attention,
    ) -> None:
        super().__init__()
        self.embedding = WordEmbedding(words, places, settings.width)
        self.layers = [
            DecoderLayer(settings, reader(settings.width, settings.heads, settings.decoder_dropout))
            for _ in range(settings.layers)
        ]
        self.stack = nn.ModuleList(self.layers)
        self.output = nn.Linear(settings.width, words)

    def forward(self, captions: Sequence[tuple[int, ...]], memory: Memory) -> Tensor:
        """The logits of the word after each word."""
        device = memory.tokens.device
        packing = Packing.of_lengths([len(caption) for caption in captions], device)
        future = torch.full((packing.longest,) * 2, -torch.inf, device=device).triu(1)
        words, rows, copies = Distinct.of(captions, device)
        tokens = self.embedding(words, rows.columns)
        for layer in self.layers:
            keys, values, _ = layer.attention.keys(tokens, rows)
            tokens = layer.look_back(tokens, rows, (keys, values, future))
            if rows is not packing:
                # Equal captions differ only once they have read their scenes.
                tokens, rows = take(tokens, copies), packing
            tokens = layer.read(tokens, packing, layer.reader.keys(*memory))
        logits: Tensor = self.output(tokens)
        return logits


class DecoderStepper:
    """Decodes a word at a time. A scene's beams share its memory, and earlier words are cached."""

    def __init__(self, decoder: Decoder, memory: Memory) -> None:
        self._decoder = decoder
        self._device = memory.tokens.device
        self._memories = [layer.reader.keys(*memory) for layer in decoder.layers]
        self._earlier: list[Keys] = []
        self._place = self._scenes = self._beams = 0

    def step(self, words: Tensor) -> Tensor:
        self._scenes, self._beams = words.shape
        by_beam = Packing.of_lengths([1] * words.numel(), self._device)
        by_scene = Packing.of_lengths([self._beams] * self._scenes, self._device)
        tokens = self._decoder.embedding(words.flatten().to(self._device), np.array([self._place]))
        earlier, self._earlier = self._earlier, []
        for depth, layer in enumerate(self._decoder.layers):
            keys, values, no_mask = layer.attention.keys(tokens, by_beam)
            if earlier:
                keys = torch.cat([earlier[depth][0], keys], 2)
                values = torch.cat([earlier[depth][1], values], 2)
            self._earlier.append((keys, values))
            tokens = layer.look_back(tokens, by_beam, (keys, values, no_mask))
            tokens = layer.read(tokens, by_scene, self._memories[depth])
        scores: Tensor = self._decoder.output(tokens).log_softmax(-1)
        scores[:, [START, UNKNOWN] if self._place else [START, UNKNOWN, END]] = -torch.inf
        self._place += 1
        return scores.view(*words.shape, -1)

    def keep(self, scenes: Tensor, beams: Tensor) -> None:
        rows = (scenes[:, None] * self._beams + beams).flatten()
        self._earlier = _select(self._earlier, rows.to(self._device))
        if len(scenes) < self._scenes:
            self._memories = _select(self._memories, scenes.to(self._device))


def _select(layers: list[Keys], rows: Tensor) -> list[Keys]:
    return [tuple(tensor.index_select(0, rows) for tensor in keys) for keys in layers]
