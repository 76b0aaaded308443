"""What a model's card says about its perception."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PerceptionCard:
    """What `model.json` says about a model's detector."""

    backbone: str
    identity: str
    """Of the backbone's weights and preprocessing."""
    classes: tuple[str, ...]
    phases: tuple[str, ...]
    frames: int
    frames_with_boxes: int
    videos: tuple[str, ...] = ()
    """The digests of the training videos, which tell them under any name."""
