"""Feed a decoder: with only the packets that some frames need, or with all of them."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream
from numpy.typing import NDArray

from surgscribe.video.containers import read_packets
from surgscribe.video.fields import as_read
from surgscribe.video.packets import PacketIndex
from surgscribe.video.windows import Numbers

Decoded = Iterator[tuple[int, av.VideoFrame]]
"""Frames with their numbers, in the order shown."""

# In HEVC a "non-reference" frame may still be needed by a higher temporal layer.
_MARKS_UNREFERENCED_FRAMES = {"h264", "mpeg1video", "mpeg2video"}
_SEEKS_EXACTLY = ("mov", "matroska")
_SEEK_PAST = 250
"""Packets. Over shorter stretches, reading on is as quick as seeking."""


def decode_needed(
    container: InputContainer, stream: VideoStream, index: PacketIndex, wanted: Numbers
) -> Decoded:
    """Decode the wanted frames and those that they refer to. Stops where that may go wrong."""
    decoder = stream.cctx
    decoder.thread_type = "AUTO"
    can_skip = decoder.name in _MARKS_UNREFERENCED_FRAMES
    can_seek = container.format.name.startswith(_SEEKS_EXACTLY)
    frame_of = index.frame_of()
    is_wanted = np.zeros(len(frame_of), bool)
    is_wanted[index.packet_of[wanted]] = True

    def decode_span(packets: Iterator[Any], first: int) -> Decoded:
        for place, packet in enumerate(packets, first):
            if frame_of[place] >= 0 and index.keyframe_of[frame_of[place]] < first:
                continue  # It belongs to the group before, which was not decoded.
            if can_skip:
                decoder.skip_frame = "DEFAULT" if is_wanted[place] else "NONREF"
            packet.pts = place  # The decoder hands this on to the packet's frame.
            yield from _numbered(decoder.decode(packet), frame_of)
        yield from _numbered(decoder.decode(None), frame_of)
        decoder.flush_buffers()

    packets, position = read_packets(container, stream), 0
    for first, stop in _spans(index, wanted):
        if can_seek and first - position > _SEEK_PAST:
            if not (landing := _seek(container, stream, index, first)):
                return
            packets, position = landing
        sound = first == index.keyframe_of[0]
        for number, frame in decode_span(islice(packets, first - position, stop - position), first):
            # Low-latency encoders mark keyframes that only begin to refresh the picture.
            if not (sound := sound or frame.pict_type == PictureType.I):
                return
            yield number, frame
        position = stop


def decode_all(
    container: InputContainer, stream: VideoStream, index: PacketIndex, fault: Callable[[int], None]
) -> Decoded:
    """Decode every frame that can be, and tell `fault` the frame numbers near any damage."""
    decoder = stream.cctx
    # With frame threads, an error takes the frames that were ready with it.
    decoder.thread_type = "SLICE"
    frame_of, latest, count = index.frame_of(), 0, 0
    packets = islice(
        enumerate(read_packets(container, stream)), index.keyframe_of[0], len(frame_of)
    )
    for place, packet in chain(packets, [(0, None)]):
        if packet is not None:
            packet.pts = place
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            fault(latest)
            continue
        if index.ordered:
            numbered = _numbered(frames, frame_of)
        else:
            numbered = zip(range(count, len(index.starts)), frames, strict=False)
            count += len(frames)
        for latest, frame in numbered:
            if frame.is_corrupt:
                fault(latest)
            yield latest, frame


def _numbered(frames: list[av.VideoFrame], frame_of: NDArray[np.int32]) -> Decoded:
    for frame in frames:
        if frame.pts is not None and (number := int(frame_of[frame.pts])) >= 0:
            yield number, frame


def _spans(index: PacketIndex, wanted: Numbers) -> Iterator[tuple[int, int]]:
    """The stretches of packets that lead from a keyframe to the wanted frames."""
    firsts = np.minimum.accumulate(index.keyframe_of[wanted][::-1])[::-1]
    stops = np.maximum.accumulate(index.packet_of[wanted]) + 1
    apart = firsts[1:] > stops[:-1]
    firsts, stops = firsts[np.r_[True, apart]], stops[np.r_[apart, True]]
    return zip(firsts.tolist(), stops.tolist(), strict=True)


def _seek(
    container: InputContainer, stream: VideoStream, index: PacketIndex, target: int
) -> tuple[Iterator[Any], int] | None:
    """Packets from `target` or a little before it, and the number of the first."""
    earlier = index.keyframes[index.keyframes["packet"] <= target]
    container.seek(int(earlier["stamp"][-1]), stream=stream)
    packets = read_packets(container, stream)
    if (packet := next(packets, None)) is None:
        return None
    places = earlier["packet"][earlier["offset"] == as_read(packet).pos]
    return (chain([packet], packets), int(places[0])) if len(places) == 1 else None
