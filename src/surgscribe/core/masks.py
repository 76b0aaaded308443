"""Open a scene's index mask."""

from contextlib import suppress
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.outlines import traced
from surgscribe.core.scene import BACKGROUND, VOID, Mask, Region, Scene

_FORMATS = ("PNG", "BMP", "TIFF", "JPEG", "WEBP")
_DAMAGE = (OSError, SyntaxError, ValueError, Image.DecompressionBombError)
_LEEWAY = 1.03
"""Scalers round a picture's sides."""


def read_mask(mask: Mask, image: Path | None) -> NDArray[np.integer]:
    """Each pixel's index. Those without a name are all `len(mask.names)`."""
    try:
        with Image.open(mask.path, formats=_FORMATS) as file:
            indices = np.asarray(file)
    except _DAMAGE as error:
        raise SurgscribeError(
            f"{mask.path} cannot be read as a mask ({error}). Copy or export it again."
        ) from error
    if indices.ndim > 2 or indices.dtype.kind == "f":
        raise SurgscribeError(
            f"{mask.path} is in {file.mode} colours, not class numbers. Save each mask as a grey "
            "or palette PNG in which a pixel is its class's line in classes.txt, counting from 0."
        )
    size = _upright_size(image) if image else None
    if size and not 1 / _LEEWAY < file.width / file.height * size[1] / size[0] < _LEEWAY:
        raise SurgscribeError(
            f"{mask.path} has {file.width} x {file.height} pixels, but {image} has {size[0]} x "
            f"{size[1]}. One may be cropped or turned. Give a mask of its picture's shape."
        )
    named: NDArray[np.integer] = np.minimum(indices.astype(np.uint16), len(mask.names))
    return named


def outlined_anatomy(scene: Scene) -> tuple[Region, ...]:
    """Its regions, with those that its mask holds."""
    if not scene.mask:
        return scene.anatomy
    indices, names = read_mask(scene.mask, scene.image), (*scene.mask.names, VOID)
    size = indices.shape[1], indices.shape[0]
    present = (at for at in np.unique(indices) if names[at] != BACKGROUND)
    return scene.anatomy + tuple(
        Region.outlined(names[at], traced(indices == at, size)) for at in present
    )


def anatomy_in(scene: Scene) -> set[str]:
    """The classes that it shows."""
    found = {region.name for region in scene.anatomy}
    if scene.mask:
        counts = np.bincount(read_mask(scene.mask, scene.image).ravel())
        found.update(compress(scene.mask.names, counts))
    return found - {BACKGROUND, VOID}


def _upright_size(path: Path) -> tuple[int, int] | None:
    """None for a damaged image, which is refused where its pixels are needed."""
    with suppress(*_DAMAGE), Image.open(path, formats=_FORMATS) as image:
        is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) > 4
        return image.size[::-1] if is_turned else image.size
    return None
