"""Work through items in order, holding only a few of them at once."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Protocol, TypeVar

_BLOCK = 256


class Timed(Protocol):
    @property
    def time(self) -> float: ...


T = TypeVar("T", bound=Timed)
Item = TypeVar("Item")
Key = TypeVar("Key")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """The items under each key, both in the order in which they come."""
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def runs(items: Iterable[T], longest_gap: float) -> Iterator[Iterator[T]]:
    """Split at each longer gap. Use each run before taking the next."""
    gaps, latest = 0, -math.inf

    def key(item: T) -> int:
        nonlocal gaps, latest
        gaps, latest = gaps + (item.time - latest > longest_gap), item.time
        return gaps

    return (run for _, run in groupby(items, key))


def in_blocks(items: Iterable[T], reach: float) -> Iterator[tuple[list[T], range]]:
    """Yield some items, with the places of those whose turn it is.

    Each item has one turn, and then all others within `reach` seconds of it are in the list.
    """
    held: list[T] = []
    start = 0
    for item in items:
        stop = start + _BLOCK
        if len(held) >= stop and item.time - held[stop - 1].time > reach:
            yield held, range(start, stop)
            following = (held[stop] if stop < len(held) else item).time
            first = bisect_left(held, following - reach, key=lambda earlier: earlier.time)
            held, start = held[first:], stop - first
        held.append(item)
    if start < len(held):
        yield held, range(start, len(held))
