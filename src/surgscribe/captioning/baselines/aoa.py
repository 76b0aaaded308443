"""Attention on Attention (Huang et al. 2019), with the shared decoder in place of its LSTM."""

import torch
from torch import Tensor, nn

from surgscribe.captioning.baselines.transformer import Baseline, BaselineSettings, Regions
from surgscribe.captioning.neural.captioner import Network
from surgscribe.captioning.neural.decoder import Decoder, Memory
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Attention, Dropout, Keys
from surgscribe.captioning.neural.packing import Packing


class GatedAttention(Attention):
    """From the query and what it attended to come an information vector and a gate on it."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        # The gate's linear layer takes the place of the usual output projection.
        self.output = nn.Identity()
        self.gate = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.GLU())

    def forward(self, tokens: Tensor, packing: Packing, keys: Keys) -> Tensor:
        gated: Tensor = self.gate(torch.cat([tokens, super().forward(tokens, packing, keys)], 1))
        return gated


class RefiningLayer(nn.Module):
    """It has no feed-forward part: the gate is its non-linearity."""

    def __init__(self, settings: BaselineSettings) -> None:
        super().__init__()
        self.attention = GatedAttention(settings.width, settings.heads, settings.encoder_dropout)
        self.dropout = Dropout(settings.encoder_dropout)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, tokens: Tensor, packing: Packing) -> Tensor:
        attended = self.attention(tokens, packing, self.attention.keys(tokens, packing))
        refined: Tensor = self.norm(tokens + self.dropout(attended))
        return refined


class GatedNetwork(Network):
    def __init__(
        self, settings: BaselineSettings, regions: Regions, words: int, places: int
    ) -> None:
        super().__init__()
        self.regions = regions
        self.layers = nn.ModuleList(RefiningLayer(settings) for _ in range(settings.layers))
        self.decoder = Decoder(settings, words, places, GatedAttention)

    def forward(self, batch: GraphBatch) -> Memory:
        tokens, packing = self.regions(batch)
        for layer in self.layers:
            tokens = layer(tokens, packing)
        return Memory(tokens, packing)


class AttentionOnAttention(Baseline[BaselineSettings]):
    network_class = GatedNetwork
