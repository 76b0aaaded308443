"""Turn scenes into the node and edge features that a captioner is allowed to see."""

from surgscribe.captioning.graphs.graph import Graph, Inputs
from surgscribe.captioning.graphs.recipe import Recipe, choose_recipe

__all__ = ["Graph", "Inputs", "Recipe", "choose_recipe"]
