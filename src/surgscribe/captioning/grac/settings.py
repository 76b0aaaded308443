"""GRAC's settings: the paper's Table 6, and the switches of its Table 3."""

from typing import Self

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from surgscribe.captioning.neural.settings import NeuralSettings, Rate


class GracSettings(NeuralSettings):
    edges: bool = True
    retrieved: NonNegativeInt = 3
    """K. With 0 there is no retrieval, and so no comparison."""
    comparison: bool = True
    compatibility_weight: NonNegativeFloat = 0.1
    retrieval_weight: NonNegativeFloat = 0.1
    temporal: bool = False
    copy_top_caption: bool = False
    """Answer with the best retrieved caption instead of decoding."""

    graph_width: PositiveInt = 512
    graph_layers: PositiveInt = 2
    graph_dropout: Rate = 0.057
    embedding_width: PositiveInt = 128
    projection_width: PositiveInt = 128
    comparison_width: PositiveInt = 256
    state_width: PositiveInt = 32

    caption_dropout: Rate = 0.3
    all_captions_dropout: Rate = 0.1
    temperature: PositiveFloat = 0.1
    refresh_steps: PositiveInt = 10
    positive_pairs: NonNegativeInt = 8
    hard_negatives: NonNegativeInt = 16
    random_scenes: NonNegativeInt = 32

    @property
    def compares(self) -> bool:
        return self.comparison and self.retrieved > 0

    @property
    def supervises_compatibility(self) -> bool:
        return self.compares and self.compatibility_weight > 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.graph_width % self.heads:
            raise ValueError("graph_width must be a multiple of heads")
        if self.copy_top_caption and not self.retrieved:
            raise ValueError("copy_top_caption needs retrieval")
        return self
