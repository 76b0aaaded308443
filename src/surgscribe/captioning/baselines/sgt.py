"""The Scene Graph-guided Transformer (Lin et al. 2022), which is built on the meshed decoder."""

from typing import Annotated

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor
from torch.nn import functional

from surgscribe.captioning.baselines.dpp import diverse_rows
from surgscribe.captioning.baselines.m2 import MeshedNetwork, with_slots
from surgscribe.captioning.baselines.transformer import Baseline, BaselineSettings
from surgscribe.captioning.neural.captioner import Network
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Attention, Keys
from surgscribe.captioning.neural.packing import Packing


class SceneGraphGuidedSettings(BaselineSettings):
    prototypes: PositiveInt = 12
    graph_share: Annotated[float, Field(ge=0, le=1)] = 0.3
    """How much of the attention follows the graph's links."""


class RelationAttention(Attention):
    """Also attends to prototype interactions, and leans toward a token's graph neighbours."""

    def __init__(self, settings: SceneGraphGuidedSettings) -> None:
        super().__init__(settings.width, settings.heads, settings.encoder_dropout)
        self.graph_share = settings.graph_share

    def keys(self, tokens: Tensor, packing: Packing, *context: Tensor) -> Keys:
        prototypes, links = context
        keys = with_slots(
            super().keys(tokens, packing), self.key(prototypes), self.value(prototypes)
        )
        return *keys, functional.pad(links, (0, len(prototypes)))

    def weigh(self, query: Tensor, keys: Keys) -> Tensor:
        return (1 - self.graph_share) * super().weigh(query, keys) + self.graph_share * keys[3]


def links_of(batch: GraphBatch, regions: Packing) -> Tensor:
    """With each interaction as a node between its instrument and the tissue: for each token, equal
    shares for itself and its neighbours. The shape is (scenes, 1, tokens, tokens)."""
    links = np.tile(np.eye(regions.longest, dtype=np.float32), (regions.count, 1, 1))
    scenes, interactions = regions.rows[len(batch.nodes) :], regions.columns[len(batch.nodes) :]
    for ends in (0, regions.columns[batch.active]):
        links[scenes, interactions, ends] = links[scenes, ends, interactions] = 1
    return torch.as_tensor(links / links.sum(2, keepdims=True), device=regions.device)[:, None]


class GuidedNetwork(MeshedNetwork):
    prototypes: Tensor

    def context(self, batch: GraphBatch, regions: Packing) -> tuple[Tensor, ...]:
        return self.regions.edge(self.prototypes), links_of(batch, regions)


class SceneGraphGuided(Baseline[SceneGraphGuidedSettings]):
    def build_network(self) -> Network:
        settings = self.settings
        attentions: list[Attention] = [RelationAttention(settings) for _ in range(settings.layers)]
        network = GuidedNetwork(
            settings, attentions, self.corpus.widths, len(self.words), self.max_length
        )
        edges = np.concatenate([graph.edges for graph in self.corpus.graphs])
        random = np.random.default_rng(self.seed)
        prototypes = np.zeros((settings.prototypes, edges.shape[1]), dtype=np.float32)
        sampled = diverse_rows(edges[edges.any(axis=1)], settings.prototypes, random)
        prototypes[: len(sampled)] = sampled
        network.register_buffer("prototypes", torch.from_numpy(prototypes))
        return network
