"""Small videos whose frames show their own number."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 96, 64, 12
B_FRAMES = "bframes=3:b-adapt=0:scenecut=0:keyint=25"


def numbered(number):
    """Black and white bars that spell the number in binary, above a texture that drifts."""
    picture = np.empty((HEIGHT, WIDTH, 3), np.uint8)
    picture[:32] = np.repeat((number >> np.arange(BITS) & 1) * 255, WIDTH // BITS)[:, None]
    y, x = np.mgrid[:32, :WIDTH]
    picture[32:] = 128 + 100 * np.sin((x + number)[..., None] / [3, 5, 7] + y[..., None] / 4)
    return picture


def number_in(image):
    bars = np.asarray(image.convert("L"))[8:24].reshape(16, BITS, -1).mean(axis=(0, 2))
    return int((bars > 128) @ (1 << np.arange(BITS)))


def write_video(
    path, frames=100, *, codec="libx264", x264=B_FRAMES, rate=25, times=None, options=None,
    muxer=None, pixels="yuv420p", picture=numbered, first=0, configure=lambda stream: None,
):  # fmt: skip
    """`times` gives each frame's seconds, and `configure` may change the stream before it opens."""
    ticks = range(frames) if times is None else [round(time * rate) for time in times]
    if codec == "libx264":
        options = {"x264-params": x264, **(options or {})}
    with av.open(str(path), "w", container_options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options=options or {})
        stream.cctx.height, stream.cctx.width = picture(0).shape[:2]
        stream.cctx.pix_fmt = pixels
        configure(stream)
        for number, tick in enumerate(ticks, start=first):
            frame = av.VideoFrame.from_ndarray(picture(number))
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def decode_all(path):
    """The reference: every frame, in order, with no shortcut."""
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def cut(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path


def wipe(path, first, stop):
    """Overwrite a stretch of packets with zeros, as a failed copy does."""
    with av.open(str(path)) as container:
        places = [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]
    data = bytearray(path.read_bytes())
    for start, size in places[first:stop]:
        data[start : start + size] = bytes(size)
    path.write_bytes(data)
    return path
