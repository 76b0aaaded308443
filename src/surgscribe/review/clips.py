"""Cut hits out of their recordings as MP4 files, with all that was not described blanked."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from PIL import Image, ImageOps

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.writing import refuse_overwrite, staged_file
from surgscribe.review.blanking import Footage, Shot, Stretch, open_described, shots_between
from surgscribe.review.library import Hit

_TICK = Fraction(1, 90_000)
_BT709 = 1
# Without B-frames, packets come in the order shown, so each can be given its duration.
_X264 = {"preset": "veryfast", "crf": "20", "bf": "0"}


def cut_clips(
    hits: Sequence[Hit], folder: str | Path, *, padding: float = 0.0, force: bool = False
) -> list[Path]:
    """Write each hit as `folder/NAME_START.mp4`, with `padding` seconds on both sides.

    Nothing is written unless every recording is found and every name is free.
    """
    if not 0 <= padding < math.inf:
        raise SurgscribeError(f"The padding must be 0 s or more, not {padding:g}.")
    paths = [Path(folder, f"{hit.recording}_{hit.start:09.3f}.mp4") for hit in hits]
    for path in paths:
        refuse_overwrite(path, force)
    opened = cache(open_described)
    plans = [_plan(hit, padding, *opened(hit.folder)) for hit in hits]
    with progress_bar("Cutting clips", len(hits)) as advance:
        for hit, path, plan in zip(hits, paths, plans, strict=True):
            with staged_file(path) as staged:
                _encode(staged, *plan, hit)
            advance(1)
    return paths


def _plan(
    hit: Hit, padding: float, footage: Footage, stretches: Sequence[Stretch], duration: float
) -> tuple[Footage, list[Shot], float]:
    start = max(hit.start - padding, float(footage.starts[0]))
    end = min(hit.end + padding, duration)
    shots = shots_between(footage, stretches, start, end)
    if all(shot.frame is None for shot in shots):
        raise SurgscribeError(
            f"The clip of {hit.recording} at {hit.start:g} s would be all black, as its model "
            "cannot tell those frames from faces. If the recording shows none, describe it with "
            "--describe-unfamiliar."
        )
    return footage, shots, end


def _encode(path: Path, footage: Footage, shots: Sequence[Shot], end: float, hit: Hit) -> None:
    decoded = footage.read(sorted({shot.frame for shot in shots if shot.frame is not None}))
    if (coming := next(decoded, None)) is None:
        raise SurgscribeError(
            f"{hit.recording} has no described frame that can be read at {hit.start:g} s. "
            "Copy the recording again, and describe it again."
        )
    size = (max(2, coming[1].width & ~1), max(2, coming[1].height & ~1))  # 4:2:0 needs even sides.
    ticks = [round((time - shots[0].time) / _TICK) for time, _ in chain(shots, [(end, None)])]
    reformatter = VideoReformatter()

    def converted(image: Image.Image) -> av.VideoFrame:
        return reformatter.reformat(
            av.VideoFrame.from_ndarray(np.asarray(_fitted(image, size)), "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )

    black = converted(Image.new("RGB", size))
    with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"}) as file:
        rate = Fraction(len(shots) / (end - shots[0].time)).limit_denominator(1001)
        stream = file.add_stream("libx264", rate, options=_X264, time_base=_TICK)
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.thread_type = "AUTO"

        def write(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = ticks[bisect_right(ticks, packet.pts or 0)] - (packet.pts or 0)
                file.mux(packet)

        for shot, tick, following in zip(shots, ticks, ticks[1:], strict=False):
            while coming and shot.frame is not None and coming[0] < shot.frame:
                coming = next(decoded, None)
            if tick < following:
                frame = converted(coming[1]) if coming and coming[0] == shot.frame else black
                frame.pts, frame.time_base = tick, _TICK
                write(frame)
        write(None)


def _fitted(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    if (image.width & ~1, image.height & ~1) != size:
        return ImageOps.pad(image, size)
    return image if image.size == size else image.crop((0, 0, *size))
