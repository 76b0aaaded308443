"""Embed the boxes of a frame, as GRAC does for its node and edge features."""

import math
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Box
from surgscribe.encoders.base import Encoder, ImageEncoder, Pixels, stack
from surgscribe.encoders.cache import EmbeddingCache, Vectors, digest_files
from surgscribe.video.images import open_image
from surgscribe.video.pipeline import map_ahead

CROP_SIZE = (224, 224)


def embed_crops(encoder: Encoder, items: Sequence[tuple[Path, Sequence[Box]]]) -> list[Vectors]:
    """For each image, one row for each of its boxes, not normalised, through the cache."""
    if not isinstance(encoder, ImageEncoder):
        raise SurgscribeError(f"{encoder.name} cannot embed crops. Try microsoft/resnet-18.")
    digests = digest_files([path for path, _ in items])
    keys = [
        [_key(path, digest, box) for box in boxes]
        for digest, (path, boxes) in zip(digests, items, strict=True)
    ]
    cache = EmbeddingCache(encoder.key)
    vectors = cache.read(set(chain(*keys)))
    missing: dict[Path, dict[str, Box]] = {}
    for (path, boxes), row in zip(items, keys, strict=True):
        for key, box in zip(row, boxes, strict=True):
            if key not in vectors:
                missing.setdefault(path, {})[key] = box

    def prepare(path: Path) -> list[tuple[str, Pixels]]:
        image = open_image(path)
        return [
            (key, encoder.prepare_whole(crop(image, box))) for key, box in missing[path].items()
        ]

    crops = chain.from_iterable(map_ahead(prepare, missing, encoder.batch_size))
    with progress_bar("Embedding boxes", sum(map(len, missing.values()))) as advance:
        for key, vector in encoder.fill(cache, crops, encoder.encode):
            vectors[key] = vector
            advance(1)
    width = len(next(iter(vectors.values()), ()))
    return [stack(vectors[key] for key in row).reshape(len(row), width) for row in keys]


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


def _key(path: Path, digest: str, box: Box) -> str:
    if any(map(math.isnan, box)):
        raise SurgscribeError(f"A box of {path} has a side that is not a number. Correct it.")
    return f"crop:{digest}:{','.join(repr(float(side)) for side in box.clipped())}"
