"""Panels and insets, found by their seams: sharp steps that follow one row or column exactly.

Anatomy and instruments have straight edges too, but a lens bends them, and they seldom stay
level to the pixel, meet at a right angle and end there.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.scene import Box

Frames = NDArray[np.uint8]
"""Frame, colour, row, column."""

BLACK = 24
"""No recorder's black is brighter."""


@dataclass(frozen=True)
class Seams:
    """For each pixel, the share of frames in which a vertical seam is there, and could be seen."""

    found: NDArray[np.float32]
    visible: NDArray[np.float32]

    @classmethod
    def of(cls, frames: Frames) -> Self:
        wide = np.concatenate([frames[..., :1]] * 3 + [frames] + [frames[..., -1:]] * 3, axis=-1)
        high = np.maximum(wide[..., 2:], wide[..., :-2])
        step = (high - np.minimum(wide[..., 2:], wide[..., :-2])).max(1)
        here, before, after = step[..., 2:-2], step[..., :-4], step[..., 4:]
        # One calm side is enough: the other may be a drawn border or a busy room.
        found = (here >= 8) & (here // 3 >= np.minimum(before, after))
        found &= here >= np.maximum(step[..., 1:-3], step[..., 3:-1]) // 4 * 3
        visible = found | (high[..., 2:-2].max(1) > BLACK)
        return cls(found.mean(0, dtype=np.float32), visible.mean(0, dtype=np.float32))

    def part(self, rows: slice, columns: slice) -> "Seams":
        return Seams(self.found[rows, columns], self.visible[rows, columns])

    def without(self, hidden: NDArray[np.bool_]) -> "Seams":
        return Seams(self.found * ~hidden, self.visible * ~hidden)


def seams_of(frames: Frames) -> tuple[Seams, Seams]:
    """The vertical ones, and the horizontal ones as the vertical ones of the transposed frames."""
    return Seams.of(frames), Seams.of(frames.swapaxes(2, 3))


def dividers(seams: Seams) -> list[int]:
    """The columns along which a seam runs from top to bottom, wherever it can be seen."""
    found, visible = seams.found.sum(0), seams.visible.sum(0)
    share = found / (visible + 1e-6) * (found >= 0.25 * len(seams.found))
    return [column for column in _peaks(share, 0.7) if 1 < column < len(share) - 2]


def find_insets(upright: Seams, level: Seams) -> list[Box]:
    """Rectangles by the picture's edge whose sides are seams, or are that edge itself."""
    height, width = upright.found.shape
    columns, rows = _candidates(upright), _candidates(level)
    if len(columns) == 2 or len(rows) == 2:
        return []
    # Axes: left, right, top, bottom.
    left, right, top, bottom = np.ix_(columns, columns, rows, rows)
    down, down_seen = _sides(upright, columns, rows)
    along, along_seen = _sides(level, rows, columns)
    down, down_seen = (np.minimum(down[:, None], down), np.maximum(down_seen[:, None], down_seen))
    along = np.minimum(along[:, None], along).transpose(2, 3, 0, 1)
    along_seen = np.maximum(along_seen[:, None], along_seen).transpose(2, 3, 0, 1)
    wide, tall = right - left, bottom - top
    gap_x = np.minimum(left, width - 1 - right) / width
    gap_y = np.minimum(top, height - 1 - bottom) / height
    # Only part of an inset may lie on the picture, so one in the very corner has any shape.
    longest = np.where((gap_x == 0) & (gap_y == 0), 5, 2.4)
    fits = (wide <= longest * tall) & (tall <= longest * wide) & (np.minimum(gap_x, gap_y) < 0.12)
    fits &= (wide >= 10) & (tall >= 10) & (wide < 0.6 * width) & (tall < 0.7 * height)
    fits &= (np.minimum(down, along) >= 0.6) & (down + along >= 1.4)
    fits &= (np.minimum(down_seen, along_seen) >= 9) & (down_seen + along_seen >= 36)
    found: list[Box] = []
    for a, b, c, d in np.argwhere(fits):
        sides = np.array([columns[a] - 1.5, rows[c] - 1.5, columns[b] + 2.5, rows[d] + 2.5])
        box = Box(*(sides / [width, height, width, height]).tolist()).clipped()
        found = merged(found, box)
    return found


def merged(boxes: list[Box], new: Box) -> list[Box]:
    """An inset's content has seams of its own, which give rectangles that overlap it."""
    for box in boxes:
        if box.shared_area(new) > 0.3 * min(box.area, new.area):
            return merged([other for other in boxes if other != box], box.joined(new))
    return [*boxes, new]


def _candidates(seams: Seams) -> list[int]:
    """Both edges, and the columns with the longest stretches of seam."""
    total = seams.found.cumsum(0)
    densest = (total[14:] - total[:-14]).max(0, initial=0)
    strength = (densest >= 10) * (densest + (total[28:] - total[:-28]).max(0, initial=0))
    columns = sorted(_peaks(strength, 1), key=lambda column: -strength[column])[:14]
    last = len(strength) - 1
    return sorted({0, last, *columns})


def _sides(seams: Seams, columns: list[int], rows: list[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each column, first row and last row: the share of seam between, and its length."""
    found, visible = (part[:, columns].cumsum(0)[rows].T for part in (seams.found, seams.visible))
    found, visible = (part[:, None] - part[..., None] for part in (found, visible))
    share = (found + 1) / (np.abs(visible) + 1)
    share[[0, -1]], found[[0, -1]] = 1, 0
    return share, found


def _peaks(values: NDArray[Any], least: float) -> list[int]:
    padded = np.pad(values, 1)
    peaks = (values >= least) & (values > padded[:-2]) & (values >= padded[2:])
    return list(np.flatnonzero(peaks).tolist())
