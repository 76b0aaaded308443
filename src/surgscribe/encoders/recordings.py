"""Embed the windows of a recording, through the cache."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Protocol

import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders.base import (
    Encoder,
    ImageEncoder,
    Pixels,
    WindowEncoder,
    stack,
    unit_length,
)
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.precomputed import PrecomputedEncoder
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import Recording
from surgscribe.video.windows import FrameTimes, Numbers, Seconds

POOLING = "mean-similarity"
"""Names the rule for signatures: a window's product with a unit text is the frames' mean cosine."""


class Frames(Protocol):
    """What embedding needs of `Footage`."""

    recording: Recording
    times: FrameTimes

    def keys(self, numbers: Sequence[int]) -> list[str]: ...

    def read(
        self, numbers: Iterable[int], prepare: Callable[[Image.Image], Pixels], ahead: int
    ) -> Iterator[tuple[int, Pixels]]: ...


def embed_windows(
    encoder: Encoder,
    recording: Recording | Frames,
    times: Sequence[float] | Seconds,
    lengths: Iterable[int] = (16,),
    *,
    spacing: float = 1.0,
    unit: bool = True,
) -> dict[int, Vectors]:
    """For each window length, one row for each time in `times`, in seconds.

    A row is the mean of the unit vectors of the window's frames, which lie `spacing` seconds
    apart. It is not normalised again. Without `unit`, it is the mean of the plain vectors.
    """
    anchors, lengths = np.asarray(times, float), list(lengths)
    if not len(anchors) or not lengths:
        return {length: stack([]) for length in lengths}
    name = (recording if isinstance(recording, Recording) else recording.recording).name
    if isinstance(encoder, PrecomputedEncoder):
        frame_times, vectors = encoder.frames_of(name)
        return {
            length: _mean(vectors, frame_times.windows(anchors, length, spacing), unit)
            for length in lengths
        }
    footage: Frames = open_footage(recording) if isinstance(recording, Recording) else recording
    frame_times = footage.times
    while True:
        windows = {length: frame_times.windows(anchors, length, spacing) for length in lengths}
        numbers = np.unique(np.hstack(list(windows.values()))).tolist()
        keys = dict(zip(numbers, footage.keys(numbers), strict=True))
        try:
            if isinstance(encoder, WindowEncoder):
                return _by_window(encoder, footage, name, windows, keys, unit)
            if isinstance(encoder, ImageEncoder):
                vectors = _by_frame(encoder, footage, name, keys)
                return {
                    length: _mean(vectors, np.searchsorted(numbers, rows), unit)
                    for length, rows in windows.items()
                }
            raise SurgscribeError(f"{encoder.name} must be an ImageEncoder or a WindowEncoder.")
        except _FramesLost as lost:  # They are gaps now, so the windows change.
            frame_times = frame_times.without(lost.numbers)


def briefest_window(encoder: Encoder, usual: int) -> int:
    """The length that best stands for one moment. A window encoder may take only its usual one."""
    return usual if isinstance(encoder, WindowEncoder) else 1


def frame_times_of(encoder: Encoder, recording: Recording) -> FrameTimes:
    """When the recording has frames. Precomputed embeddings stand in for the footage."""
    if isinstance(encoder, PrecomputedEncoder):
        return encoder.frames_of(recording.name)[0]
    return open_footage(recording).times


class _FramesLost(Exception):
    def __init__(self, numbers: set[int]) -> None:
        self.numbers = numbers


def _mean(vectors: Vectors, windows: Numbers, unit: bool) -> Vectors:
    vectors = unit_length(vectors) if unit else vectors
    means = np.empty((len(windows), vectors.shape[1]), np.float32)
    step = max(1, 1024 // windows.shape[1])  # Small enough to stay in the processor's cache.
    for start in range(0, len(windows), step):
        vectors[windows[start : start + step]].mean(axis=1, out=means[start : start + step])
    return means


def _by_frame(
    encoder: ImageEncoder, footage: Frames, name: str, keys: Mapping[int, str]
) -> Vectors:
    def load(missing: dict[str, int]) -> Iterator[tuple[str, Pixels]]:
        frames = footage.read(sorted(missing.values()), encoder.prepare, encoder.batch_size)
        return ((keys[number], pixels) for number, pixels in frames)

    vectors = encoder.cached(name, {key: n for n, key in keys.items()}, load, encoder.encode)
    if lost := {number for number, key in keys.items() if key not in vectors}:
        raise _FramesLost(lost)
    return stack(vectors[key] for key in keys.values())


def _by_window(
    encoder: WindowEncoder,
    footage: Frames,
    name: str,
    windows: Mapping[int, Numbers],
    keys: Mapping[int, str],
    unit: bool,
) -> dict[int, Vectors]:
    def key_of(row: list[int]) -> str:
        return "window:" + hashlib.sha256(" ".join(keys[n] for n in row).encode()).hexdigest()[:32]

    rows = {length: [(key_of(row), row) for row in windows[length].tolist()] for length in windows}
    wanted = dict(pair for pairs in rows.values() for pair in pairs)
    vectors = encoder.cached(name, wanted, partial(_fill_windows, encoder, footage), encoder.pool)
    half = 0 if unit else 1
    return {
        length: stack(vectors[key].reshape(2, -1)[half] for key, _ in pairs)
        for length, pairs in rows.items()
    }


def _fill_windows(
    encoder: WindowEncoder, footage: Frames, windows: Mapping[str, list[int]]
) -> Iterator[tuple[str, list[Pixels]]]:
    """Prepare each frame once, and keep it only while a window still needs it."""
    order = sorted(windows, key=lambda key: windows[key][-1])
    last_use = {number: key for key in order for number in windows[key]}
    frames = footage.read(sorted(last_use), encoder.prepare, 8)
    held: dict[int, Pixels] = {}
    reached, lost = -1, set[int]()
    for key in order:
        row = windows[key]
        while reached < row[-1] and (frame := next(frames, None)):
            reached, held[frame[0]] = frame
        if absent := set(row) - held.keys():
            lost |= absent
        else:
            yield key, [held[number] for number in row]
        for number in row:
            if last_use[number] == key:
                held.pop(number, None)
    if lost:
        raise _FramesLost(lost)
