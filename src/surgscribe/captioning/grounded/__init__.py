"""The grounded captioner: it decides facts about the instruments in view, and then words them."""

from surgscribe.captioning.grounded.captioner import Grounded
from surgscribe.captioning.grounded.settings import GroundedSettings

__all__ = ["Grounded", "GroundedSettings"]
