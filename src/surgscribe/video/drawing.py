"""A scene on its picture."""

import textwrap
import zlib
from collections.abc import Iterable, Sequence

from PIL import Image, ImageDraw, ImageFont

from surgscribe.core.names import label
from surgscribe.video.scene_pictures import Pictured, read_pictures

_COLOURS = ("#56b4e9", "#f0e442", "#2ee6a8", "#ffffff", "#e69f00", "#d9a8ff", "#8fd3ff", "#b8f25c")
"""They stand out from tissue."""

Point = tuple[float, float]
Outlined = tuple[str, Iterable[Sequence[Point]], Point]
"""A structure's name, its outlines, and a place for that name."""


def draw_scene(
    scene: Pictured,
    regions: Iterable[Outlined],
    boxes: Iterable[tuple[Sequence[str], Sequence[float]]],
    texts: Iterable[str],
) -> Image.Image:
    """`boxes` pairs what each instrument does, its name first, with its sides. `texts` go below."""
    ((_, picture),) = read_pictures([scene], lambda _, image: image)
    size = max(11, picture.width // 45)
    font, line = ImageFont.load_default(size), round(size * 1.5)
    width = max(1, round(1.8 * picture.width / size))
    lines = [part for text in texts for part in textwrap.wrap(text, width)]
    drawn = Image.new("RGB", (picture.width, picture.height + line * len(lines)))
    drawn.paste(picture)
    pen = ImageDraw.Draw(drawn)
    _draw_regions(pen, picture.size, regions, max(10, size * 3 // 4))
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


def _draw_regions(
    pen: ImageDraw.ImageDraw, size: tuple[int, int], regions: Iterable[Outlined], text_size: int
) -> None:
    """A name may have to move off its structure, so the two share a pale colour."""
    font, (width, height) = ImageFont.load_default(text_size), size
    colours: dict[str, str] = {}
    names = []
    for name, outlines, (x, y) in regions:
        colour = colours.setdefault(name, f"hsl({(50 + 137 * len(colours)) % 360}, 90%, 78%)")
        for outline in outlines:
            corners = [(across * width, down * height) for across, down in (*outline, outline[0])]
            pen.line(corners, colour, max(1, text_size // 9))
        names.append((y * height, x * width, label(name), colour))
    placed: list[tuple[float, float, float]] = []
    for y, x, text, colour in sorted(names):
        half = font.getlength(text) / 2
        x = max(half, min(x, width - half))
        above = (row for row, left, right in placed if left < x + half and x - half < right)
        y = max(y, max(above, default=0) + text_size + 2)
        placed.append((y, x - half, x + half))
        pen.text((x, y), text, colour, font, "mm", stroke_width=1, stroke_fill="black")
