"""Encoders whose answers can be worked out by hand."""

import numpy as np
from PIL import Image

from surgscribe.encoders import ImageEncoder, WindowEncoder
from surgscribe.video.sources import ImageSequence
from tests.video.clips import number_in


class MeanColour(ImageEncoder):
    name = key = "mean-colour"
    has_text = True
    batch_size = 4

    def prepare(self, image):
        return np.asarray(image, np.float32).mean(axis=(0, 1))

    def encode(self, pixels):
        return np.array(pixels)

    def encode_texts(self, texts):
        return np.array([[text.count(letter) for letter in "rgb"] for text in texts], float)


class FrameNumber(MeanColour):
    name = key = "frame-number"

    def prepare(self, image):
        return [number_in(image), 1, 0]


class WindowEnds(WindowEncoder):
    """Each output holds the window's first and last frame numbers, and its own."""

    name = key = "window-ends"
    batch_size = 2

    def prepare(self, image):
        return number_in(image)

    def encode(self, windows):
        return np.array([[[w[0], w[-1], number] for number in w] for w in windows], np.float32)


def coloured(folder, colours, times=None):
    """A recording of plain images, one a second unless `times` says otherwise."""
    folder.mkdir(exist_ok=True)
    for time, colour in zip(times or range(len(colours)), colours, strict=True):
        Image.new("RGB", (8, 6), colour).save(folder / f"{time}.png")
    return ImageSequence.from_folder(folder)
