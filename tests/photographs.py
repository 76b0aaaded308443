"""Pictures that are not surgery, from the sample data of packages, and ways to film them."""

from functools import cache

import numpy as np
from matplotlib import cbook
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from skimage import data
from sklearn.datasets import load_sample_image

SIZE = (512, 288)
FACES = {"astronaut": (225, 120, 100), "grace_hopper": (262, 215, 220)}
"""The middle and the width of each portrait's face."""
OTHERS = ("chelsea", "coffee", "rocket", "china", "flower", "camera", "page", "brick", "colorwheel")
WARM = (1.15, 0.95, 0.75)


@cache
def photograph(name):
    if name == "grace_hopper":
        return Image.open(cbook.get_sample_data("grace_hopper.jpg")).convert("RGB")
    if name in ("china", "flower"):
        return Image.fromarray(load_sample_image(f"{name}.jpg"))
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def portrait(name, share=0.4, tilt=0, size=SIZE):
    """The face is `share` of the picture's height. What the photograph lacks is black."""
    x, y, width = FACES[name]
    down = width / share / 2
    across = down * size[0] / size[1]
    turned = photograph(name).rotate(tilt, Image.Resampling.BILINEAR, center=(x, y))
    return turned.crop((x - across, y - down, x + across, y + down)).resize(size)


def skin_coloured(number, size=SIZE):
    """One of a hundred grey faces, 25 pixels wide, as a close-up in one of four skin tones."""
    tone = ("#e8b498", "#c68863", "#a1665e", "#6b4431")[number % 4]
    grey = Image.fromarray((data.lfw_subset()[number] * 255).astype(np.uint8))
    face = ImageOps.colorize(grey, "black", "#fff0e6", tone, midpoint=150)
    return ImageOps.pad(face, size)


def filmed(image, blur=0, tint=(1, 1, 1), circle=False):
    """Out of focus, in coloured light, or through an endoscope."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(blur))) * np.array(tint)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if not circle:
        return image
    mask, (x, y) = Image.new("L", image.size), np.array(image.size) / 2
    ImageDraw.Draw(mask).circle((x, y), 1.25 * y, 255)
    return Image.composite(image, Image.new("RGB", image.size), mask)
