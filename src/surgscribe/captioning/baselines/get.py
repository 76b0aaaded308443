"""The Global Enhanced Transformer (Ji et al. 2021), with its gate adaptive controller."""

import numpy as np
import torch
from torch import Tensor, nn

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
from surgscribe.captioning.neural.packing import Packing, take


class GlobalReader(Attention):
    """Attends to the regions, and adds the scene's global vector as far as a word's gate lets it.

    The memory's tokens are the regions, followed by one global vector for each scene.
    """

    def keys(self, tokens: Tensor, packing: Packing, *context: Tensor) -> Keys:
        return *super().keys(tokens[: -packing.count], packing), tokens[-packing.count :]

    def forward(self, tokens: Tensor, packing: Packing, keys: Keys) -> Tensor:
        scene = take(keys[3], packing.rows)
        gate = ((tokens * scene).sum(1, keepdim=True) * tokens.shape[1] ** -0.5).sigmoid()
        read: Tensor = super().forward(tokens, packing, keys) + gate * scene
        return read


class GlobalNetwork(Network):
    def __init__(
        self, settings: BaselineSettings, regions: Regions, words: int, places: int
    ) -> None:
        super().__init__()
        sizes = settings.width, settings.heads, settings.encoder_dropout
        self.regions = regions
        attentions = [Attention(*sizes) for _ in range(settings.layers)]
        self.layers = nn.ModuleList(EncoderLayer(settings, one) for one in attentions)
        self.norm = nn.LayerNorm(settings.width)
        self.across_layers = nn.LSTMCell(settings.width, settings.width)
        self.decoder = Decoder(settings, words, places, GlobalReader)

    def forward(self, batch: GraphBatch) -> Memory:
        tokens, regions = self.regions(batch)
        count = regions.count
        means = regions.spread(tokens, 1).sum((1, 2)) / tokens.new_tensor(regions.lengths[:, None])
        both = Packing(np.concatenate([regions.rows, np.arange(count)]), count, regions.device)
        levels = self.norm(every_level(self.layers, Memory(torch.cat([tokens, means]), both)))
        state = None
        for global_tokens in levels[-count:].unbind(1):
            state = self.across_layers(global_tokens, state)
        assert state is not None
        return Memory(torch.cat([levels[:-count, -1], state[0]]), regions)


class GlobalEnhanced(Baseline[BaselineSettings]):
    network_class = GlobalNetwork
