"""The plain Transformer (Vaswani et al. 2017), and the input that all baselines share."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.captioning.neural.captioner import Network, NeuralCaptioner
from surgscribe.captioning.neural.decoder import Decoder, Memory
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Dropout, Encoder
from surgscribe.captioning.neural.packing import Packing, take
from surgscribe.captioning.neural.settings import NeuralSettings
from surgscribe.core.scene import Evidence


class BaselineSettings(NeuralSettings):
    learning_rate: PositiveFloat = 1e-4
    decoder_learning_rate: PositiveFloat | None = None
    select_by: Literal["loss", "cider_d"] = "cider_d"


S = TypeVar("S", bound=BaselineSettings)


class Regions(nn.Module):
    """An unordered set of tokens: one for each node, then one for each active interaction."""

    def __init__(self, settings: BaselineSettings, widths: tuple[int, int]) -> None:
        super().__init__()
        self.node, self.edge = (
            nn.Sequential(
                nn.Linear(width, settings.width),
                nn.ReLU(),
                Dropout(settings.encoder_dropout),
                nn.LayerNorm(settings.width),
            )
            for width in widths
        )

    def forward(self, batch: GraphBatch) -> Memory:
        tokens = torch.cat([self.node(batch.nodes), self.edge(take(batch.edges, batch.active))])
        nodes = batch.packing
        rows = np.concatenate([nodes.rows, nodes.rows[batch.active]])
        return Memory(tokens, Packing(rows, nodes.count, nodes.device))


class Baseline(NeuralCaptioner[S]):
    """Its network maps a batch of graphs to the decoder's memory."""

    network_class: Callable[[S, Regions, int, int], Network]

    def build_network(self) -> Network:
        regions = Regions(self.settings, self.corpus.widths)
        return self.network_class(self.settings, regions, len(self.words), self.max_length)

    def remember(
        self, queries: Sequence[Graph], frames: Neighbours[Graph]
    ) -> tuple[Memory, list[tuple[Evidence, ...]]]:
        return self.network(GraphBatch(queries, self.device)), [()] * len(queries)


def every_level(layers: nn.ModuleList, regions: Memory, *context: Tensor) -> Tensor:
    """The output of each layer: (tokens, layers, width)."""
    levels = [regions.tokens]
    for layer in layers:
        levels.append(layer(levels[-1], regions.packing, *context))
    return torch.stack(levels[1:], 1)


class TransformerNetwork(Network):
    def __init__(
        self, settings: BaselineSettings, regions: Regions, words: int, places: int
    ) -> None:
        super().__init__()
        self.regions = regions
        self.encoder = Encoder(settings)
        self.decoder = Decoder(settings, words, places)

    def forward(self, batch: GraphBatch) -> Memory:
        tokens, packing = self.regions(batch)
        return Memory(self.encoder(tokens, packing), packing)


class Transformer(Baseline[BaselineSettings]):
    network_class = TransformerNetwork
