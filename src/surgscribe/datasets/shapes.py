"""Turn the shapes of annotation tools and detectors into boxes and outlines."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from surgscribe.core.scene import Box, Instrument, Outline

Size = tuple[float, float]


def bounding_box(points: Iterable[Sequence[float]], size: Size, degrees: float = 0.0) -> Box:
    """The box around pixel positions, after turning them about their middle."""
    xs, ys = zip(*points, strict=True)
    if degrees:
        x, y = (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        across, down = max(xs) - x, max(ys) - y
        across, down = abs(across * cos) + abs(down * sin), abs(across * sin) + abs(down * cos)
        xs, ys = (x - across, x + across), (y - down, y + down)
    width, height = size
    if not 0 < min(size) <= max(size) < math.inf or not math.isfinite(
        sum(xs) + sum(ys) + sum(size)
    ):
        raise ValueError(f"it has a shape at {xs[0]}, {ys[0]} in an image of {width} x {height}")
    return Box(min(xs) / width, min(ys) / height, max(xs) / width, max(ys) / height)


def outline_of(numbers: Iterable[str | float], size: Size) -> tuple[Outline, ...]:
    """From x and y in turn, in pixels. Fewer than three corners enclose nothing."""
    values = list(map(float, numbers))
    if len(values) % 2 or not all(map(math.isfinite, values)):
        raise ValueError("one of its polygons is not a list of x and y")
    corners = zip(values[::2], values[1::2], strict=True)
    return (tuple((x / size[0], y / size[1]) for x, y in corners),) if len(values) > 4 else ()


def in_picture(found: Sequence[Instrument], units: str) -> list[Instrument]:
    """Check the ranges, and keep what lies in the picture."""
    kept = []
    for tool in found:
        box = tool.box
        assert box
        if not all(-0.5 <= side <= 1.5 for side in box) or min(box.width, box.height) < 0:
            raise ValueError(f"a box is far outside the frame; boxes are {units}")
        if not 0 <= tool.confidence <= 1:
            raise ValueError(f"the confidence {tool.confidence:g} is not from 0 to 1")
        if box.clipped().area > 0:
            kept.append(replace(tool, box=box.clipped()))
    return kept
