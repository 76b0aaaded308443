"""Embed the boxes of a frame, as GRAC does for its node and edge features."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Scene
from surgscribe.encoders.base import Encoder, ImageEncoder, Pixels, stack
from surgscribe.encoders.cache import Vectors
from surgscribe.video.scene_pictures import picture_keys, read_pictures

CROP_SIZE = (224, 224)


def embed_crops(
    encoder: Encoder, items: Sequence[tuple[Path | Scene, Sequence[Box]]]
) -> list[Vectors]:
    """For each picture, one row for each of its boxes, not normalised, through the cache."""
    encoder = crop_encoder(encoder)
    scenes = [Scene("", "", 0, image=one) if isinstance(one, Path) else one for one, _ in items]
    pictures = picture_keys(scenes)
    keys = [
        [_key(scene, picture, box) for box in boxes]
        for scene, picture, (_, boxes) in zip(scenes, pictures, items, strict=True)
    ]
    wanted = {
        key: (scene, box)
        for scene, (_, boxes), row in zip(scenes, items, keys, strict=True)
        for key, box in zip(row, boxes, strict=True)
    }
    vectors = encoder.cached("boxes", wanted, partial(_prepared, encoder), encoder.encode)
    width = len(next(iter(vectors.values()), ()))
    return [stack(vectors[key] for key in row).reshape(len(row), width) for row in keys]


def _prepared(
    encoder: ImageEncoder, wanted: dict[str, tuple[Scene, Box]]
) -> Iterator[tuple[str, Pixels]]:
    boxes: dict[Scene, dict[str, Box]] = defaultdict(dict)
    for key, (scene, box) in wanted.items():
        boxes[scene][key] = box

    def prepare(scene: Scene, image: Image.Image) -> list[tuple[str, Pixels]]:
        return [(key, encoder.prepare_whole(crop(image, b))) for key, b in boxes[scene].items()]

    for _, crops in read_pictures(list(boxes), prepare, encoder.batch_size):
        yield from crops


def crop_encoder(encoder: Encoder) -> ImageEncoder:
    if not isinstance(encoder, ImageEncoder):
        raise SurgscribeError(f"{encoder.name} cannot embed crops. Try microsoft/resnet-18.")
    return encoder


def crop(image: Image.Image, box: Box) -> Image.Image:
    """The box's pixels, at least one of them, resized bilinearly to 224 by 224."""
    inside = box.clipped()
    left, right = _span(inside.left, inside.right, image.width)
    top, bottom = _span(inside.top, inside.bottom, image.height)
    return image.crop((left, top, right, bottom)).resize(CROP_SIZE, Image.Resampling.BILINEAR)


def _span(start: float, stop: float, pixels: int) -> tuple[int, int]:
    low, high = sorted((round(start * pixels), round(stop * pixels)))
    low = min(low, pixels - 1)
    return low, max(high, low + 1)


def _key(scene: Scene, picture: str, box: Box) -> str:
    if any(map(math.isnan, box)):
        path = scene.image or scene.video
        raise SurgscribeError(f"A box of {path} has a side that is not a number. Correct it.")
    return f"crop:{picture}:{','.join(repr(float(side)) for side in box.clipped())}"
