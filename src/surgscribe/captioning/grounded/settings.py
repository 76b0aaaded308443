"""The grounded captioner's settings. The defaults were chosen by cross-validation."""

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from surgscribe.captioning.captioner import Settings


class GroundedSettings(Settings):
    inverse_penalty: PositiveFloat = 0.3
    """Of the logistic regressions: larger fits the training scenes more closely."""
    geometry_scale: NonNegativeFloat = 0.0
    appearance_scale: NonNegativeFloat = 0.1
    """Scaling features down penalises their weights more."""
    repetition_discount: NonNegativeFloat = 0.5
    """n like frames of one video count as n ** (1 - this)."""

    vote_weight: NonNegativeFloat = 1.5
    """Of an identical scene in memory, where the linear models' answer has weight 1."""
    vote_bandwidth: PositiveFloat = 0.01
    voters: PositiveInt = 5

    smoothing_seconds: NonNegativeFloat = 6.0
    """The time in which a neighbouring frame's weight falls to 1/e."""

    unseen_set_weight: PositiveFloat = 0.3
    """Of a set of triplets that no caption in memory states."""
    hypotheses: PositiveInt = 12
    fact_weight: NonNegativeFloat = 0.0
    """Of triplet F1 in the gain that a caption maximises, where CIDEr-D / 10 has weight 1."""
    calibration_folds: NonNegativeInt = 10
