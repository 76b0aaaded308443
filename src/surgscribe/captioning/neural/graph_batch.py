"""Several graphs as flat tensors."""

from collections.abc import Sequence

import numpy as np
import torch

from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.neural.packing import Packing


class GraphBatch:
    def __init__(
        self, graphs: Sequence[Graph], device: torch.device, with_edges: bool = True
    ) -> None:
        self.packing = Packing.of_lengths([len(graph.nodes) for graph in graphs], device)
        edges = np.concatenate([graph.edges for graph in graphs]) * np.float32(with_edges)
        self.nodes = torch.as_tensor(
            np.concatenate([graph.nodes for graph in graphs]), device=device
        )
        self.edges = torch.as_tensor(edges, device=device)
        """Each node's edge to its tissue."""
        self.active = np.flatnonzero(edges.any(axis=1))
        """The nodes whose edge is not zero."""
