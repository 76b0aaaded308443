"""Decode the frames that a player shows at given times, and as few others as possible."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.packets import index_packets, open_stream, read_packets
from surgscribe.video.pictures import Painter
from surgscribe.video.sources import check_rate
from surgscribe.video.windows import ROUNDING, FrameTimes, Numbers, Seconds

logger = logging.getLogger(__name__)

# In HEVC a "non-reference" frame may still be needed by a higher temporal layer.
_MARKS_UNREFERENCED_FRAMES = {"h264", "mpeg1video", "mpeg2video"}
_SEEK_PAST = 250
"""Packets. Over shorter stretches, reading on is as quick as seeking."""
_STAND_IN = 0.5
"""Seconds for which the frame before stands in for one that does not decode."""


class Frame(NamedTuple):
    time: float
    """The time that was asked for, in seconds from the first frame."""
    image: Image.Image


class Video:
    """A video file. Opening it lists its packets, and warns if it is cut off."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._index = index = index_packets(path)
        self.duration = index.end
        """Seconds of video that the file really holds."""
        self.frame_times = FrameTimes(str(path), index.starts, index.end)
        self.warning: str | None = None
        """Says how far the file was read, if it is cut off or has proved damaged."""
        if index.promised is not None:
            of = f" of {index.promised:.2f}" if index.promised > index.end else ""
            self._warn(f"{path} is cut off: read {index.end:.2f}{of} s. Copy it again if you can.")

    def sample_times(self, fps: float = 1.0) -> Seconds:
        return sample_times(self.duration, fps)

    def sample(self, fps: float = 1.0) -> Iterator[Frame]:
        """Frames at 0, 1/fps, 2/fps seconds and so on."""
        return self.frames_at(self.sample_times(fps))

    def frames_at(self, times: Iterable[float]) -> Iterator[Frame]:
        """Frames in the order asked for. Those that are too damaged to decode are left out."""
        asked = np.fromiter(times, float)
        if len(outside := asked[~((asked >= 0) & (asked < self.duration))]):
            raise SurgscribeError(
                f"{self.path} has no frame at {outside[0]:g} s: it lasts {self.duration:g} s."
            )
        for run in np.split(asked, np.flatnonzero(np.diff(asked) < 0) + 1):
            numbers = self.frame_times.shown_at(run)
            for number, image in self.read(np.unique(numbers)):
                first, stop = np.searchsorted(numbers, [number, number + 1])
                yield from (Frame(float(time), image) for time in run[first:stop])

    def read(self, numbers: Sequence[int] | Numbers) -> Iterator[tuple[int, Image.Image]]:
        """Frames by their rising numbers. Those that are too damaged to decode are left out."""
        wanted = np.asarray(numbers, dtype=np.intp)
        done = 0
        if self._index.ordered and len(wanted):
            for number, frame, painter in self._decode(wanted):
                if number > wanted[done] or frame.is_corrupt:
                    break
                if number == wanted[done]:
                    yield number, painter.paint(frame)
                    if (done := done + 1) == len(wanted):
                        break
        # Damage, or keyframes that are not true entry points, call for a decode without shortcuts.
        if done < len(wanted):
            yield from self._read_in_full(wanted[done:])

    def _read_in_full(self, wanted: Numbers) -> Iterator[tuple[int, Image.Image]]:
        starts = self._index.starts
        decoded = self._decode(None)
        shown, coming = None, next(decoded, None)
        lost = []
        for number in wanted.tolist():
            while coming and coming[0] <= number:
                shown, coming = coming, next(decoded, None)
            if shown and starts[number] - starts[shown[0]] <= _STAND_IN:
                yield number, shown[2].paint(shown[1])
            else:
                lost.append(starts[number])
        if lost and shown is None and coming is None:
            raise SurgscribeError(f"No frame of {self.path} can be decoded. Copy it again.")
        if lost:
            reached = f"read up to {starts[shown[0]]:.2f} s" if shown and not coming else "read on"
            self._warn(
                f"{self.path} is damaged: left out {len(lost)} frames from {lost[0]:.2f} to "
                f"{lost[-1]:.2f} s of {self.duration:.2f} s, and {reached}."
            )

    def _decode(self, wanted: Numbers | None) -> Iterator[tuple[int, av.VideoFrame, Painter]]:
        """Decode what the wanted frames need, or everything. Frames come with their numbers."""
        index = self._index
        number_of = np.full(len(index.stamps), -1)
        number_of[index.packet_of] = np.arange(len(index.packet_of))
        is_wanted = np.zeros(len(index.stamps), bool)
        is_wanted[index.packet_of[wanted]] = True
        with open_stream(self.path) as (container, stream):
            decoder, painter = stream.codec_context, Painter(stream)
            decoder.thread_type = "AUTO"
            can_skip = decoder.name in _MARKS_UNREFERENCED_FRAMES
            packets, position, count = read_packets(container, stream), 0, 0
            for first, stop in self._spans(wanted):
                span = islice(packets, first - position, stop - position)
                for place, packet in enumerate(_then_none(span), start=first):
                    if packet is not None:
                        packet.pts = place  # The decoder hands this on to the packet's frame.
                        if can_skip:
                            decoder.skip_frame = "DEFAULT" if is_wanted[place] else "NONREF"
                    for frame in self._decode_packet(decoder, packet, place, wanted is None):
                        number = int(number_of[frame.pts]) if index.ordered else count
                        count += 1
                        if 0 <= number < len(index.starts):
                            yield number, frame, painter
                decoder.flush_buffers()
                position = stop

    def _decode_packet(
        self, decoder: Any, packet: Any, place: int, in_full: bool
    ) -> list[av.VideoFrame]:
        frames: list[av.VideoFrame] = []
        damaged = True
        with suppress(av.FFmpegError):
            frames = decoder.decode(packet)
            damaged = any(frame.is_corrupt for frame in frames)
        if damaged and not self.warning:
            near = self._index.starts[min(place, len(self._index.starts) - 1)]
            self._warn(f"{self.path} is damaged near {near:.2f} s; frames there may be wrong.")
        return frames

    def _spans(self, wanted: Numbers | None) -> list[tuple[int, int]]:
        """The stretches of packets that lead from a keyframe to the wanted frames."""
        if wanted is None:
            return [(int(self._index.keyframe_of[0]), len(self._index.stamps))]
        firsts = np.minimum.accumulate(self._index.keyframe_of[wanted][::-1])[::-1]
        stops = np.maximum.accumulate(self._index.packet_of[wanted]) + 1
        apart = firsts[1:] > stops[:-1]
        firsts, stops = firsts[np.r_[True, apart]], stops[np.r_[apart, True]]
        return list(zip(firsts.tolist(), stops.tolist(), strict=True))

    def _warn(self, message: str) -> None:
        self.warning = message
        logger.warning("%s", message)


def sample_times(duration: float, fps: float) -> Seconds:
    return np.arange(max(1, math.ceil((duration - ROUNDING) * check_rate(fps)))) / fps


def _then_none(packets: Iterable[Any]) -> Iterator[Any]:
    """None tells a decoder to give up the frames that it holds back."""
    yield from packets
    yield None
