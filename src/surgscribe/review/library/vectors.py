"""Find the nearest embeddings: estimate from 48 bytes a segment, then compare the best exactly.

A code holds the signs of a vector's offset from its recording's mean, after a fixed rotation. The
share of signs in which two offsets differ estimates the angle between them. Without the mean taken
off, the frames of an operation are so alike that they would share most signs.
"""

import hashlib
import io
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.streams import batches

Floats = NDArray[np.float32]

BITS = 384
_WORDS = BITS // 64
_BATCH = 16
"""Recordings that are estimated together: few enough to stay in the processor's cache."""
_BENEFIT_OF_DOUBT = 12
"""Bits, about the error of a code. It favours the segments whose estimate is least sure."""
_ANGLES = np.pi * np.maximum(np.arange(BITS + 1) - _BENEFIT_OF_DOUBT, 0) / BITS
_COSINES = np.cos(_ANGLES).astype(np.float32)


def read_rows(path: str, shape: tuple[int, int], numbers: Sequence[int]) -> Floats:
    """Some rows of the matrix with which a file ends. safetensors is slower to open one."""
    found = np.empty((len(numbers), shape[1]), "<f4")
    size = found.itemsize * shape[1]
    try:
        with io.FileIO(path) as file:
            for row, number in zip(found, numbers, strict=True):
                file.seek((number - shape[0]) * size, io.SEEK_END)
                file.readinto(row.data)
    except OSError as error:
        raise SurgscribeError(
            f"{path} cannot be read, or changed during the search. Search again."
        ) from error
    return found


def unit(rows: Floats) -> Floats:
    """A row of zeros becomes NaN."""
    with np.errstate(all="ignore"):
        scaled: Floats = rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    return scaled


def sketch(rows: Floats, described: Sequence[bool]) -> bytes:
    """A recording's vectors in brief, or nothing if it has none.

    That is their codes, the lengths of their offsets (NaN for no vector), and their mean.
    """
    rotated = _rotated(np.where(np.array(described)[:, None], unit(rows), np.nan))
    if not (usable := np.isfinite(rotated).all(axis=1)).any():
        return b""
    mean = rotated[usable].mean(axis=0)
    offsets = rotated - mean
    lengths = np.where(usable, np.linalg.norm(offsets, axis=1), np.nan).astype("<f4")
    return b"".join(part.tobytes() for part in (_codes(offsets).T, lengths, mean.astype("<f4")))


def estimate_similarity(vector: Floats, sketches: Iterable[bytes]) -> Iterator[Floats]:
    """For the segments of a few recordings at a time. NaN where one has no vector."""
    rotated = _rotated(vector)

    def parts(brief: bytes) -> tuple[memoryview, memoryview, memoryview]:
        view, mean_at = memoryview(brief), len(brief) - rotated.nbytes
        lengths_at = mean_at // (BITS // 8 + 4) * (BITS // 8)
        return view[:lengths_at], view[lengths_at:mean_at], view[mean_at:]

    for batch in batches(map(parts, sketches), _BATCH):
        codes, lengths, means = zip(*batch, strict=True)
        offsets = rotated - np.frombuffer(b"".join(means), "<f4").reshape(len(batch), -1)
        counts = [
            np.bitwise_count(np.frombuffer(packed, np.uint64).reshape(_WORDS, -1) ^ own)
            for packed, own in zip(codes, _codes(offsets)[:, :, None], strict=True)
        ]
        differing = np.concatenate(counts, axis=1).sum(axis=0, dtype=np.uint16)
        ours = np.repeat(np.linalg.norm(offsets, axis=1), [part.shape[1] for part in counts])
        theirs = np.frombuffer(b"".join(lengths), "<f4")
        # The law of cosines gives the distance, and between unit vectors that gives the similarity.
        yield 1 + theirs * (ours * _COSINES.take(differing) - theirs / 2) - ours**2 / 2


def _rotated(rows: Floats) -> Floats:
    """Fixed random signs, then a Hartley transform: this spreads every direction over all bits."""
    copies = math.ceil(BITS / rows.shape[-1])
    wide = np.tile(rows, copies) / math.sqrt(copies)
    signs = np.frombuffer(hashlib.shake_128(b"signs").digest(wide.shape[-1]), np.int8) >= 0
    spectrum = np.fft.fft(np.where(signs, wide, -wide), norm="ortho")
    rotated: Floats = (spectrum.real - spectrum.imag).astype(np.float32)
    return rotated


def _codes(offsets: Floats) -> NDArray[np.uint64]:
    return np.packbits(offsets[:, :BITS] > 0, axis=1).view(np.uint64)
