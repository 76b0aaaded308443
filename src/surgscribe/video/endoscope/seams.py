"""Panels and insets, found by their seams: sharp steps that follow one row or column exactly.

Anatomy and instruments have straight edges too, but a lens bends them, and they seldom stay
level to the pixel, meet at a right angle and end there.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from surgscribe.core.scene import Box

Frames = NDArray[np.uint8]
"""Frame, colour, row, column."""

BLACK = 24
"""No recorder's black is brighter."""
_MARGINS = np.array([-1.5, -1.5, 2.5, 2.5])


@dataclass(frozen=True)
class Seams:
    """For each pixel, the share of frames in which a vertical seam is there, and could be seen."""

    found: NDArray[np.float32]
    visible: NDArray[np.float32]
    near: NDArray[np.float32]
    """Found here or in the next column: a gutter or a drawn border has several, and blurs them."""

    @classmethod
    def of(cls, frames: Frames, lit: NDArray[np.bool_]) -> Self:
        wide = np.concatenate([frames[..., :1]] * 3 + [frames] + [frames[..., -1:]] * 3, axis=-1)
        ahead, behind = wide[..., 2:], wide[..., :-2]
        step = (np.maximum(ahead, behind) - np.minimum(ahead, behind)).max(1)
        here, before, after = step[..., 2:-2], step[..., :-4], step[..., 4:]
        # One calm side is enough: the other may be a drawn border or a busy room.
        found = (here >= 8) & (here // 3 >= np.minimum(before, after))
        found &= here >= np.maximum(step[..., 1:-3], step[..., 3:-1]) // 4 * 3
        found[..., 1:-1, :] &= found[..., :-2, :] | found[..., 2:, :]
        visible = found | lit
        visible[..., 1:] |= lit[..., :-1]
        visible[..., :-1] |= lit[..., 1:]
        near = found.copy()
        near[..., 1:] |= found[..., :-1]
        near[..., :-1] |= found[..., 1:]
        parts = found, visible, near & visible
        return cls(*(part.sum(0, np.uint8) / np.float32(len(part)) for part in parts))

    def part(self, rows: slice, columns: slice) -> "Seams":
        return Seams(
            self.found[rows, columns], self.visible[rows, columns], self.near[rows, columns]
        )

    def without(self, hidden: NDArray[np.bool_]) -> "Seams":
        return Seams(self.found * ~hidden, self.visible * ~hidden, self.near * ~hidden)


def seams_of(frames: Frames) -> tuple[Seams, Seams]:
    """The vertical ones, and the horizontal ones as the vertical ones of the transposed frames."""
    lit = frames.max(1) > BLACK
    corners = np.sort(frames[:, :, [1, 1, -2, -2], [1, -2, 1, -2]], axis=-1)
    padded = (corners[..., 2] - corners[..., 1] <= 1).all(1) & (corners[..., 1].max(1) > BLACK)
    for number in np.flatnonzero(padded):  # Padding of any colour hides seams, as black does.
        padding = corners[number, :, 1, None, None].astype(np.int16)
        lit[number] &= np.abs(frames[number] - padding).max(0) > 3
    turned = (np.ascontiguousarray(part.swapaxes(-1, -2)) for part in (frames, lit))
    return Seams.of(frames, lit), Seams.of(*turned)


def dividers(seams: Seams) -> list[int]:
    """The columns along which a seam runs from top to bottom, wherever it can be seen."""
    height = len(seams.found)
    quarters = np.arange(4) * height // 4
    near, visible = (np.add.reduceat(part, quarters) for part in (seams.near, seams.visible))
    found = seams.found.sum(0)
    throughout = (near >= 0.55 * visible - 2).all(0) & (found >= height / 4)
    if not throughout.any():
        return []
    # The side of a circle is straight for a while too, but the picture is much taller beside it.
    beside = sliding_window_view(np.pad(visible.sum(0), 5), 11).max(1)
    share = throughout * (found + 2 * near.sum(0)) / (3 * beside + 1e-6)
    return [column for column in _peaks(share, 0.72) if 1 < column < len(share) - 2]


def exactly(column: int, frames: Frames) -> float:
    """Where this divider is, to a fraction of a pixel."""
    steps = np.abs(np.diff(frames[..., column - 2 : column + 3].astype(int))).sum((0, 1, 2))
    return column + float(np.average([-1, 0, 1, 2], weights=steps - steps.min() + 1e-9))


def without_shafts(columns: list[int], frames: Frames) -> list[int]:
    """Two dividers with the same scene on either side are an instrument that crosses it."""
    shafts: set[int] = set()
    for first, last in combinations(columns, 2):
        if first >= 4 and last + 4 < frames.shape[3] and 4 < last - first < frames.shape[3] / 4:
            sides = frames[..., [first - 4, last + 4]].transpose(3, 0, 2, 1).astype(float)
            sides = sides[:, sides.max((0, 3)) > BLACK]
            before, after = sides / (sides.sum(2, keepdims=True) + 1)
            same = (before[:, 0] > 0.37) & (abs(before - after).max(1) < 0.06)
            if same.sum() > len(same) / 2:
                shafts.update(range(first, last + 1))
    return [column for column in columns if column not in shafts]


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
    fits &= (np.minimum(down, along) >= 0.45) & (down + along >= 1.2)
    fits &= (np.minimum(down_seen, along_seen) >= 9) & (down_seen + along_seen >= 36)
    a, b, c, d = np.nonzero(fits)
    weakest = np.minimum(down, along)[fits]
    is_clear = (np.maximum(down, along) >= 0.85) & (gap_x > 0) & (gap_y > 0)
    is_clear = is_clear[fits] | (weakest >= 0.7)
    scores = (down_seen * (2 * down - 1) + along_seen * (2 * along - 1))[fits]
    found: list[Box] = []
    for i in np.argsort(-scores)[: np.count_nonzero(scores >= 18)]:
        x, y = slice(columns[a[i]], columns[b[i]]), slice(rows[c[i]], rows[d[i]])
        sides = np.array([x.start, y.start, x.stop, y.stop]) + _MARGINS
        box = Box(*(sides / [width, height, width, height]).tolist()).clipped()
        known = sum(box.shared_area(other) for other in found) / box.area
        # A doubtful rectangle on a better one is that inset and a shaft that happens to pass it.
        if known > 0.99 or (weakest[i] < 0.8 and 0 < known < 0.75):
            continue
        is_closed = is_clear[i] or (_is_unbroken(upright, y, x) and _is_unbroken(level, x, y))
        if is_closed and upright.visible[y, x].mean() > 0.3:
            found = merged(found, box)
    return found


def _is_unbroken(seams: Seams, rows: slice, columns: slice) -> bool:
    """Whether there is some seam in each third of both sides."""
    inner = [side for side in (columns.start, columns.stop) if 0 < side < seams.found.shape[1] - 1]
    spare = seams.near[rows, inner] - 0.4 * seams.visible[rows, inner]
    return bool((np.add.reduceat(spare, np.arange(3) * len(spare) // 3) > -1).all())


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
    strength = (densest >= 11) * (
        densest + (total[28:] - total[:-28]).max(0, initial=0) + total[-1] / 8
    )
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
