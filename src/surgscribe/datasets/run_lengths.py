"""Masks as CVAT and COCO store them: the lengths of runs of outside and inside, in turn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surgscribe.video.images import MAX_PIXELS


def decode_runs(runs: Sequence[int] | str, rows: int, columns: int) -> NDArray[np.bool_]:
    lengths = _unpacked(runs) if isinstance(runs, str) else runs
    if not 0 < sum(lengths) == rows * columns <= MAX_PIXELS or min(lengths) < 0:
        raise ValueError("the runs of one of its masks do not add up to that mask's size")
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(rows, columns)


def encode_runs(pixels: NDArray[np.bool_]) -> list[int]:
    changes = np.flatnonzero(np.diff(pixels.ravel(), prepend=False))
    return list(map(int, np.diff([0, *changes, pixels.size])))


def _unpacked(text: str) -> list[int]:
    """COCO's text has five bits to a character, and from the fourth run on only differences."""
    lengths: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 64:
            raise ValueError("one of its masks is not in COCO's encoding")
        if not code & 32:
            signed = value - (1 << shift) if code & 16 else value
            lengths.append(signed + (lengths[-2] if len(lengths) > 2 else 0))
            value = shift = 0
    return lengths
