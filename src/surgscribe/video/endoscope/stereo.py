"""Tell a stereo pair from one picture."""

import numpy as np

from surgscribe.video.endoscope.seams import Frames

_BLOCKS = 4
_DISPARITY = 0.16
"""The largest looked for, as a share of an eye's width."""


def is_stereo(first: Frames, second: Frames) -> bool:
    """Whether most details of one half are also in the other, in the same rows."""
    count, _, height, width = first.shape
    if min(height, width) < 8 * _BLOCKS:
        return False
    some = slice(None, None, -(-count // 5))
    left, right = _details(first[some]), _details(second[some])
    rows, columns = left.shape[1] // _BLOCKS, left.shape[2] // _BLOCKS

    def blocks(details: np.ndarray) -> np.ndarray:
        whole = details[:, : rows * _BLOCKS, : columns * _BLOCKS]
        return whole.reshape(len(whole), _BLOCKS, rows, _BLOCKS, columns)

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(np.einsum("narbc,narbc->nab", a, b))

    reach = round(_DISPARITY * width)
    right = np.pad(right, ((0, 0), (0, 0), (reach, reach)))
    own, best = blocks(left), np.zeros((len(left), _BLOCKS, _BLOCKS))
    energy = products(own, own)
    for shift in range(2 * reach + 1):
        other = blocks(right[..., shift:])
        best = np.maximum(best, products(own, other) / np.sqrt(energy * products(other, other) + 1))
    detailed = energy > 0.002 * rows * columns
    return bool(detailed.sum() >= 3 * len(left) and np.median(best[detailed]) > 0.55)


def _details(frames: Frames) -> np.ndarray:
    """Change along both axes at once, which bars, shafts and the edges of padding lack."""
    grey = frames.sum(1, dtype=np.float32)
    grey = grey[:, :-1:2] + grey[:, 1::2]
    across = grey[..., 3:] - grey[..., :-3]
    twist = across[:, 2:] - across[:, :-2]
    return np.asarray(twist / (np.abs(twist) + 30))
