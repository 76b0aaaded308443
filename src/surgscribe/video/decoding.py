"""The frames that a player shows at given times."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.store import Store
from surgscribe.video.containers import open_stream
from surgscribe.video.packets import PacketIndex, index_packets
from surgscribe.video.pictures import Painter
from surgscribe.video.skipping import decode_all, decode_needed
from surgscribe.video.windows import Concatenation, FrameTimes, Numbers

logger = logging.getLogger(__name__)

_STAND_IN = 0.5
"""Seconds for which the frame before stands in for one that does not decode."""
_Frames = Iterator[tuple[int, Image.Image]]


class Frame(NamedTuple):
    time: float
    """The time that was asked for, in seconds from the first frame."""
    image: Image.Image


class Video:
    """A video file. Opening it lists its packets, and warns if it is cut off."""

    def __init__(self, path: Path, digest: str = "") -> None:
        """With the `digest` of its content the list is cached, and a cached job never reads it."""
        self.path = path
        listing = Store("frame-times").remember(digest, self._list) if digest else self._list()
        header, _, starts = listing.partition(b"\n")
        duration, problem, self.is_regrouped = json.loads(header)
        self.duration: float = duration
        """Seconds of video that the file really holds."""
        self.frame_times = FrameTimes(str(path), np.frombuffer(starts, "<f8"), duration)
        self.key = f"video:{digest}" + ":regrouped" * self.is_regrouped
        """For the cache, which may still hold paired fields and joined streams by packet number."""
        self.problem: str | None = problem
        """What was amiss on opening it, in words that follow the file's name."""
        self.warning: str | None = None
        """Says how far the file was read, if it is cut off or has proved damaged."""
        if problem:
            self._warn(problem)

    @cached_property
    def _pieces(self) -> tuple[list[PacketIndex], Concatenation]:
        indexes = index_packets(self.path)
        return indexes, Concatenation([(index.starts, index.end) for index in indexes])

    def _list(self) -> bytes:
        indexes, whole = self._pieces
        problem = next((index.problem for index in indexes if index.problem), None)
        header = json.dumps([whole.end, problem, len(indexes) > 1 or indexes[0].has_fields])
        return header.encode() + b"\n" + whole.starts.astype("<f8").tobytes()

    @property
    def keyframes(self) -> list[int]:
        """The frames that decode without any other."""
        indexes, whole = self._pieces
        return [
            first + number
            for index, first in zip(indexes, whole.firsts, strict=True)
            if index.ordered  # Else every frame takes a decode from the start.
            for number in np.flatnonzero(index.packet_of == index.keyframe_of).tolist()
        ]

    def sample(self, fps: float = 1.0) -> Iterator[Frame]:
        """Frames at 0, 1/fps, 2/fps seconds and so on."""
        return self.frames_at(self.frame_times.moments(fps).tolist())

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """Frames in the order asked for. Those that are too damaged to decode are left out."""
        asked = np.fromiter(times, float)
        for run in np.split(asked, np.flatnonzero(np.diff(asked) < 0) + 1):
            numbers = self.frame_times.numbers_at(run)
            for number, image in self.read(np.unique(numbers)):
                first, stop = np.searchsorted(numbers, [number, number + 1])
                yield from (Frame(float(time), image) for time in run[first:stop])

    def read(self, numbers: Sequence[int] | Numbers) -> _Frames:
        """Frames by their rising numbers. Those that are too damaged to decode are left out."""
        indexes, whole = self._pieces
        for piece, first, wanted in whole.split(numbers):
            frames = self._read_piece(indexes[piece], whole.begins[piece], wanted)
            yield from ((first + number, image) for number, image in frames)

    def _read_piece(self, index: PacketIndex, begin: float, wanted: Numbers) -> _Frames:
        done = 0
        if index.ordered:
            with (
                open_stream(self.path, index.piece) as (container, stream),
                suppress(av.FFmpegError),
            ):
                painter = Painter(stream)
                for number, frame in decode_needed(container, stream, index, wanted):
                    if number > wanted[done] or frame.is_corrupt:
                        break
                    if number == wanted[done]:
                        yield number, painter.paint(frame)
                        if (done := done + 1) == len(wanted):
                            break
        # Damage, or keyframes that are not true entry points, call for a decode without shortcuts.
        if done < len(wanted):
            yield from self._read_in_full(index, begin, wanted[done:])

    def _read_in_full(self, index: PacketIndex, begin: float, wanted: Numbers) -> _Frames:
        starts = begin + index.starts
        lost: list[float] = []
        faults: list[int] = []
        with open_stream(self.path, index.piece) as (container, stream):
            painter = Painter(stream)
            decoded = decode_all(container, stream, index, faults.append)
            shown, coming = None, next(decoded, None)
            if coming is None:
                raise SurgscribeError(f"No frame of {self.path} can be decoded. Copy it again.")
            for number in wanted.tolist():
                while coming and coming[0] <= number:
                    shown, coming = coming, next(decoded, None)
                if shown and starts[number] - starts[shown[0]] <= _STAND_IN:
                    yield number, painter.paint(shown[1])
                else:
                    lost.append(starts[number])
        if lost and shown and not coming:
            self._warn(f"is damaged: read up to {starts[shown[0]]:.2f} of {self.duration:.2f} s")
        elif lost:
            self._warn(
                f"is damaged: left out {len(lost)} frames, {lost[0]:.2f} to {lost[-1]:.2f} s"
            )
        elif faults:
            self._warn(f"is damaged near {starts[faults[0]]:.2f} s, where frames may be wrong")

    def _warn(self, problem: str) -> None:
        self.warning = f"{self.path} {problem}. Copy it again if you can."
        logger.warning("%s", self.warning)
