"""GRAC's trainable modules. An ablation simply lacks some."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from surgscribe.captioning.grac.comparison import Comparison, Conditioning
from surgscribe.captioning.grac.compatibility import CompatibilityHead, Questioner
from surgscribe.captioning.grac.graph_encoder import GraphEncoder
from surgscribe.captioning.grac.query_encoder import QueryEncoder
from surgscribe.captioning.grac.settings import GracSettings
from surgscribe.captioning.neural.captioner import Network
from surgscribe.captioning.neural.decoder import Decoder
from surgscribe.captioning.neural.layers import Encoder
from surgscribe.captioning.neural.packing import take
from surgscribe.captioning.neural.words import Distinct, WordEmbedding


class RetrievalHead(nn.Module):
    """Equation 1."""

    def __init__(self, width: int, embedding_width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, embedding_width)
        )

    def forward(self, graphs: Tensor) -> Tensor:
        return functional.normalize(self.layers(graphs).float(), dim=1)


class CaptionEncoder(nn.Module):
    def __init__(self, settings: GracSettings, words: int, places: int) -> None:
        super().__init__()
        width = settings.width
        self.embedding = WordEmbedding(words, places, width)
        self.transformer = Encoder(settings)
        self.project = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, captions: Sequence[tuple[int, ...]], conditioning: Tensor | None) -> Tensor:
        """Equation 3, for each word."""
        words, packing, copies = Distinct.of(captions, self.project.weight.device)
        encoded = self.transformer(self.embedding(words, packing.columns), packing)
        tokens = take(self.project(encoded), copies)
        normed: Tensor = self.norm(tokens if conditioning is None else tokens + conditioning)
        return normed


class GracNetwork(Network):
    def __init__(
        self,
        settings: GracSettings,
        widths: tuple[int, int],
        words: int,
        places: int,
        questioner: Questioner,
    ) -> None:
        super().__init__()
        node_width, edge_width = widths
        self.graph_encoder = GraphEncoder(settings, node_width, edge_width)
        self.query_encoder = QueryEncoder(settings, edge_width)
        self.decoder = Decoder(settings, words, places)
        if settings.retrieved:
            self.retrieval_head = RetrievalHead(settings.graph_width, settings.embedding_width)
            self.caption_encoder = CaptionEncoder(settings, words, places)
        if settings.compares:
            self.comparison = Comparison(settings, edge_width)
            self.conditioning = Conditioning(settings)
        if settings.supervises_compatibility:
            self.compatibility_head = CompatibilityHead(
                settings.comparison_width, len(questioner.actions), len(questioner.targets)
            )
