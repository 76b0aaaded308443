"""The Meshed-Memory Transformer (Cornia et al. 2020)."""

from functools import partial
from itertools import chain

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.baselines.transformer import (
    Baseline,
    BaselineSettings,
    Regions,
    every_level,
)
from surgscribe.captioning.neural.captioner import Network
from surgscribe.captioning.neural.decoder import Decoder, Memory
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Attention, EncoderLayer, Keys
from surgscribe.captioning.neural.packing import Packing


class MeshedMemorySettings(BaselineSettings):
    memory_slots: PositiveInt = 40


def with_slots(keys: Keys, slot_keys: Tensor, slot_values: Tensor) -> Keys:
    """Append keys and values of shape (slots, width) that every row can attend to."""
    key, value, mask = keys
    rows, heads, _, width = key.shape

    def append(own: Tensor, slots: Tensor) -> Tensor:
        by_head = slots.view(len(slots), heads, width).transpose(0, 1)
        return torch.cat([own, by_head.expand(rows, -1, -1, -1)], 2)

    return (
        append(key, slot_keys),
        append(value, slot_values),
        functional.pad(mask, (0, len(slot_keys))),
    )


class SlotAttention(Attention):
    """Also attends to learned slots, which hold what does not depend on the scene."""

    def __init__(self, settings: MeshedMemorySettings) -> None:
        super().__init__(settings.width, settings.heads, settings.encoder_dropout)
        shape = settings.memory_slots, settings.width
        self.slot_keys = nn.Parameter(
            torch.randn(shape) * (settings.width / settings.heads) ** -0.5
        )
        self.slot_values = nn.Parameter(torch.randn(shape) * settings.memory_slots**-0.5)

    def keys(self, tokens: Tensor, packing: Packing, *context: Tensor) -> Keys:
        return with_slots(super().keys(tokens, packing), self.slot_keys, self.slot_values)


class MeshedReader(nn.Module):
    """Attends to the output of every encoder layer, and sums the results through learned gates."""

    def __init__(self, width: int, heads: int, dropout: float, levels: int) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.gates = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(levels))

    def keys(self, tokens: Tensor, packing: Packing) -> Keys:
        return tuple(chain(*(self.attention.keys(level, packing) for level in tokens.unbind(1))))

    def forward(self, tokens: Tensor, packing: Packing, keys: Keys) -> Tensor:
        total = torch.zeros_like(tokens)
        for level, gate in enumerate(self.gates):
            read = self.attention(tokens, packing, keys[3 * level : 3 * level + 3])
            total = total + gate(torch.cat([tokens, read], 1)).sigmoid() * read
        scaled: Tensor = total / len(self.gates) ** 0.5
        return scaled


class MeshedNetwork(Network):
    def __init__(
        self,
        settings: BaselineSettings,
        attentions: list[Attention],
        widths: tuple[int, int],
        words: int,
        places: int,
    ) -> None:
        super().__init__()
        self.regions = Regions(settings, widths)
        self.layers = nn.ModuleList(EncoderLayer(settings, one) for one in attentions)
        self.norm = nn.LayerNorm(settings.width)
        self.decoder = Decoder(
            settings, words, places, partial(MeshedReader, levels=settings.layers)
        )

    def forward(self, batch: GraphBatch) -> Memory:
        regions = self.regions(batch)
        levels = every_level(self.layers, regions, *self.context(batch, regions.packing))
        return Memory(self.norm(levels), regions.packing)

    def context(self, batch: GraphBatch, regions: Packing) -> tuple[Tensor, ...]:
        return ()


class MeshedMemory(Baseline[MeshedMemorySettings]):
    def build_network(self) -> Network:
        attentions: list[Attention] = [
            SlotAttention(self.settings) for _ in range(self.settings.layers)
        ]
        return MeshedNetwork(
            self.settings, attentions, self.corpus.widths, len(self.words), self.max_length
        )
