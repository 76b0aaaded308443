"""The query memory Q: a [CLS] token, then typed tokens for the graph, its nodes and its edges."""

import numpy as np
import torch
from torch import nn

from surgscribe.captioning.grac.graph_encoder import Encoded
from surgscribe.captioning.grac.settings import GracSettings
from surgscribe.captioning.neural.decoder import Memory
from surgscribe.captioning.neural.layers import Encoder
from surgscribe.captioning.neural.packing import Indices, Packing, take

# The paper's 19 places. Further nodes and edges share the last ones, so that none is cut.
NODE_PLACES, EDGE_PLACES = 6, 12


class QueryEncoder(nn.Module):
    def __init__(self, settings: GracSettings, edge_width: int) -> None:
        super().__init__()
        width = settings.width
        self.graph = nn.Linear(settings.graph_width, width)
        self.node = nn.Linear(settings.graph_width, width)
        self.edge = nn.Linear(edge_width, width)
        self.cls, self.kinds, self.places = (
            nn.Parameter(0.02 * torch.randn(count, width))
            for count in (1, 3, 1 + NODE_PLACES + EDGE_PLACES)
        )
        self.moments = nn.Parameter(0.02 * torch.randn(3, width)) if settings.temporal else None
        self.transformer = Encoder(settings)

    def forward(self, encoded: Encoded, queries: Indices, moments: Indices) -> Memory:
        """The batch begins with the queries' frames: for each, its query and its moment (0 for
        the query's own frame, 1 for the one before, 2 for the one after)."""
        batch, packing, frames = encoded.batch, encoded.batch.packing, len(queries)
        nodes = int(packing.lengths[:frames].sum())
        active = batch.active[batch.active < nodes]
        edges = self.edge(take(batch.edges, active))
        parts = [
            self.graph(encoded.graphs[:frames]),
            self.node(encoded.nodes[:nodes]),
            edges,
            edges,
        ]

        node_places = 1 + packing.columns[:nodes].clip(max=NODE_PLACES - 1)
        edge_places = (
            1 + NODE_PLACES + (2 * (packing.columns[active] - 1)).clip(max=EDGE_PLACES - 2)
        )
        places = np.concatenate([np.zeros(frames), node_places, edge_places, edge_places + 1])
        kinds = np.repeat([0, 1, 2], [frames, nodes, 2 * len(active)])
        owners = np.concatenate(
            [np.arange(frames), packing.rows[:nodes], *[packing.rows[active]] * 2]
        )
        tokens = torch.cat(parts) + take(self.kinds, kinds) + take(self.places, places)
        if self.moments is not None:
            tokens = tokens + take(self.moments, moments[owners])

        count = int(queries.max()) + 1
        rows = Packing(np.concatenate([np.arange(count), queries[owners]]), count, packing.device)
        return Memory(self.transformer(torch.cat([self.cls.expand(count, -1), tokens]), rows), rows)
