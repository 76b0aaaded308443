"""Features from class names and box geometry, which need no image."""

import numpy as np

from surgscribe.captioning.graphs.graph import Features, interaction_box
from surgscribe.core.scene import Box, Instrument, Scene
from surgscribe.core.vocabulary import Phrases, Vocabulary

_BOX_WIDTH = 6
_PAIR_WIDTH = 2 * _BOX_WIDTH + 4


def layout_features(
    scene: Scene, vocabulary: Vocabulary, labelled: bool
) -> tuple[Features, Features]:
    """Nodes: class and box. Edges: an active pair's geometry, class and, if allowed, labels."""
    tools = scene.instruments
    classes = _one_hot([tool.name for tool in tools], vocabulary.instruments)
    is_tissue = np.eye(1 + len(tools), 1, dtype=np.float32)
    boxes = [box_geometry(scene.tissue.box), *(box_geometry(tool.box) for tool in tools)]
    nodes = np.hstack([is_tissue, classes, np.array(boxes, dtype=np.float32)])
    geometry = pair_geometry(scene)
    blocks = [geometry, classes]
    if labelled:
        blocks.append(_one_hot([tool.action for tool in tools], vocabulary.actions))
        blocks.append(_one_hot([tool.target for tool in tools], vocabulary.targets))
    is_active = geometry[:, :1]
    return nodes, np.hstack(blocks) * is_active


def pair_geometry(scene: Scene) -> Features:
    """For each node a row that is zero, or starts with 1 if it is an active instrument."""
    edges = np.zeros((1 + len(scene.instruments), _PAIR_WIDTH), dtype=np.float32)
    for row, tool in enumerate(scene.instruments, start=1):
        if tool.active:
            edges[row] = _pair(scene.tissue.box, tool)
    return edges


def box_geometry(box: Box | None) -> list[float]:
    """Sides and size, centred on zero."""
    if box is None:
        return [0.0] * _BOX_WIDTH
    inside = box.clipped()
    return [value - 0.5 for value in (*inside, inside.width, inside.height)]


def _pair(tissue: Box, tool: Instrument) -> list[float]:
    if tool.box is None:
        return [1.0] + [0.0] * (_PAIR_WIDTH - 1)
    tissue, box = tissue.clipped(), tool.box.clipped()
    return [
        1.0,
        *box_geometry(box),
        *box_geometry(interaction_box(tissue, box)),
        (box.left + box.right - tissue.left - tissue.right) / 2,
        (box.top + box.bottom - tissue.top - tissue.bottom) / 2,
        box.shared_area(tissue) / max(box.area, 1e-6),
    ]


def _one_hot(names: list[str | None], classes: Phrases) -> Features:
    """A row for the tissue, which has no such name, then one for each instrument."""
    rows = [[name == known for known in classes] for name in (None, *names)]
    return np.array(rows, dtype=np.float32)
