"""Where the endoscope's picture is, and the ways to cut it out of a frame."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.scene import WHOLE_FRAME, Box

WIDESCREEN = 16 / 9


@dataclass(frozen=True)
class FieldOfView:
    """Every box is in fractions of the whole frame. The default is the whole frame."""

    box: Box = WHOLE_FRAME
    """The tight rectangle around the endoscope's picture, or around one eye's."""
    ellipse: Box | None = None
    """The bounds of the lens's circle, which may reach past `box` and be squeezed."""
    insets: tuple[Box, ...] = ()
    pane: Box = WHOLE_FRAME
    """The picture with its own black corners: the frame less padding, panels and a second eye."""
    stretch: float = 1.0
    """What widths must be multiplied by to look true: 2 in half-width side-by-side video."""
    is_plain: bool = True
    """An ordinary recording, with at most black borders."""
    plain_box: Box = WHOLE_FRAME
    """What `as_plain` shows. It may reach past the frame."""

    @property
    def key(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]

    def crop(self, image: Image.Image, size: tuple[int, int]) -> Image.Image:
        """The picture alone at this size, with the rest black."""
        box = in_pixels(self.box, image.size)
        picture = image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=1.5)
        return self._blacken(picture, self.box)

    def mask(self, image: Image.Image) -> Image.Image:
        """The whole frame, black but for the picture."""
        return self._blacken(image.copy(), WHOLE_FRAME)

    def as_plain(self, image: Image.Image) -> Image.Image:
        """The frame as an ordinary recorder would have written it."""
        if self.is_plain:
            return image
        left, top, right, bottom = map(round, in_pixels(self.plain_box, image.size))
        height = max(bottom - top, round((right - left) / WIDESCREEN), 1)
        shown = self.mask(image).crop((left, top, right, bottom))
        return shown.resize((round(height * WIDESCREEN), height), Image.Resampling.BICUBIC)

    def covers(self, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of these points of the frame are the endoscope's."""
        shown = within(self.box, x, y)
        if self.ellipse:
            shown &= radii(self.ellipse, x, y) <= 1
        for inset in self.insets:
            shown &= ~within(inset, x, y)
        return shown

    def _blacken(self, image: Image.Image, shown: Box) -> Image.Image:
        if self.ellipse or self.insets or shown != self.box:
            image.paste("black", mask=_stencil(self, shown, image.size))
        return image


@lru_cache(maxsize=16)
def _stencil(view: FieldOfView, shown: Box, size: tuple[int, int]) -> Image.Image:
    return Image.fromarray(~view.covers(*grid(shown, size)))


def grid(box: Box, size: tuple[int, int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The centres of the pixels of a picture of `box`: a row of x and a column of y."""
    x, y = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in size)
    return box.left + x[None] * box.width, box.top + y[:, None] * box.height


def within(box: Box, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    return ((x >= box.left) & (x <= box.right)) & ((y >= box.top) & (y <= box.bottom))


def radii(ellipse: Box, x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    """How far from the centre each point is, where the outline is at 1."""
    across, down = (x - ellipse.left) / ellipse.width, (y - ellipse.top) / ellipse.height
    return np.asarray(np.sqrt((2 * across - 1) ** 2 + (2 * down - 1) ** 2))


def in_pixels(box: Box, size: tuple[int, int]) -> tuple[float, float, float, float]:
    return box.left * size[0], box.top * size[1], box.right * size[0], box.bottom * size[1]
