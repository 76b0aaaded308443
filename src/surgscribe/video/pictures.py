"""Turn decoded frames into the pictures that a player shows."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

# By the signs of a display matrix's first four entries.
_TURNS: dict[tuple[int, ...], Image.Transpose] = {
    (0, -1, 1, 0): Image.Transpose.ROTATE_90,
    (-1, 0, 0, -1): Image.Transpose.ROTATE_180,
    (0, 1, -1, 0): Image.Transpose.ROTATE_270,
    (-1, 0, 0, 1): Image.Transpose.FLIP_LEFT_RIGHT,
    (1, 0, 0, -1): Image.Transpose.FLIP_TOP_BOTTOM,
    (0, 1, 1, 0): Image.Transpose.TRANSPOSE,
    (0, -1, -1, 0): Image.Transpose.TRANSVERSE,
}


class Painter:
    """Applies a stream's colour matrix, pixel shape and rotation."""

    def __init__(self, stream: VideoStream) -> None:
        self._decoder = stream.cctx
        self._aspects = {(stream.cctx.width, stream.cctx.height): stream.sample_aspect_ratio}
        self._reformatter = VideoReformatter()  # Kept, as setting one up is slow.
        self._signs: tuple[int, ...] | None = None

    def paint(self, frame: av.VideoFrame) -> Image.Image:
        # A stream may change its size midway, and the shape of its pixels with it.
        stated = self._aspects.setdefault(
            (frame.width, frame.height), self._decoder.sample_aspect_ratio
        )
        width = round(frame.width * (stated if stated and 1 / 4 <= stated <= 4 else 1))
        plane = self._reformatter.reformat(frame, width, frame.height, "rgb0").planes[0]
        size = (plane.width, plane.height)
        image = Image.frombytes("RGB", size, memoryview(plane), "raw", "RGBX", plane.line_size)
        if self._signs is None:  # Read once, as side data keeps its frame alive in a cycle.
            self._signs = _matrix_signs(frame)
        return image.transpose(_TURNS[self._signs]) if self._signs in _TURNS else image


def _matrix_signs(frame: av.VideoFrame) -> tuple[int, ...]:
    """The display matrix, rounded to the nearest quarter turn."""
    if not (matrix := frame.side_data.get("DISPLAYMATRIX")):
        return ()
    corner = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    return tuple((np.sign(corner) * (np.abs(corner) > np.abs(corner).max() / 2)).tolist())
