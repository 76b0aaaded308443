"""Write pictures as an H.264 MP4 that browsers play."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image, ImageOps

from surgscribe.core.writing import staged_file

_TICK = Fraction(1, 90_000)
_BT709 = 1
# Without B-frames, packets come in the order shown, so each can be given its duration.
_X264 = {"preset": "veryfast", "crf": "20", "bf": "0"}


def write_video(
    path: Path,
    pictures: Iterable[Image.Image | None],
    starts: Sequence[float],
    end: float,
    size: tuple[int, int],
) -> None:
    """Show each picture from its start, in seconds, until the next. None is black.

    The file begins at the first start. A picture of another `size` is fitted in with black bars.
    """
    size = (max(2, size[0] & ~1), max(2, size[1] & ~1))  # 4:2:0 needs even sides.
    ticks = [round((time - starts[0]) / _TICK) for time in (*starts, end)]
    durations = {tick: following - tick for tick, following in pairwise(ticks)}
    rate = Fraction(len(starts) / (end - starts[0])).limit_denominator(1001)
    reformatter = VideoReformatter()

    def converted(image: Image.Image) -> av.VideoFrame:
        return reformatter.reformat(
            av.VideoFrame.from_ndarray(np.asarray(_fitted(image, size)), "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )

    black = converted(Image.new("RGB", size))
    with (
        staged_file(path) as staged,
        av.open(f"file:{staged}", "w", "mp4", container_options={"movflags": "+faststart"}) as file,
    ):
        stream = file.add_stream("libx264", rate, options=_X264, time_base=_TICK)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = *size, "yuv420p"
        codec = stream.cctx
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.thread_type = "AUTO"

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = durations[packet.pts or 0]
                file.mux(packet)

        for picture, (tick, following) in zip(pictures, pairwise(ticks), strict=True):
            if tick < following:
                frame = black if picture is None else converted(picture)
                frame.pts, frame.time_base = tick, _TICK
                write(frame)
        write(None)


def _fitted(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    if (image.width & ~1, image.height & ~1) != size:
        return ImageOps.pad(image, size)
    return image if image.size == size else image.crop((0, 0, *size))
