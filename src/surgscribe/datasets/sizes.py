"""Put boxes on the picture as it is shown, where an export drew them on one of another size."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box
from surgscribe.datasets.shapes import Size
from surgscribe.video.images import IMAGE_SUFFIXES, open_image

_LEEWAY = 1.03
"""Scalers round a picture's sides, as from 1080 to 1088 or from 854 to 848."""

_QUARTER_TURNS: dict[int, Callable[[Box], Box]] = {
    5: lambda b: Box(b.top, b.left, b.bottom, b.right),
    6: lambda b: Box(1 - b.bottom, b.left, 1 - b.top, b.right),
    7: lambda b: Box(1 - b.bottom, 1 - b.right, 1 - b.top, 1 - b.left),
    8: lambda b: Box(b.top, 1 - b.right, b.bottom, 1 - b.left),
}
"""By EXIF's orientation: from the stored picture to the upright one."""


class Stored(NamedTuple):
    """A picture as its file holds it."""

    width: int
    height: int
    orientation: int = 1
    pixel_aspect: float = 1.0

    @property
    def upright(self) -> tuple[int, int]:
        size = self.width, self.height
        return size[::-1] if self.orientation in _QUARTER_TURNS else size


def stored_video(path: Path) -> Stored:
    import av

    from surgscribe.video.containers import open_stream

    with open_stream(path) as (container, stream):
        rotation = 0
        with suppress(av.FFmpegError, StopIteration):
            rotation = next(container.decode(stream)).rotation
        orientation = {90: 8, 270: 6}.get(rotation % 360, 1)
        return Stored(
            stream.cctx.width,
            stream.cctx.height,
            orientation,
            float(stream.sample_aspect_ratio or 1),
        )


def stored_picture(path: Path) -> Stored | None:
    """None for a damaged image, which is refused where its pixels are needed."""
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        return stored_video(path)
    try:
        with Image.open(path, formats=("JPEG", "PNG", "BMP", "TIFF", "WEBP")) as image:
            # Asking a PNG for EXIF that it has not announced would decode all of it.
            exif = image.getexif() if "exif" in image.info else Image.Exif()
            return Stored(*image.size, exif.get(ExifTags.Base.Orientation, 1))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None


def upright_size(path: Path) -> tuple[int, int]:
    """As OpenCV hands a picture to a detector: upright, but with its pixels as stored."""
    stored = stored_picture(path)
    return stored.upright if stored else open_image(path).size


def turn_for(stated: Size, path: Path, stored: Stored, source: object) -> Callable[[Box], Box]:
    """Boxes are fractions, so they fit a resized copy. Some tools ignore a picture's rotation."""
    shapes = [stored.width / stored.height * aspect for aspect in (1, stored.pixel_aspect)]

    def fits(shape: float) -> bool:
        return any(1 / _LEEWAY < shape / known < _LEEWAY for known in shapes)

    turn = _QUARTER_TURNS.get(stored.orientation)
    if fits(stated[1] / stated[0] if turn else stated[0] / stated[1]):
        return lambda box: box
    if turn and fits(stated[0] / stated[1]):
        return turn
    width, height = stored.upright
    raise SurgscribeError(
        f"{source} labels a picture of {stated[0]:g} x {stated[1]:g} pixels, but {path} has "
        f"{width} x {height}. It may be cropped or turned, so the boxes cannot be placed. "
        "Put the picture that was labelled there, or a copy of the same shape."
    )
