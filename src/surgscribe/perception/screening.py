"""What a picture's pixels alone say about whether it may be described and shown.

These tests are fixed, so that nothing in a user's training set can make a face pass.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_DARK = 28
_SAME_COLOUR = 12
_SPECKS = 0.003


def is_blank(image: Image.Image) -> bool:
    """Nearly black, or filled with one colour, as recorders and censors do."""
    pixels = _pixels(image)
    differs = np.abs(pixels - np.median(pixels, axis=0)).max(axis=1) > _SAME_COLOUR
    return bool(min(differs.mean(), (pixels.max(axis=1) > _DARK).mean()) < _SPECKS)


def looks_like_surgery(image: Image.Image) -> bool:
    """Whether reds prevail and blues and greens are rare, as inside a body in white light."""
    pixels = _pixels(image)
    red, green, blue = pixels[pixels.max(axis=1) > _DARK].T
    other = np.maximum(green, blue)
    return bool((red > 1.1 * other).sum() > 0.3 * len(red) > 2 * (other > 1.2 * red).sum())


def may_show(image: Image.Image, screened: bool = True) -> bool:
    """Whether a picture may be shown. Unless `screened`, it need not look like surgery."""
    return not screened or looks_like_surgery(image)


def _pixels(image: Image.Image) -> NDArray[np.float32]:
    return np.asarray(image.resize((64, 36), Image.Resampling.BOX), np.float32).reshape(-1, 3)
