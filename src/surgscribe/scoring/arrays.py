"""Operations on ragged rows that are stored end to end in one array."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def offsets_of(lengths: ArrayLike) -> Ints:
    """Where each row starts, followed by where the last one ends."""
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def offsets_by_row(rows: Ints, count: int) -> Ints:
    """The offsets of items that are sorted by their row."""
    return offsets_of(np.bincount(rows, minlength=count))


def spread(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Lay ranges end to end. Return, for each element, its range's number and its value."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    shifts = starts - (np.cumsum(lengths) - lengths)
    return owners, np.arange(len(owners)) + shifts[owners]


def count_up(lengths: Ints) -> Ints:
    """0, 1, ... for each length in turn."""
    return spread(np.zeros_like(lengths), lengths)[1]


def items_of(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Gather rows. Return, for each item, its row's position in `rows` and its own index."""
    starts = offsets[rows].astype(np.int64)
    return spread(starts, offsets[rows + 1] - starts)


def find(keys: NDArray[np.generic], wanted: NDArray[np.generic]) -> Ints:
    """The position of each wanted value in sorted keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    positions = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[positions] == wanted, positions, -1)


def join(keys: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Every pair of a position in `wanted` and a position of the same value in sorted keys."""
    starts = np.searchsorted(keys, wanted)
    return spread(starts, np.searchsorted(keys, wanted, side="right") - starts)


def stable_order(*columns: Ints) -> Ints:
    """The order that sorts by each column in turn and keeps ties. Values are not negative."""
    places = np.arange(len(columns[0]))
    widths = [int(column.max(initial=0)).bit_length() for column in (*columns, places)]
    if sum(widths) >= 64:
        return np.lexsort(columns[::-1])
    # Sorting plain integers is several times as fast as any indirect sort.
    keys = np.zeros(len(places), np.int64)
    for column, width in zip((*columns, places), widths, strict=True):
        keys <<= width
        keys |= column
    keys.sort()
    return keys & ((1 << widths[-1]) - 1)


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct keys, and each key's position among them. Keys are not negative."""
    order = stable_order(keys)
    ascending = keys[order]
    is_new = np.diff(ascending, prepend=-1) > 0
    positions = np.empty(len(keys), np.int64)
    positions[order] = np.cumsum(is_new) - 1
    return ascending[is_new], positions


def batches(costs: Ints, budget: int) -> list[slice]:
    """Cut a sequence into runs that each cost about `budget`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // budget)) + 1
    return list(map(slice, [0, *cuts], [*cuts, len(costs)]))


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = np.nan) -> Floats:
    """Divide, giving `otherwise` where the divisor is zero."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    np.divide(top, bottom, out=result, where=np.not_equal(bottom, 0))
    return result


def mean_of_defined(values: Floats, axis: int) -> Floats:
    """Leaves out NaN, without NumPy's warning where there is nothing else."""
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))


def least_by_group(costs: NDArray[np.floating], starts: Ints, count: int) -> Iterator[list[int]]:
    """For each row, the cheapest column of each of its `count` cheapest groups of columns."""
    stops = [*starts[1:], costs.shape[1]]
    rankings = np.argsort(np.minimum.reduceat(costs, starts, axis=1), kind="stable")[:, :count]
    for row, groups in zip(costs, rankings, strict=True):
        yield [starts[group] + row[starts[group] : stops[group]].argmin() for group in groups]
