"""A scene on its picture."""

from __future__ import annotations

import textwrap
import zlib
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import label
from surgscribe.video.scene_pictures import read_pictures

if TYPE_CHECKING:
    from surgscribe.core.scene import Scene

_COLOURS = ("#56b4e9", "#f0e442", "#2ee6a8", "#ffffff", "#e69f00", "#d9a8ff", "#8fd3ff", "#b8f25c")
"""They stand out from tissue."""


def draw_scene(scene: Scene) -> Image.Image:
    if not scene.has_picture:
        raise SurgscribeError(f"Scene {scene.id} has no picture to draw on. Add its image.")
    ((_, picture),) = read_pictures([scene], lambda _, image: image)
    size = max(11, picture.width // 45)
    font, line = ImageFont.load_default(size), round(size * 1.5)
    texts = filter(None, [scene.caption, scene.phase and f"Phase: {label(scene.phase)}"])
    width = max(1, round(1.8 * picture.width / size))
    lines = [part for text in texts for part in textwrap.wrap(text, width)]
    drawn = Image.new("RGB", (picture.width, picture.height + line * len(lines)))
    drawn.paste(picture)
    pen = ImageDraw.Draw(drawn)
    for tool in scene.instruments:
        if tool.box:
            colour = _COLOURS[zlib.crc32(tool.name.encode()) % len(_COLOURS)]
            sides = [s * n for s, n in zip(tool.box.clipped(), picture.size * 2, strict=True)]
            pen.rectangle(sides, outline=colour, width=max(1, size // 7))
            text = " > ".join(label(part) for part in tool.triplet[: tool.triplet.level])
            left = max(0, min(sides[0], picture.width - font.getlength(text) - 4))
            top = max(0, sides[1] - line)
            pen.rectangle([left, top, left + font.getlength(text) + 4, top + line], colour)
            pen.text((left + 2, top + line / 2), text, "black", font, anchor="lm")
    for row, text in enumerate(lines):
        pen.text((size / 2, picture.height + (row + 0.5) * line), text, "white", font, anchor="lm")
    return drawn
