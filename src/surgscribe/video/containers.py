"""Open the video stream of a file, and read its packets."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from surgscribe.core.errors import SurgscribeError, cannot_read
from surgscribe.video.byte_ranges import ByteRanges
from surgscribe.video.dicom import is_dicom, video_ranges
from surgscribe.video.fields import whole_frames
from surgscribe.video.images import MAX_PIXELS, too_many_pixels

# Playlists and the like are left out: they make FFmpeg open other files or the network.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,asf,flv,mxf,ogg,dv,h264,hevc,m4v,nut,ivf"


@contextmanager
def open_stream(
    path: Path, piece: range | None = None
) -> Iterator[tuple[InputContainer, VideoStream]]:
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            ranges = [piece] if piece else video_ranges(file, path) if is_dicom(file) else None
            container = av.open(
                f"file:{path}" if ranges is None else ByteRanges(file, ranges),
                "r",
                container_options={"format_whitelist": _CONTAINERS, "protocol_whitelist": "file"},
            )
        except OSError as error:
            raise cannot_read(path, error) from error
        except av.FFmpegError as error:
            raise SurgscribeError(
                f"{path} is not a video, or is cut off before its index. "
                "Copy it again, or export it from the recorder as MP4."
            ) from error
        stack.enter_context(container)
        cover = av.stream.Disposition.attached_pic
        streams = [
            stream
            for stream in container.streams.video
            if stream.cctx is not None and not stream.disposition & cover
        ]
        if not streams:
            raise SurgscribeError(f"{path} holds no video that can be decoded. Export it as MP4.")
        stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
            raise too_many_pixels(path)
        yield container, stream


def read_packets(container: InputContainer, stream: VideoStream) -> Iterator[Any]:
    """A packet for each frame, in file order, as far as the file can be read."""

    def demux() -> Iterator[Any]:
        # At the end of a file in which a stream began midway, PyAV may raise IndexError.
        with suppress(av.FFmpegError, IndexError):
            yield from (packet for packet in container.demux(stream) if packet.size)

    codec = stream.cctx
    return whole_frames(demux(), codec.extradata or b"") if codec.name == "h264" else demux()


def declared_duration(container: InputContainer, stream: VideoStream) -> float:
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
