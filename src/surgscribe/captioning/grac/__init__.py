"""GRAC: graph-based retrieval-augmented captioning. Equation numbers are the paper's."""

from surgscribe.captioning.grac.captioner import Grac
from surgscribe.captioning.grac.settings import GracSettings

__all__ = ["Grac", "GracSettings"]
