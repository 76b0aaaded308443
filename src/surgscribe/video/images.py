"""Open an image file as a viewer shows it."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from surgscribe.core.errors import SurgscribeError

IMAGE_SUFFIXES = (".png", ".bmp", ".tif", ".tiff", ".webp", ".jpg", ".jpeg")
"""Lossless first: where a frame was saved twice, the earlier kind is read."""
MAX_PIXELS = 1 << 26
# Named, because some of Pillow's other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")


class UnreadableImage(SurgscribeError):
    """Damaged or missing, which a job may go on past. An image past the limit is neither."""


def open_image(path: Path) -> Image.Image:
    """Decode an image to upright 8-bit RGB. Transparency is dropped."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return to_rgb(image)
    except Image.DecompressionBombError as error:
        raise too_many_pixels(path) from error
    except (OSError, SyntaxError, ValueError) as error:
        if reason := getattr(error, "strerror", None):
            raise UnreadableImage(f"Cannot read {path}: {reason}.") from error
        raise UnreadableImage(
            f"{path} cannot be read as a JPEG, PNG, BMP, TIFF or WebP image ({error}). "
            "Copy or export it again."
        ) from error


def too_many_pixels(path: Path) -> SurgscribeError:
    limit = MAX_PIXELS >> 20
    return SurgscribeError(f"{path} is past the limit of {limit} megapixels. Scale it down.")


def to_rgb(image: Image.Image) -> Image.Image:
    if image.mode in ("I", "F"):
        raise SurgscribeError("32-bit pixels have no agreed range; use 8 or 16 bits")
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which turns nearly everything white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGBA").convert("RGB")
