"""Find the nearest embeddings: estimate from 48 bytes a segment, then compare the best exactly.

A code holds the signs of a vector's offset from its recording's mean, after a fixed rotation. The
share of signs in which two offsets differ estimates the angle between them. Without the mean taken
off, the frames of an operation are so alike that they would share most signs.
"""

import hashlib
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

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


class Sketch(NamedTuple):
    """A recording's vectors in brief."""

    mean: bytes
    lengths: bytes
    """Of each segment's offset from the mean. NaN where it has no vector."""
    codes: bytes


class VectorFile(NamedTuple):
    path: str
    offset: int
    width: int

    def rows(self, numbers: Sequence[int]) -> Floats:
        found = np.empty((len(numbers), self.width), "<f4")
        size = found.itemsize * self.width
        try:
            with io.FileIO(self.path) as file:
                for row, number in zip(found, numbers, strict=True):
                    file.seek(self.offset + number * size)
                    if file.readinto(row.data) != size:
                        raise EOFError
        except (OSError, EOFError) as error:
            raise SurgscribeError(
                f"{self.path} cannot be read, or changed during the search. Search again."
            ) from error
        return found


def locate_vectors(content: bytes, segments: int) -> tuple[int, Floats] | None:
    """Where `vectors` starts in a safetensors file, and its rows. None if they do not fit."""
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        rows = load(content)["vectors"]
    except (SafetensorError, KeyError):
        return None
    if rows.dtype != np.float32 or rows.ndim != 2 or len(rows) != segments or not rows.size:
        return None
    start = 8 + int.from_bytes(content[:8], "little")
    return start + json.loads(content[8:start])["vectors"]["data_offsets"][0], rows


def unit(rows: Floats) -> Floats:
    """A row of zeros becomes NaN."""
    with np.errstate(all="ignore"):
        scaled: Floats = rows / np.linalg.norm(rows, axis=-1, keepdims=True)
    return scaled


def sketch(rows: Floats, described: Sequence[bool]) -> Sketch | None:
    rotated = _rotated(np.where(np.array(described)[:, None], unit(rows), np.nan))
    if not (usable := np.isfinite(rotated).all(axis=1)).any():
        return None
    mean = rotated[usable].mean(axis=0)
    offsets = rotated - mean
    lengths = np.where(usable, np.linalg.norm(offsets, axis=1), np.nan).astype("<f4")
    return Sketch(mean.astype("<f4").tobytes(), lengths.tobytes(), _codes(offsets).T.tobytes())


def estimate_similarity(vector: Floats, sketches: Iterable[Sketch]) -> Iterator[Floats]:
    """For the segments of a few recordings at a time. NaN where one has no vector."""
    rotated = _rotated(vector)
    for batch in batches(sketches, _BATCH):
        means, lengths, codes = zip(*batch, strict=True)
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
