"""A plug-in encoder that reads the miniatures' shades, and prompts of the form `scene 2`."""

import re
import zlib

import numpy as np

from surgscribe.encoders import ImageEncoder, register_encoder
from surgscribe.encoders.registry import ENCODERS
from tests.datasets.labels.miniatures import SCENES, write


class Shades(ImageEncoder):
    has_text = True
    version = 1

    def __init__(self, request):
        self._argument = request.argument

    @property
    def key(self):
        return f"shades-{self._argument}-{self.version}"

    def prepare(self, image):
        return np.asarray(image, float).mean(axis=(0, 1))

    def encode(self, pixels):
        return np.array([[*np.eye(SCENES)[int(red // 60)], g / 1e4, 0] for red, g, _ in pixels])

    def encode_texts(self, texts):
        return np.array(list(map(self._text, texts)))

    def _text(self, text):
        if not (found := re.fullmatch(r"scene (\d+)", text)):
            return np.random.default_rng(zlib.crc32(text.encode())).normal(size=SCENES + 2)
        return np.eye(SCENES + 2)[int(found[1]) if int(found[1]) < SCENES else -1]


def register(monkeypatch):
    monkeypatch.setattr("surgscribe.encoders.registry.ENCODERS", dict(ENCODERS))
    register_encoder("shades", Shades)


def right_prompts(folder, classes):
    return write(folder / "prompts.txt", "".join(f"scene {index}\n" for index in range(classes)))
