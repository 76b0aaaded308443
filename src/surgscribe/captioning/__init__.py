"""Train captioners on annotated scenes, and caption new ones."""

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.model import Model, load_model
from surgscribe.captioning.predictions import Predictions
from surgscribe.captioning.registry import CAPTIONERS
from surgscribe.captioning.training import train
from surgscribe.core.scene import Claim, Evidence

__all__ = [
    "CAPTIONERS",
    "Caption",
    "Claim",
    "Evidence",
    "Model",
    "Predictions",
    "load_model",
    "train",
]
