"""From outlines to pixels, and back. A pixel is inside if its centre is."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
"""Rows of x and y, around a polygon."""

Sides = Sequence[float]
"""Left, top, right and bottom."""
_Outline = tuple[tuple[float, float], ...]

_PASSES = 6


def pixel_centres(size: tuple[int, int], within: Sides) -> tuple[Points, Points]:
    """Of the columns and of the rows, in fractions of the whole frame."""
    across, down = ((np.arange(count) + 0.5) / count for count in size)
    left, top, right, bottom = within
    return left + across * (right - left), top + down * (bottom - top)


def filled(
    outlines: Iterable[_Outline], size: tuple[int, int], within: Sides = (0, 0, 1, 1)
) -> NDArray[np.bool_]:
    """What lies in an odd number of them. Pillow would add the pixels that an edge only touches."""
    xs, ys = pixel_centres(size, within)
    crossings = np.zeros((len(ys), len(xs) + 1), bool)
    for outline in outlines:
        start = np.array(outline, float).reshape(-1, 2)
        is_above = start[:, 1:] <= ys
        edges, rows = np.nonzero(is_above != np.roll(is_above, -1, axis=0))
        (x0, y0), (x1, y1) = start[edges].T, np.roll(start, -1, axis=0)[edges].T
        columns = np.searchsorted(xs, x0 + (ys[rows] - y0) / (y1 - y0) * (x1 - x0))
        np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings[:, :-1], axis=1)


def contours(field: NDArray[np.floating], tolerance: float = 0.0) -> list[Points]:
    """Around where `field` is positive, in pixels from its corner.

    A point is dropped if the area changes by no more than `tolerance`.
    """
    from skimage.measure import find_contours

    # Mirrored and negative, the border closes each contour right on the picture's edge.
    padded = np.zeros(np.add(field.shape, 2))
    padded[1:-1, 1:-1] = field
    padded[[0, -1]] = -np.abs(padded[[1, -2]])
    padded[:, [0, -1]] = -np.abs(padded[:, [1, -2]])
    return [_simplified(ring[:-1, ::-1] - 0.5, tolerance) for ring in find_contours(padded, 0)]


def traced(
    pixels: NDArray[np.bool_], size: tuple[float, float], corner: tuple[float, float] = (0, 0)
) -> tuple[_Outline, ...]:
    """Outlines that fill just these pixels, which lie at `corner` in a picture of `size`."""
    return tuple(as_outline((ring + corner) / size, 6) for ring in contours(pixels - 0.5))


def as_outline(points: Points, decimals: int) -> _Outline:
    return tuple(map(tuple, points.round(decimals).tolist()))


def area(points: Points) -> float:
    x, y = (points - points[:1]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def _simplified(points: Points, tolerance: float) -> Points:
    """Visvalingam's rule, for every other point at once. Douglas-Peucker is ten times slower."""
    ring = points[:, 0] + 1j * points[:, 1]
    for turn in range(_PASSES):
        if len(ring) <= 8:
            break
        steps = np.diff(np.concatenate((ring[-1:], ring, ring[:1])))
        is_kept = np.abs((steps[:-1].conj() * steps[1:]).imag) > 2 * tolerance
        is_kept[turn % 2 :: 2] = is_kept[0] = True
        ring = ring[is_kept]
    return ring.view(np.float64).reshape(-1, 2)
