"""Transformer layers on packed tokens. They compute what PyTorch's own compute on padded ones."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.neural.packing import Packing
from surgscribe.captioning.neural.settings import NeuralSettings

Keys = tuple[Tensor, ...]
"""What attention reads. Each tensor has one entry for each row, so rows can be selected."""

_NOISE_LENGTH = 1 << 21


class Dropout(nn.Module):
    """On a CPU, drawing a mask costs as much as the layer before it. This cuts each mask from a
    random place in one long stretch of noise instead."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        size = values.numel()
        if not (self.training and self.rate):
            return values
        if not values.is_cpu or size > _NOISE_LENGTH // 2:
            return functional.dropout(values, self.rate)
        start = int(torch.randint(_NOISE_LENGTH - size, ()))
        return values * _noise(self.rate, values.dtype)[start : start + size].view(values.shape)


@lru_cache(maxsize=8)
def _noise(rate: float, dtype: torch.dtype) -> Tensor:
    kept = np.random.default_rng(0).random(_NOISE_LENGTH) >= rate
    return torch.from_numpy(kept / (1 - rate)).to(dtype)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value = (nn.Linear(width, width) for _ in range(3))
        self.output: nn.Module = nn.Linear(width, width)
        self.dropout = Dropout(dropout)
        for projection in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(projection.weight, gain=0.5**0.5)
            nn.init.zeros_(projection.bias)

    def keys(self, tokens: Tensor, packing: Packing, *context: Tensor) -> Keys:
        """Keys, values and mask. `context` is for kinds of attention that read more than tokens."""
        keys, values = (packing.spread(part(tokens), self.heads) for part in (self.key, self.value))
        return keys, values, packing.mask

    def forward(self, tokens: Tensor, packing: Packing, keys: Keys) -> Tensor:
        query = packing.spread(self.query(tokens), self.heads)
        attended: Tensor = self.output(
            packing.gather(self.dropout(self.weigh(query, keys)) @ keys[1])
        )
        return attended

    def weigh(self, query: Tensor, keys: Keys) -> Tensor:
        key, _, mask = keys[:3]
        return torch.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, hidden), nn.ReLU(inplace=True), Dropout(dropout), nn.Linear(hidden, width)
    )


class EncoderLayer(nn.Module):
    """A pre-norm layer."""

    def __init__(self, settings: NeuralSettings, attention: Attention) -> None:
        super().__init__()
        width, dropout = settings.width, settings.encoder_dropout
        self.attention = attention
        self.feed_forward = feed_forward(width, settings.feed_forward, dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = Dropout(dropout)

    def forward(self, tokens: Tensor, packing: Packing, *context: Tensor) -> Tensor:
        normed = self.norms[0](tokens)
        attended = self.attention(normed, packing, self.attention.keys(normed, packing, *context))
        tokens = tokens + self.dropout(attended)
        result: Tensor = tokens + self.dropout(self.feed_forward(self.norms[1](tokens)))
        return result


class Encoder(nn.Module):
    def __init__(self, settings: NeuralSettings) -> None:
        super().__init__()
        sizes = settings.width, settings.heads, settings.encoder_dropout
        self.layers = nn.ModuleList(
            EncoderLayer(settings, Attention(*sizes)) for _ in range(settings.layers)
        )
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, packing: Packing) -> Tensor:
        for layer in self.layers:
            tokens = layer(tokens, packing)
        normed: Tensor = self.norm(tokens)
        return normed
