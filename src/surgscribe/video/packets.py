"""List a video's packets without decoding them: when each is shown, and what it depends on."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.images import MAX_PIXELS
from surgscribe.video.windows import Numbers, Seconds

# Playlists and the like are left out: they make FFmpeg open other files or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,mxf,ogg,dv,h264,hevc,m4v,nut,ivf"
_CLOCK_JUMP = 10.0
"""Seconds past which a broadcast-style stream has changed its clock, as FFmpeg takes it."""


@dataclass(frozen=True)
class PacketIndex:
    """Packets are numbered in file order, and frames in the order shown."""

    starts: Seconds
    """By frame: when it appears, the first at 0."""
    end: float
    packet_of: Numbers
    """By frame: its packet."""
    keyframe_of: Numbers
    """By frame: the packet from which it can be decoded."""
    stamps: NDArray[np.float64]
    """By packet: the file's own timestamp, for seeking."""
    offsets: NDArray[np.float64]
    """By packet: its place in the file, to check where a seek has landed."""
    ordered: bool
    """False where the file does not say in which order frames are shown."""
    promised: float | None
    """The duration in the header, where the file stops short of it."""

    def frame_of(self) -> Numbers:
        """By packet: its frame, or -1 if that is not shown."""
        numbers = np.full(len(self.stamps), -1)
        numbers[self.packet_of] = np.arange(len(self.packet_of))
        return numbers


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        container = av.open(
            f"file:{path}",
            container_options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"},
            metadata_errors="ignore",
        )
    except OSError as error:
        raise SurgscribeError(f"Cannot read {path}: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise SurgscribeError(
            f"{path} is not a video, or is cut off before its index. "
            "Copy it again, or export it from the recorder as MP4."
        ) from error
    with container:
        cover = av.stream.Disposition.attached_pic
        streams = [
            stream
            for stream in container.streams.video
            if stream.codec_context is not None and not stream.disposition & cover
        ]
        if not streams:
            raise SurgscribeError(f"{path} holds no video that can be decoded. Export it as MP4.")
        stream = max(streams, key=lambda stream: stream.width * stream.height)
        if stream.width * stream.height > MAX_PIXELS:
            raise SurgscribeError(
                f"{path} is past the limit of {MAX_PIXELS >> 20} megapixels. Scale it down."
            )
        yield container, stream


def read_packets(container: InputContainer, stream: VideoStream) -> Iterator[Any]:
    """Packets in file order, as far as the file can be read."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def index_packets(path: Path) -> PacketIndex:
    with open_stream(path) as (container, stream):
        rows = array("d")
        for packet in read_packets(container, stream):
            row = (packet.pts, packet.dts, packet.duration, packet.pos)
            rows.extend(np.nan if value is None else value for value in row)
            rows.extend((packet.is_keyframe, packet.is_discard, packet.is_corrupt))
        table = np.frombuffer(rows).reshape(-1, 7)
        cut = bool(len(table) and table[-1, -1])
        pts, dts, durations, offsets, key, hidden, _ = table[: len(table) - cut].T
        if not key.any():
            raise SurgscribeError(f"{path} holds no whole frame. Copy it again.")

        tick = float(stream.time_base or 1)
        period = 1 / float(stream.guessed_rate or 25)
        flags = av.format.Flags(container.format.flags)
        ordered = not np.isnan(pts).any() and not (
            stream.codec_context.has_b_frames
            and (container.format.name == "avi" or (np.diff(pts) > 0).all())
        )
        if ordered:
            jump = _CLOCK_JUMP if av.format.Flags.ts_discont in flags else np.inf
            times = _on_one_clock(pts * tick, dts * tick, jump, period)
        elif (np.diff(dts) > 0).all() and av.format.Flags.no_timestamps not in flags:
            times = dts * tick
        else:
            times = np.arange(len(pts)) * period
        declared = _declared_duration(container, stream)

    # A recording that was joined midway has nothing to show before its first keyframe.
    keyframes = np.flatnonzero(key)
    shown = np.flatnonzero((hidden == 0) & (times >= times[keyframes[0]]))
    shown = shown[shown >= keyframes[0]]
    if not len(shown):
        raise SurgscribeError(f"{path} holds no whole frame. Copy it again.")
    packet_of = shown[np.argsort(times[shown], kind="stable")]
    group = np.searchsorted(keyframes, packet_of, side="right") - 1
    # A frame that is shown before its keyframe also refers to the group before.
    group -= times[packet_of] < times[keyframes[group]]
    starts = times[packet_of] - times[packet_of[0]]
    last = durations[packet_of[-1]] * tick if ordered else 0
    step = starts[-1] - starts[-2] if len(starts) > 1 else period
    end = float(starts[-1] + (last if last > 0 else step))
    short = cut or declared > end + max(0.5, 3 * step)
    return PacketIndex(
        starts, end, packet_of, keyframes[group], pts.copy(), offsets.copy(), ordered,
        declared if short else None,
    )  # fmt: skip


def _on_one_clock(pts: Seconds, dts: Seconds, jump: float, period: float) -> Seconds:
    """Close up the jumps that are left where recordings were joined or a clock was reset."""
    steps = np.diff(dts)
    breaks = np.flatnonzero((steps < -0.5) | (steps > jump)) + 1
    times = pts.copy()
    for (previous, first), (_, stop) in pairwise(pairwise([0, *breaks, len(pts)])):
        times[first:stop] += times[previous:first].max() + period - times[first:stop].min()
    return times


def _declared_duration(container: InputContainer, stream: VideoStream) -> float:
    """The video's length by the header. The container's own may be that of a longer soundtrack."""
    tick = float(stream.time_base or 0)
    if container.format.name == "avi":  # FFmpeg scales a cut AVI's duration to the file's size.
        return stream.frames * tick
    if stream.duration:
        return stream.duration * tick
    start = (stream.start_time or 0) * tick
    with suppress(KeyError, ValueError):
        hours, minutes, seconds = map(float, stream.metadata["DURATION"].split(":"))
        return hours * 3600 + minutes * 60 + seconds - start
    return (container.duration or 0) / av.time_base - start if len(container.streams) == 1 else 0
