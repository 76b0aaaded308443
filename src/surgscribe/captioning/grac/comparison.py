"""Compare matched instruments (equation 2), and condition retrieved words on that (equation 3)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.grac.matching import Matching, State
from surgscribe.captioning.grac.settings import GracSettings
from surgscribe.captioning.neural.packing import indices


class Comparison(nn.Module):
    def __init__(self, settings: GracSettings, edge_width: int) -> None:
        super().__init__()
        narrow, width = settings.projection_width, settings.comparison_width
        self.node = nn.Linear(settings.graph_width, narrow)
        self.edge = nn.Linear(edge_width, narrow, bias=False)
        self.combine = nn.Sequential(
            nn.Linear(7 * narrow + 1, width),
            nn.GELU(),
            nn.Linear(width, width),
            nn.LayerNorm(width),
        )

    def forward(
        self, nodes: tuple[Tensor, Tensor], edges: tuple[Tensor, Tensor], similarity: Tensor
    ) -> Tensor:
        """Each pair of arguments is the query's, then the retrieved scene's."""
        q, r = map(self.node, nodes)
        edge_q, edge_r = map(self.edge, edges)
        parts = [q, r, q - r, q * r, edge_q, edge_r, edge_q - edge_r, similarity[:, None]]
        compared: Tensor = self.combine(torch.cat(parts, 1))
        return compared


class Conditioning(nn.Module):
    """The term W_u [v; m] of equation 3."""

    def __init__(self, settings: GracSettings) -> None:
        super().__init__()
        self.states = nn.Embedding(len(State), settings.state_width)
        self.project = nn.Linear(
            settings.comparison_width + settings.state_width, settings.width, bias=False
        )

    def forward(
        self, compared: Tensor, matchings: Sequence[Matching], kept: Sequence[int]
    ) -> Tensor:
        """For each word of the kept captions. `compared` has a row for each match of all."""
        firsts = np.cumsum([0, *(len(matching.matches) for matching in matchings)])
        bags = [
            [firsts[hit] + at for at in bag]
            for hit in kept
            for bag in matchings[hit].matches_of_words
        ]
        offsets = np.cumsum([0, *map(len, bags)])[:-1]
        states = [state for hit in kept for state in matchings[hit].states]
        # Projecting before averaging gives the same, and there are fewer matches than words.
        for_matches, for_states = self.project.weight.tensor_split([compared.shape[1]], 1)
        means = functional.embedding_bag(
            indices([row for bag in bags for row in bag], compared.device),
            functional.linear(compared, for_matches).float(),
            indices(offsets, compared.device),
            mode="mean",
        )
        by_state = functional.linear(self.states.weight, for_states)
        return means + by_state.index_select(0, indices(states, compared.device))
