"""Toy encoders by name, for `SURGSCRIBE_PLUGINS`."""

import os
import time

from surgscribe.encoders import register_encoder
from tests.encoders.toys import FrameNumber, WindowEnds


class Slow(FrameNumber):
    def encode(self, pixels):
        time.sleep(0.05)
        return super().encode(pixels)


def fast_on(request):
    """As if only the process whose id is the argument, or `all`, had bfloat16."""
    encoder = FrameNumber()
    fastest = "bfloat16" if request.argument in ("all", str(os.getpid())) else "float32"
    encoder.precision = fastest if request.precision == "auto" else request.precision
    encoder.key = f"{encoder.key}-{encoder.precision}"
    return encoder


register_encoder("number", lambda request: FrameNumber())
register_encoder("ends", lambda request: WindowEnds())
register_encoder("slow", lambda request: Slow())
register_encoder("fast-on", fast_on)
