"""List a video's packets without decoding them: when each is shown, and what it depends on."""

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

from surgscribe.core.errors import SurgscribeError, cannot_read
from surgscribe.video.images import MAX_PIXELS, too_many_pixels
from surgscribe.video.windows import Seconds, longest_hold

# Playlists and the like are left out: they make FFmpeg open other files or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,mxf,ogg,dv,h264,hevc,m4v,nut,ivf"
_COLUMNS = np.dtype(
    [("pts", "f8"), ("dts", "f8"), ("offset", "f8"), ("duration", "f4")]
    + [(flag, "?") for flag in ("key", "hidden", "corrupt")]
)
MAX_HOURS = 100
_CLOCK_JUMP = 10.0
"""Seconds past which a broadcast-style stream has changed its clock, as FFmpeg takes it."""


@dataclass(frozen=True)
class PacketIndex:
    """Packets are numbered in file order, and frames in the order shown."""

    packets: int
    starts: Seconds
    """By frame: when it appears, the first at 0."""
    end: float
    packet_of: NDArray[np.int32]
    """By frame: its packet."""
    keyframe_of: NDArray[np.int32]
    """By frame: the packet from which it can be decoded."""
    keyframes: NDArray[np.void]
    """For seeking: each keyframe's `packet`, its own `stamp`, and its `offset` in the file."""
    ordered: bool
    """False where the file does not say in which order frames are shown."""
    problem: str | None
    """What shows without decoding: that the file is cut off, damaged or has a gap."""

    def frame_of(self) -> NDArray[np.int32]:
        """By packet: its frame, or -1 if that is not shown."""
        numbers = np.full(self.packets, -1, np.int32)
        numbers[self.packet_of] = np.arange(len(self.packet_of), dtype=np.int32)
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
        raise cannot_read(path, error) from error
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
            raise too_many_pixels(path)
        yield container, stream


def read_packets(container: InputContainer, stream: VideoStream) -> Iterator[Any]:
    """Packets in file order, as far as the file can be read."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(stream) if packet.size)


def index_packets(path: Path) -> PacketIndex:
    with open_stream(path) as (container, stream):
        table = _tabulate(read_packets(container, stream))
        if cut := bool(table["corrupt"][-1:].any()):
            table = table[:-1]
        keyframes = np.flatnonzero(table["key"]).astype(np.int32)
        if not len(keyframes):
            raise SurgscribeError(f"{path} holds no whole frame. Copy it again.")
        period = 1 / float(stream.guessed_rate or 25)
        times, ordered = _packet_times(container, stream, table, period)
        stated = table["duration"].astype(float) * float(stream.time_base or 0) * ordered
        declared = _declared_duration(container, stream)

    # A recording that was joined midway has nothing to show before its first keyframe.
    visible = ~table["hidden"] & (times >= times[keyframes[0]])
    visible[: keyframes[0]] = False
    if not len(shown := np.flatnonzero(visible).astype(np.int32)):
        raise SurgscribeError(f"{path} holds no whole frame. Copy it again.")
    packet_of = shown[np.argsort(times[shown], kind="stable")]
    group = np.searchsorted(keyframes, packet_of, side="right") - 1
    # A frame that is shown before its keyframe also refers to the group before.
    group -= times[packet_of] < times[keyframes[group]]
    starts = times[packet_of] - times[packet_of[0]]
    step = starts[-1] - starts[-2] if len(starts) > 1 else period
    end = float(starts[-1] + (max(stated[packet_of[-1]], 0) or step))
    if end > MAX_HOURS * 3600:
        raise SurgscribeError(
            f"{path} lasts {end / 3600:.0f} hours by its timestamps, past the limit of "
            f"{MAX_HOURS}. If it is not damaged, split it."
        )

    problem = None
    if declared > end + max(0.5, 3 * step):
        problem = f"is cut off: read {end:.2f} of {declared:.2f} s"
    elif cut:
        problem = f"is cut off: read {end:.2f} s"
    elif (corrupt := table["corrupt"][packet_of]).any():
        problem = f"is damaged near {starts[corrupt][0]:.2f} s, where frames may be wrong"
    elif len(gaps := np.flatnonzero(np.diff(starts) > longest_hold(starts, end))):
        before, after = starts[gaps[0] : gaps[0] + 2]
        problem = f"is paused or damaged: it has no frames from {before:.2f} to {after:.2f} s"
    places = [keyframes, table["pts"][keyframes], table["offset"][keyframes]]
    entries = np.rec.fromarrays(places, [("packet", "i4"), ("stamp", "f8"), ("offset", "f8")])
    return PacketIndex(
        len(table), starts, end, packet_of, keyframes[group], entries, ordered, problem
    )


def stated_duration(path: Path) -> float:
    """Seconds by the file's header, which is quick to read."""
    with open_stream(path) as (container, stream):
        return _declared_duration(container, stream)


def _tabulate(packets: Iterator[Any]) -> NDArray[np.void]:
    """NumPy turns a missing number into NaN."""
    rows = (
        (p.pts, p.dts, p.pos, p.duration or 0, p.is_keyframe, p.is_discard, p.is_corrupt)
        for p in packets
    )
    return np.fromiter(rows, _COLUMNS)


def _packet_times(
    container: InputContainer, stream: VideoStream, table: NDArray[np.void], period: float
) -> tuple[Seconds, bool]:
    """Seconds for each packet, and whether they are those of the packet's own frame."""
    tick = float(stream.time_base or 1)
    pts, dts = table["pts"] * tick, table["dts"] * tick
    flags = av.format.Flags(container.format.flags)
    # AVI and raw streams hold no display times, so what FFmpeg reports there is a guess.
    guessed = container.format.name == "avi" or (np.diff(pts) > 0).all()
    if not (np.isnan(pts).any() or (stream.codec_context.has_b_frames and guessed)):
        jump = _CLOCK_JUMP if av.format.Flags.ts_discont in flags else np.inf
        return _on_one_clock(pts, dts, jump, period), True
    if (np.diff(dts) > 0).all() and av.format.Flags.no_timestamps not in flags:
        return dts, False
    return np.arange(len(table), dtype=float) * period, False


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
