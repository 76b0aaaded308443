"""Node and edge features from pixels: each box cut out, or pooled from the backbone's patches."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from PIL import Image

from surgscribe.captioning.graphs.graph import Features, edges_of, interaction_box
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import WHOLE_FRAME, Box, Scene
from surgscribe.encoders import ImageEncoder, load_encoder
from surgscribe.encoders.crops import crop, crop_encoder, embed_crops
from surgscribe.perception.backbone import Backbone


def patch_features(scenes: Sequence[Scene], backbone: Backbone) -> list[tuple[Features, Features]]:
    """A tissue without a box of its own is zero: the whole frame tells patients apart."""
    features = []
    boxes = list(map(_boxes, scenes))
    for scene, own, frame in zip(scenes, boxes, backbone.embed_scenes(scenes), strict=True):
        placed = [box.within(frame.region) for box in (scene.tissue.box, *own)]
        inside, around = frame.of_boxes(placed)
        nodes = np.vstack([around[:1] * (scene.tissue.box != WHOLE_FRAME), inside[1:]])
        features.append((nodes, edges_of(scene, around[1:][[t.active for t in scene.instruments]])))
    return features


def crop_features(
    scenes: Sequence[Scene], encoder: str, device: str | None
) -> list[tuple[Features, Features]]:
    items = []
    for scene in scenes:
        boxes = _boxes(scene)
        active = [box for box, tool in zip(boxes, scene.instruments, strict=True) if tool.active]
        items.append((scene, _crop_boxes(scene.tissue.box, boxes, active)))
    features = []
    embedded = embed_crops(load_crop_encoder(encoder, device), items)
    for scene, rows in zip(scenes, embedded, strict=True):
        nodes, interactions = np.split(rows, [1 + len(scene.instruments)])
        features.append((nodes, edges_of(scene, interactions)))
    return features


def cropped_features(
    encoder: ImageEncoder, image: Image.Image, boxes: list[Box]
) -> tuple[Features, Features]:
    """The nodes, and each instrument's edge, for a picture that is not worth caching."""
    crops = [crop(image, box) for box in _crop_boxes(WHOLE_FRAME, boxes, boxes)]
    rows = encoder.encode(list(map(encoder.prepare_whole, crops)))
    return rows[: 1 + len(boxes)], rows[1 + len(boxes) :]


def load_crop_encoder(name: str, device: str | None) -> ImageEncoder:
    return crop_encoder(load_encoder(name, device=device, precision="float32"))


def _crop_boxes(tissue: Box, boxes: list[Box], active: list[Box]) -> list[Box]:
    """The box of each node, then of each active pair."""
    return [tissue, *boxes, *(interaction_box(tissue, box) for box in active)]


def _boxes(scene: Scene) -> list[Box]:
    boxes = [tool.box for tool in scene.instruments]
    if not all(boxes):
        raise SurgscribeError(
            f"Scene {scene.id} lacks an instrument's box, which visual input needs. "
            "Add it, or use a model with a detector or with --inputs layout."
        )
    return cast(list[Box], boxes)
