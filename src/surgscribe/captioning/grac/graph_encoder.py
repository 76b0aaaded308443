"""Edge-aware GATv2 (Brody et al. 2022) on fully connected graphs, and attention pooling."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.grac.settings import GracSettings
from surgscribe.captioning.neural.graph_batch import GraphBatch
from surgscribe.captioning.neural.layers import Dropout
from surgscribe.captioning.neural.packing import indices, take
from surgscribe.scoring.arrays import count_up


class Encoded(NamedTuple):
    batch: GraphBatch
    nodes: Tensor
    graphs: Tensor


class Pairs:
    """Every ordered pair of nodes of each graph, a node with itself included."""

    def __init__(self, batch: GraphBatch) -> None:
        self.packing = packing = batch.packing
        device, sizes = packing.device, packing.lengths[packing.rows]
        receivers = np.repeat(np.arange(len(sizes)), sizes)
        senders = count_up(sizes)
        self.receivers = indices(receivers, device)
        self.senders = indices(packing.starts[packing.rows[receivers]] + senders, device)
        lines = packing.rows[receivers] * packing.longest + packing.columns[receivers]
        self.slots = indices(lines * packing.longest + senders, device)

        first_pair = sizes.cumsum() - sizes
        tissues = packing.starts[packing.rows[batch.active]]
        to_tissue = first_pair[tissues] + packing.columns[batch.active]
        self.with_edge = indices(np.concatenate([first_pair[batch.active], to_tissue]), device)
        self.edges = take(batch.edges, batch.active)


class GraphAttention(nn.Module):
    """Equals torch_geometric's `GATv2Conv` plus a residual connection, but projects only non-zero
    edges, and each once for its two directions."""

    def __init__(self, nodes: int, edges: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.sender, self.receiver = nn.Linear(nodes, width), nn.Linear(nodes, width)
        self.edge = nn.Linear(edges, width, bias=False)
        self.residual = nn.Identity() if nodes == width else nn.Linear(nodes, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))
        self.attention = nn.Parameter(torch.empty(heads, width // heads))
        self.dropout = Dropout(dropout)
        for weight in (self.sender.weight, self.receiver.weight, self.edge.weight, self.attention):
            nn.init.xavier_uniform_(weight)

    def forward(self, nodes: Tensor, pairs: Pairs) -> Tensor:
        packing, heads = pairs.packing, len(self.attention)
        sent = self.sender(nodes)
        mixed = sent.index_select(0, pairs.senders)
        mixed += self.receiver(nodes).index_select(0, pairs.receivers)
        mixed.index_add_(0, pairs.with_edge, self.edge(pairs.edges).repeat(2, 1))
        scores = functional.leaky_relu_(mixed, 0.2) @ torch.block_diag(*self.attention).T

        grid = scores.new_zeros(packing.count * packing.longest**2, heads)
        grid = grid.index_copy(0, pairs.slots, scores)
        grid = grid.view(packing.count, packing.longest, packing.longest, heads).movedim(3, 1)
        weights = self.dropout((grid + packing.mask).softmax(-1))
        received = packing.gather(weights @ packing.spread(sent, heads))
        updated: Tensor = received + self.bias + self.residual(nodes)
        return updated


class GraphEncoder(nn.Module):
    def __init__(self, settings: GracSettings, node_width: int, edge_width: int) -> None:
        super().__init__()
        width = settings.graph_width
        self.layers = nn.ModuleList(
            GraphAttention(inputs, edge_width, width, settings.heads, settings.graph_dropout)
            for inputs in [node_width] + [width] * (settings.graph_layers - 1)
        )
        self.gate = nn.Linear(width, 1, bias=False)

    def forward(self, batch: GraphBatch) -> Encoded:
        pairs, packing, nodes = Pairs(batch), batch.packing, batch.nodes
        for layer in self.layers:
            nodes = functional.elu(layer(nodes, pairs))
        weights = (packing.spread(self.gate(nodes), 1).mT + packing.mask).softmax(-1)
        return Encoded(batch, nodes, (weights @ packing.spread(nodes, 1)).flatten(1))
