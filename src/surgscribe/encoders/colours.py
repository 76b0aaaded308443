"""An encoder with no weights: the colours and edges of each patch.

It needs no download, and is enough for the demo's flat drawings. It cannot see surgery.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from surgscribe.encoders.base import ImageEncoder, Patches, Pixels
from surgscribe.encoders.cache import Vectors
from surgscribe.video.images import to_rgb

_PATCH = 14
_LEVELS = 3
_SIZE = (16 * _PATCH, 9 * _PATCH)


class ColourEncoder(ImageEncoder):
    name = "colours"

    @property
    def key(self) -> str:
        return "colours-1"

    def prepare(self, image: Image.Image) -> Pixels:
        return _grid(image, _SIZE)

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        return np.asarray(np.mean(pixels, axis=(1, 2)), np.float32)

    def embed_patches(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        grids = np.stack([_grid(to_rgb(image), size) for image in images])
        return Patches(self.encode(list(grids)), grids)


def _grid(image: Image.Image, size: tuple[int, int]) -> Vectors:
    """For each patch: a soft histogram of its colours, and the strength of its edges."""
    columns, rows = (side // _PATCH for side in size)
    step = _PATCH // 2
    pixels = np.asarray(image.resize((columns * step, rows * step)), np.float32) / np.float32(255)

    def by_place(channels: Vectors) -> Vectors:
        """Channel, place in a patch, patch: NumPy is quick only along a long last axis."""
        blocks = channels.reshape(rows, step, columns, step, -1).transpose(4, 1, 3, 0, 2)
        return blocks.reshape(-1, step * step, rows * columns)

    levels = np.arange(_LEVELS, dtype=np.float32)[:, None, None]
    shares = 1 - np.abs(by_place(pixels)[:, None] * (_LEVELS - 1) - levels)
    red, green, blue = shares.clip(min=0)
    colours = (red[:, None, None] * green[:, None] * blue).reshape(-1, *red.shape[1:])
    edges = by_place(np.abs(np.stack(np.gradient(pixels.mean(axis=2)), axis=-1)))
    means = np.concatenate([colours.mean(axis=1), edges.mean(axis=1)])
    return np.ascontiguousarray(np.sqrt(means).T.reshape(rows, columns, -1), np.float32)
