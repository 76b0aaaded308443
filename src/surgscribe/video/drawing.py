"""A scene on its picture."""

import textwrap
import zlib
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont

from surgscribe.core.names import label
from surgscribe.video.scene_pictures import Pictured, read_pictures

_COLOURS = ("#56b4e9", "#f0e442", "#2ee6a8", "#ffffff", "#e69f00", "#d9a8ff", "#8fd3ff", "#b8f25c")
"""They stand out from tissue."""
_QUIET = 255, 255, 255, 190

Point = tuple[float, float]


def draw_scene(
    scene: Pictured,
    regions: Iterable[tuple[str, Iterable[Sequence[Point]], Point]],
    boxes: Iterable[tuple[Sequence[str], Sequence[float]]],
    texts: Iterable[str],
) -> Image.Image:
    """`boxes` pairs what each instrument does, its name first, with its sides. `texts` go below.

    Each of `regions` has its name, its outlines and a place for that name.
    """
    ((_, picture),) = read_pictures([scene], lambda _, image: image)
    size = max(11, picture.width // 45)
    font, line = ImageFont.load_default(size), round(size * 1.5)
    width = max(1, round(1.8 * picture.width / size))
    lines = [part for text in texts for part in textwrap.wrap(text, width)]
    drawn = Image.new("RGB", (picture.width, picture.height + line * len(lines)))
    drawn.paste(picture)
    pen = ImageDraw.Draw(drawn, "RGBA")
    small = ImageFont.load_default(max(10, size * 3 // 4))
    for name, outlines, (across, down) in regions:
        for outline in outlines:
            corners = [(x * picture.width, y * picture.height) for x, y in (*outline, outline[0])]
            pen.line(corners, _QUIET, max(1, size // 12))
        place = across * picture.width, down * picture.height
        pen.text(place, label(name), "white", small, "mm", stroke_width=1, stroke_fill="black")
    for names, box in boxes:
        colour = _COLOURS[zlib.crc32(names[0].encode()) % len(_COLOURS)]
        sides = [s * n for s, n in zip(box, picture.size * 2, strict=True)]
        pen.rectangle(sides, outline=colour, width=max(1, size // 7))
        text = " > ".join(map(label, names))
        left = max(0, min(sides[0], picture.width - font.getlength(text) - 4))
        top = max(0, sides[1] - line)
        pen.rectangle([left, top, left + font.getlength(text) + 4, top + line], colour)
        pen.text((left + 2, top + line / 2), text, "black", font, anchor="lm")
    for row, text in enumerate(lines):
        pen.text((size / 2, picture.height + (row + 0.5) * line), text, "white", font, anchor="lm")
    return drawn
