"""Train captioners on annotated scenes, and caption new ones."""

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Captioner, Settings
from surgscribe.captioning.graphs.graph import Graph, pictures_of
from surgscribe.captioning.loading import load_model
from surgscribe.captioning.model import Model
from surgscribe.captioning.predictions import Predictions, Scenes
from surgscribe.captioning.registry import CAPTIONERS, register_captioner
from surgscribe.captioning.training import train
from surgscribe.core.scene import Claim, Evidence

__all__ = [
    "CAPTIONERS",
    "Caption",
    "Captioner",
    "Claim",
    "Evidence",
    "Graph",
    "Model",
    "Predictions",
    "Scenes",
    "Settings",
    "load_model",
    "pictures_of",
    "register_captioner",
    "train",
]
