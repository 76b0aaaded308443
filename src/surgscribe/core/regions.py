"""A scene's anatomy as maps of its classes, and a model's maps as regions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.masks import read_mask
from surgscribe.core.outlines import area, as_outline, contours, filled, pixel_centres
from surgscribe.core.scene import VOID, WHOLE_FRAME, Box, Region, Scene

_SPECK = 0.0008
"""The share of the picture below which a piece or a hole is dropped."""
_DETAIL = 0.0001
"""The share of the picture that dropping a point of an outline may change."""


def coverage(
    scene: Scene, classes: Sequence[str], size: tuple[int, int], within: Box = WHOLE_FRAME
) -> NDArray[np.float32]:
    """Classes x height x width over `within`: 1 where a class is, 0 where not, NaN if unknown.

    `size` is width and height. Of a region that is only a box, just the middle is known.
    """
    xs, ys = pixel_centres(size, within)
    ys = ys[:, None]
    maps = {name: np.zeros(size[::-1], bool) for name in (*classes, VOID)}
    unsure = {name: np.zeros(size[::-1], bool) for name in maps}
    if scene.mask:
        indices = read_mask(scene.mask, scene.image)
        rows, columns = (
            np.clip(places * count, 0, count - 1).astype(int)
            for places, count in zip((ys, xs), indices.shape, strict=True)
        )
        sampled = indices[rows, columns]
        for index, name in enumerate((*scene.mask.names, VOID)):
            if name in maps:
                maps[name] |= sampled == index
    for region in (region for region in scene.anatomy if region.name in maps):
        if region.outlines:
            maps[region.name] |= filled(region.outlines, size, within)
        elif (box := region.box).area:
            across, down = (xs - box.left) / box.width - 0.5, (ys - box.top) / box.height - 0.5
            maps[region.name] |= np.hypot(across, down) <= 0.25
            unsure[region.name] |= np.maximum(abs(across), abs(down)) <= 0.5
    is_void = maps[VOID] | unsure[VOID] | (abs(xs - 0.5) > 0.5) | (abs(ys - 0.5) > 0.5)
    covered = np.full((len(classes), *size[::-1]), np.nan, np.float32)
    for own, name in zip(covered, classes, strict=True):
        if name in scene.labelled.anatomy:
            own[~unsure[name]] = 0
        own[maps[name]] = 1
        own[is_void] = np.nan
    return covered


def regions_of(
    chances: NDArray[np.floating], classes: Sequence[str], within: Box
) -> tuple[Region, ...]:
    """A region for each class that is likeliest somewhere.

    `chances` are (1 + classes) x height x width over `within`, with the background's first.
    """
    chances = np.asarray(chances, np.float32)
    likeliest, best = chances.argmax(axis=0), chances.max(axis=0)
    height, width = likeliest.shape
    scale = within.width / width, within.height / height
    regions = []
    for index, name in enumerate(classes, 1):
        is_own = likeliest == index
        if np.count_nonzero(is_own) < max(_SPECK * best.size, 1):
            continue
        # The lead over the next class puts the outline between pixels, where the two are equal.
        lead = chances[index] - np.delete(chances, index, axis=0).max(axis=0)
        rings = contours(lead + np.where(is_own, 1e-6, -1e-6), _DETAIL * best.size)
        if kept := [ring for ring in rings if area(ring) >= _SPECK * best.size]:
            outlines = tuple(as_outline(ring * scale + within[:2], 3) for ring in kept)
            regions.append(Region.outlined(name, outlines, round(float(best[is_own].mean()), 4)))
    return tuple(regions)
