"""Embed the boxes of a frame, as GRAC does for its node and edge features."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Box, Scene
from surgscribe.encoders.base import Encoder, ImageEncoder, Pixels, stack
from surgscribe.encoders.cache import EmbeddingCache, Vectors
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
    cache = EmbeddingCache(encoder.cache_key)
    vectors = cache.read(set(chain(*keys)))
    missing: dict[str, dict[str, Box]] = {}
    for picture, (_, boxes), row in zip(pictures, items, keys, strict=True):
        for key, box in zip(row, boxes, strict=True):
            if key not in vectors:
                missing.setdefault(picture, {})[key] = box
    showing = dict(zip(pictures, scenes, strict=True))
    wanted = {showing[picture]: boxes for picture, boxes in missing.items()}

    def prepare(scene: Scene, image: Image.Image) -> list[tuple[str, Pixels]]:
        return [(key, encoder.prepare_whole(crop(image, b))) for key, b in wanted[scene].items()]

    prepared = read_pictures(list(wanted), prepare, encoder.batch_size)
    crops = chain.from_iterable(pixels for _, pixels in prepared)
    with progress_bar("Embedding boxes", sum(map(len, missing.values()))) as advance:
        for key, vector in encoder.fill(cache, crops, encoder.encode):
            vectors[key] = vector
            advance(1)
    width = len(next(iter(vectors.values()), ()))
    return [stack(vectors[key] for key in row).reshape(len(row), width) for row in keys]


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
