"""Draw the synthetic procedure as a video. It is a cartoon, and shows no patient."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from surgscribe.core.scene import Instrument
from surgscribe.video.writing import write_video

Shot = Sequence[Instrument] | Literal["black", "bars"]
"""One second: instruments over the anatomy, or something that is not surgery."""

SIZE = (640, 360)
_TIPS = {"grasper": "#c9d2da", "hook": "#ffffff", "clipper": "#f2c230", "scissors": "#3d8bfd"}
_BARS = ("white", "yellow", "cyan", "lime", "magenta", "red", "blue")


def write_film(path: Path, script: Sequence[Shot], seed: int, rate: int = 1) -> None:
    starts = [frame / rate for frame in range(len(script) * rate)]
    write_video(path, draw(script, seed, rate), starts, len(script), SIZE)


def draw(script: Sequence[Shot], seed: int, rate: int = 1) -> Iterator[Image.Image]:
    """`rate` pictures a second, in which each instrument glides to its next place."""
    anatomy = _anatomy(np.random.default_rng(seed))
    bars = Image.new("RGB", SIZE)
    for place, colour in enumerate(_BARS):
        bars.paste(colour, (place * SIZE[0] // len(_BARS), 0, *SIZE))
    for shot, following in zip(script, [*script[1:], ()], strict=True):
        if isinstance(shot, str):
            yield from [bars if shot == "bars" else Image.new("RGB", SIZE)] * rate
            continue
        goals = {} if isinstance(following, str) else {tool.name: tool.box for tool in following}
        for step in range(rate):
            picture = anatomy.copy()
            for tool in shot:
                start, goal = np.array(tool.box), np.array(goals.get(tool.name, tool.box))
                sides = (start + (goal - start) * step / rate) * (SIZE * 2)
                _instrument(ImageDraw.Draw(picture), tool, sides.tolist())
            yield picture


def _anatomy(random: np.random.Generator) -> Image.Image:
    """An organ with a duct and an artery, a little different in each case."""
    picture = Image.new("RGB", SIZE, "#a8433c")
    pen = ImageDraw.Draw(picture)

    def at(*fractions: float) -> list[float]:
        points = np.reshape(fractions, (-1, 2)) + random.normal(0, 0.01, 2)
        return list((points * SIZE).ravel())

    pen.ellipse(at(-0.2, -0.5, 0.55, 0.42), "#5e1f24")
    pen.ellipse(at(0.3, 0.62, 1.2, 1.4), "#d99a52")
    pen.ellipse(at(0.08, 0.36, 0.5, 0.95), "#dc9f98")
    pen.line(at(0.42, 0.66, 0.62, 0.76, 1.05, 0.86), "#86a95c", 34, "curve")
    pen.line(at(0.44, 0.52, 0.62, 0.38, 0.8, 0.3, 1.05, 0.27), "#e01e2c", 22, "curve")
    pixels = np.asarray(picture.filter(ImageFilter.GaussianBlur(3)), np.float32)
    mottle = Image.fromarray(random.normal(1, 0.04, (18, 32)).astype(np.float32)).resize(SIZE)
    down, across = np.ogrid[-1 : 1 : SIZE[1] * 1j, -1 : 1 : SIZE[0] * 1j]
    light = np.asarray(mottle) * (1.08 - 0.35 * across**2 - 0.2 * down**2)
    return Image.fromarray((pixels * light[..., None]).clip(0, 255).astype(np.uint8))


def _instrument(pen: ImageDraw.ImageDraw, tool: Instrument, sides: list[float]) -> None:
    """A shaft from the nearer side, with a tip that fills the box. An idle one's jaws are shut."""
    left, top, right, bottom = sides
    port, base, point = (0, left, right) if left + right < SIZE[0] else (SIZE[0], right, left)
    middle, hinge, colour = (top + bottom) / 2, base + (point - base) * 0.4, _TIPS[tool.name]
    pen.line([port, middle + 40, base, middle], "#23262b", 22)
    pen.line([base, middle, hinge, middle], colour, 22)
    gape = (bottom - top) / 2 - 6 if tool.active else 3
    if tool.name == "hook":
        pen.line([hinge, middle, point, middle + gape, point, middle - gape], colour, 11, "curve")
    else:
        pen.line([point, middle - gape, hinge, middle, point, middle + gape], colour, 14, "curve")
