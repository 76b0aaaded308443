"""Let neighbouring frames vote on what an instrument is and does."""

from collections.abc import Mapping

import numpy as np

from surgscribe.captioning.graphs.graph import Features, Graph
from surgscribe.captioning.neighbours import Neighbours
from surgscribe.core.scene import Box

REACH = 3
"""In units of `smoothing_seconds`. Beyond it a frame's weight is under 5%."""
_MOST = 40
"""Of more neighbours than this, as at a high frame rate, an even sample is enough."""


def weighted_neighbours(
    graph: Graph, frames: Neighbours[Graph], seconds: float
) -> list[tuple[Graph, float]]:
    """The frame itself, with weight 1, and those around it."""
    around = frames.within(REACH * seconds, graph) if seconds else []
    others = [frame for frame in around[:: 1 + len(around) // _MOST] if frame is not graph]
    weights = np.exp([-abs(frame.time - graph.time) / seconds for frame in others])
    return [(graph, 1.0), *zip(others, weights.tolist(), strict=True)]


def smoothed_classes(
    graph: Graph, around: list[tuple[Graph, float]], chances: Mapping[Graph, Features]
) -> Features:
    """Average each instrument's class chances with those of overlapping boxes in other frames."""
    total = chances[graph].copy()
    for frame, weight in around[1:]:
        ious = [
            [_iou(ours.box, theirs.box) for theirs in frame.instruments]
            for ours in graph.instruments
        ]
        total += weight * np.reshape(ious, (len(total), len(frame.instruments))) @ chances[frame]
    smoothed: Features = total / total.sum(axis=1, keepdims=True)
    return smoothed


def _iou(first: Box | None, second: Box | None) -> float:
    return first.iou(second) if first and second else 0.0
