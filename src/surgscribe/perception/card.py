"""What a model's card says about its perception."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PerceptionCard:
    backbone: str
    identity: str
    """Of the backbone's weights and preprocessing."""
    classes: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    anatomy: tuple[str, ...] = ()
    frames: int = 0
    frames_with_boxes: int = 0
    crops: bool = True
    """Whether it was fitted on the endoscope's picture alone, or on whole frames."""
    knows_surgery: bool = True
    """False if most training frames do not look like surgery, as a phantom's do not."""
