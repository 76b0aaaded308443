"""Open a scene's index mask."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from surgscribe.core.errors import SurgscribeError

_FORMATS = ("PNG", "BMP", "TIFF", "JPEG", "WEBP")
_DAMAGE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
_LEEWAY = 1.03
"""Scalers round a picture's sides."""


def read_mask(mask: tuple[Path, Sequence[str]], image: Path | None) -> NDArray[np.integer]:
    """Each pixel's index in a `Mask`. Those without a name are all one past the last name."""
    path, names = mask
    try:
        with Image.open(path, formats=_FORMATS) as file:
            indices = np.asarray(file)
    except _DAMAGE as error:
        raise SurgscribeError(
            f"{path} cannot be read as a mask ({error}). Copy or export it again."
        ) from error
    if indices.ndim > 2 or indices.dtype.kind == "f":
        raise SurgscribeError(
            f"{path} is in {file.mode} colours, not class numbers. Save each mask as a grey "
            "or palette PNG in which a pixel is its class's line in classes.txt, counting from 0."
        )
    size = _upright_size(image) if image else None
    if size and not 1 / _LEEWAY < file.width / file.height * size[1] / size[0] < _LEEWAY:
        raise SurgscribeError(
            f"{path} has {file.width} x {file.height} pixels, but {image} has {size[0]} x "
            f"{size[1]}. One may be cropped or turned. Give a mask of its picture's shape."
        )
    named: NDArray[np.integer] = np.minimum(indices.astype(np.uint16), len(names))
    return named


def _upright_size(path: Path) -> tuple[int, int] | None:
    """None for a damaged image, which is refused where its pixels are needed."""
    with suppress(*_DAMAGE), Image.open(path, formats=_FORMATS) as image:
        is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size[::-1] if is_turned else image.size
    return None
