"""Features from the pixels inside each box."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Scene
from surgscribe.graphs.graph import Features, interaction_box


def crop_features(
    scenes: Sequence[Scene], encoder: str, device: str | None
) -> list[tuple[Features, Features]]:
    from surgscribe.encoders import load_encoder
    from surgscribe.encoders.crops import embed_crops

    items = [_crops(scene) for scene in scenes]
    embedded = embed_crops(load_encoder(encoder, device=device, precision="float32"), items)
    features = []
    for scene, rows in zip(scenes, embedded, strict=True):
        nodes, interactions = np.split(rows, [1 + len(scene.instruments)])
        edges = np.zeros_like(nodes)
        edges[[False, *(tool.active for tool in scene.instruments)]] = interactions
        features.append((nodes, edges))
    return features


def _crops(scene: Scene) -> tuple[Path, list[Box]]:
    """The box of each node, then of each active pair."""
    boxes = [tool.box for tool in scene.instruments if tool.box]
    if scene.image is None or len(boxes) < len(scene.instruments):
        lacks = "its image" if scene.image is None else "an instrument's box"
        raise SurgscribeError(
            f"Scene {scene.id} lacks {lacks}, which visual input needs. "
            "Add it, or use a model with --inputs layout."
        )
    pairs = [
        interaction_box(scene.tissue.box, box)
        for tool, box in zip(scene.instruments, boxes, strict=True)
        if tool.active
    ]
    return scene.image, [scene.tissue.box, *boxes, *pairs]
