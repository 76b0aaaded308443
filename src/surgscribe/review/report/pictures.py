"""JPEG pictures for the page: without metadata, and smaller when there are very many."""

import base64
import io
import math
from collections.abc import Sequence

from PIL import Image

BUDGET = 24_000_000
"""Bytes of pictures, past which they shrink so that the report still opens quickly."""
_SMALLEST_SIDE = 256


def embedded(pictures: Sequence[bytes]) -> list[str]:
    """Each picture in Base64."""
    scale = math.sqrt(BUDGET / max(sum(map(len, pictures)), BUDGET))
    return [base64.b64encode(_rewritten(picture, scale)).decode() for picture in pictures]


def _rewritten(picture: bytes, scale: float) -> bytes:
    stream = io.BytesIO()
    with Image.open(io.BytesIO(picture), formats=["JPEG"]) as image:
        side = max(round(max(image.size) * scale), _SMALLEST_SIDE)
        shrinks = side < max(image.size)
        image.thumbnail((side, side), Image.Resampling.BILINEAR, reducing_gap=1)
        image.info.clear()
        image.save(stream, "JPEG", quality=65 if shrinks else "keep", optimize=True)
    return stream.getvalue()
