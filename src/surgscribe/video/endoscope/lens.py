"""Fit the circle that the endoscope's lens throws on the sensor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.scene import WHOLE_FRAME, Box
from surgscribe.video.endoscope.seams import BLACK
from surgscribe.video.endoscope.view import grid, radii

_TRIALS = np.random.default_rng(0).random((96, 3))
"""RANSAC's draws, fixed so that the same frames always give the same circle."""


def find_ellipse(
    picture: NDArray[np.uint8], hidden: NDArray[np.bool_], stretches: Sequence[float]
) -> tuple[Box, float] | None:
    """Its bounds, and the one of `stretches` that makes it round. `picture` has colours first."""
    contrast, is_black = _contrast(picture, hidden)
    found = _fit(contrast, 9, hidden, stretches)
    # Glare may light black corners a little.
    return _fit(contrast, 26, hidden, stretches) if is_black and not found else found


def _fit(
    contrast: NDArray[np.int16], level: int, hidden: NDArray[np.bool_], stretches: Sequence[float]
) -> tuple[Box, float] | None:
    from scipy import ndimage

    height, width = hidden.shape
    # Lettering is thinner than this.
    solid = ndimage.maximum_filter(ndimage.minimum_filter(contrast > level, 5), 5)
    rim = solid & ~ndimage.minimum_filter(solid, 3) & ~hidden
    rim &= ndimage.maximum_filter(contrast, 5) >= 2 * ndimage.minimum_filter(contrast, 5) + 14
    y, x = np.nonzero(rim)
    if len(x) < 24:
        return None
    best, most = None, 0.0
    for stretch in stretches:
        (across, down, radius), support = _circle(
            np.c_[(x + 0.5) * stretch, y + 0.5], min(height, width * stretch)
        )
        if support <= 1.25 * most:
            continue
        radius += 1.5
        sides = np.array([across - radius, down - radius, across + radius, down + radius])
        ellipse = Box(*(sides / ([width * stretch, height] * 2)).tolist())
        distance = (radii(ellipse, *grid(WHOLE_FRAME, (width, height))) - 1) * radius
        around = (distance > 1) & (distance < 6) & ~hidden
        if support < max(24, around.sum() / 25) or not around.any():
            continue
        # The light must end at this outline, and what is beyond must be as even as a border is.
        is_even = np.median(contrast[(distance > 1) & ~hidden]) < level / 3
        if is_even and solid[around].mean() < 0.2 and solid[distance < 0].mean() > 0.15:
            best, most = (ellipse, stretch), support
        if most > 0.7 * len(x):
            break
    return best


def _contrast(
    picture: NDArray[np.uint8], hidden: NDArray[np.bool_]
) -> tuple[NDArray[np.int16], bool]:
    """How far each pixel is from the colour of the corners, and whether that is black."""
    ends = np.r_[1:5, -5:-1]
    corners = picture[:, ends][..., ends][:, ~hidden[ends][:, ends]]
    ground = np.quantile(corners, 0.4, axis=1) if corners.size else np.zeros(3)
    difference = picture - ground.astype(np.int16)[:, None, None]
    is_black = bool(ground.max() <= BLACK)
    return (difference.clip(min=0) if is_black else np.abs(difference)).max(0), is_black


def _circle(points: NDArray[Any], height: float) -> tuple[tuple[float, float, float], int]:
    """The centre and radius that most of the points agree on, and how many do."""
    terms, squares = np.c_[2 * points, np.ones(len(points))], (points**2).sum(1)

    def near(fits: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[Any]]:
        radius = np.sqrt((fits[:, 2] + (fits[:, :2] ** 2).sum(1)).clip(min=1))
        close = np.abs(squares - fits @ terms.T) < 2.4 * radius[:, None]
        return close & ((radius > 0.2 * height) & (radius < 1.5 * height))[:, None], radius

    drawn = (_TRIALS * len(points)).astype(int)
    fits = np.linalg.solve(terms[drawn] + 1e-6 * np.eye(3), squares[drawn][..., None])[..., 0]
    close, radius = near(fits)
    for _ in range(3):
        agreeing = close[close.sum(1).argmax()]
        fits = np.linalg.lstsq(terms[agreeing], squares[agreeing])[0][None]
        close, radius = near(fits)
    return (fits[0, 0], fits[0, 1], radius[0]), int(close.sum())
