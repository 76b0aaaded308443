"""Settings that every neural captioner has. The defaults are the GRAC paper's (its Table 6)."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from surgscribe.captioning.captioner import Settings

Rate = Annotated[float, Field(ge=0, lt=1)]


class NeuralSettings(Settings):
    width: PositiveInt = 384
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 1536
    layers: PositiveInt = 2
    encoder_dropout: Rate = 0.1
    decoder_dropout: Rate = 0.3

    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1.41e-4
    decoder_learning_rate: PositiveFloat | None = 1.08e-4
    """None for the same rate as the other modules."""
    final_learning_rate: NonNegativeFloat = 1e-6
    weight_decay: NonNegativeFloat = 1e-4
    label_smoothing: Rate = 0.0197
    gradient_clip: PositiveFloat = 1.0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of training. `auto` is bfloat16 where the hardware has it."""

    max_epochs: PositiveInt = 80
    patience: PositiveInt = 10
    select_by: Literal["loss", "cider_d"] = "loss"

    beam_width: PositiveInt = 2
    length_penalty: NonNegativeFloat = 0.8
    max_words: PositiveInt = 20
    """Raised to fit the longest training caption."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self
