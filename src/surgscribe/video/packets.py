"""List a video's packets without decoding them: when each is shown, and what it depends on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.containers import declared_duration, open_stream, read_packets
from surgscribe.video.fields import as_read
from surgscribe.video.transport_streams import joined_streams
from surgscribe.video.windows import Seconds, longest_hold

_COLUMNS = np.dtype(
    [("pts", "f8"), ("dts", "f8"), ("offset", "f8"), ("duration", "f4")]
    + [(flag, "?") for flag in ("key", "hidden", "corrupt", "paired")]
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
    piece: range | None
    """Its bytes, if it is one of several streams that were joined in the file."""
    has_fields: bool

    def frame_of(self) -> NDArray[np.int32]:
        """By packet: its frame, or -1 if that is not shown."""
        numbers = np.full(self.packets, -1, np.int32)
        numbers[self.packet_of] = np.arange(len(self.packet_of), dtype=np.int32)
        return numbers


def index_packets(path: Path) -> list[PacketIndex]:
    """One index, or one for each of the transport streams that were joined in the file."""
    with open_stream(path) as (container, stream):
        table = _tabulate(read_packets(container, stream))
        is_bare = container.format.name == "mpegts" and container.size == path.stat().st_size
        pieces = joined_streams(path, _clock_resets(table, stream)) if is_bare else []
        if len(pieces) < 2:
            return [_index(path, None, container, stream, table)]
    indexes: list[PacketIndex] = []
    faults: list[SurgscribeError] = []
    for piece in pieces:
        try:
            with open_stream(path, piece) as (container, stream):
                table = _tabulate(read_packets(container, stream))
                elapsed = sum(index.end for index in indexes)
                indexes.append(_index(path, piece, container, stream, table, elapsed))
        except SurgscribeError as error:
            faults.append(error)
    if not indexes:
        raise faults[0]
    if faults:
        lost = f"is damaged: {len(faults)} of its {len(pieces)} joined streams cannot be read"
        indexes[0] = replace(indexes[0], problem=lost)
    return indexes


def _index(
    path: Path,
    piece: range | None,
    container: InputContainer,
    stream: VideoStream,
    table: NDArray[np.void],
    elapsed: float = 0.0,
) -> PacketIndex:
    """`elapsed` seconds of the file come before this piece."""
    if cut := bool(table["corrupt"][-1:].any()):
        table = table[:-1]
    keyframes = np.flatnonzero(table["key"]).astype(np.int32)
    if not len(keyframes):
        raise SurgscribeError(f"{path} holds no whole frame. Copy it again.")
    period = 1 / float(stream.guessed_rate or 25)
    times, ordered = _packet_times(container, stream, table, period)
    stated = table["duration"].astype(float) * float(stream.time_base or 0) * ordered
    declared = declared_duration(container, stream)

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
    if elapsed + end > MAX_HOURS * 3600:
        raise SurgscribeError(
            f"{path} lasts {(elapsed + end) / 3600:.0f} hours by its timestamps, past the limit of "
            f"{MAX_HOURS}. If it is not damaged, split it."
        )

    problem = None
    if declared > end + max(0.5, 3 * step):
        problem = f"is cut off: read {elapsed + end:.2f} of {elapsed + declared:.2f} s"
    elif cut:
        problem = f"is cut off: read {elapsed + end:.2f} s"
    elif (corrupt := table["corrupt"][packet_of]).any():
        problem = f"is damaged near {elapsed + starts[corrupt][0]:.2f} s, where frames may be wrong"
    elif len(gaps := np.flatnonzero(np.diff(starts) > longest_hold(starts, end))):
        before, after = elapsed + starts[gaps[0] : gaps[0] + 2]
        problem = f"is paused or damaged: it has no frames from {before:.2f} to {after:.2f} s"
    places = [keyframes, table["pts"][keyframes], table["offset"][keyframes]]
    entries = np.rec.fromarrays(places, [("packet", "i4"), ("stamp", "f8"), ("offset", "f8")])
    paired = bool(table["paired"].any())
    return PacketIndex(
        len(table),
        starts,
        end,
        packet_of,
        keyframes[group],
        entries,
        ordered,
        problem,
        piece,
        paired,
    )


def _tabulate(packets: Iterator[Any]) -> NDArray[np.void]:
    """NumPy turns a missing number into NaN."""

    def row(p: Any) -> tuple[Any, ...]:
        read = as_read(p)
        flags = p.is_keyframe, read.is_discard, p.is_corrupt, read is not p
        return p.pts, p.dts, read.pos, p.duration or 0, *flags

    return np.fromiter(map(row, packets), _COLUMNS)


def _packet_times(
    container: InputContainer, stream: VideoStream, table: NDArray[np.void], period: float
) -> tuple[Seconds, bool]:
    """Seconds for each packet, and whether they are those of the packet's own frame."""
    tick = float(stream.time_base or 1)
    pts, dts = table["pts"] * tick, table["dts"] * tick
    flags = av.format.Flags(container.format.flags)
    # AVI and raw streams hold no display times, so what FFmpeg reports there is a guess.
    guessed = container.format.name == "avi" or (np.diff(pts) > 0).all()
    if not (np.isnan(pts).any() or (stream.cctx.has_b_frames and guessed)):
        jump = _CLOCK_JUMP if av.format.Flags.ts_discont in flags else np.inf
        return _on_one_clock(pts, dts, jump, period), True
    if (np.diff(dts) > 0).all() and av.format.Flags.no_timestamps not in flags:
        return dts, False
    return np.arange(len(table), dtype=float) * period, False


def _clock_breaks(dts: Seconds, jump: float) -> NDArray[np.intp]:
    steps = np.diff(dts)
    return np.flatnonzero((steps < -0.5) | (steps > jump)) + 1


def _clock_resets(table: NDArray[np.void], stream: VideoStream) -> list[range]:
    """The bytes that lead up to each keyframe with which a new clock starts."""
    breaks = _clock_breaks(table["dts"] * float(stream.time_base or 1), _CLOCK_JUMP)
    ends = (table["offset"][at - 1 : at + 1] for at in breaks[table["key"][breaks]])
    return [range(int(before), int(after)) for before, after in ends if before < after]


def _on_one_clock(pts: Seconds, dts: Seconds, jump: float, period: float) -> Seconds:
    """Close up the jumps that are left where recordings were joined or a clock was reset."""
    breaks = _clock_breaks(dts, jump)
    times = pts.copy()
    for (previous, first), (_, stop) in pairwise(pairwise([0, *breaks, len(pts)])):
        times[first:stop] += times[previous:first].max() + period - times[first:stop].min()
    return times
