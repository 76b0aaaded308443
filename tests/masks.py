"""A small folder of index masks."""

import numpy as np
from PIL import Image

NAMES = ("background", "Cystic Duct", "gallbladder", "tool")


def indices():
    """A gallbladder with a duct in its hole, a tool at the edge, and two kinds of void."""
    pixels = np.zeros((24, 32), np.uint8)
    pixels[2:20, 4:20], pixels[6:14, 8:16], pixels[8:12, 10:14] = 2, 0, 1
    pixels[20:, 24:], pixels[:2, 28:], pixels[4:6, 28:] = 3, 255, 7
    return pixels


def mask_set(root, frames=("train/1_25", "train/1_50", "val/2_25"), palette=False):
    for frame in map(root.joinpath, frames):
        mask = Image.fromarray(indices())
        if palette:
            mask.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
        picture = Image.new("RGB", (64, 48), (150, 60, 50))
        for kind, image, suffix in (("masks", mask, "png"), ("images", picture, "jpg")):
            (frame.parent / kind).mkdir(parents=True, exist_ok=True)
            image.save(frame.parent / kind / f"{frame.name}.{suffix}")
    (root / "classes.txt").write_text("\n".join(NAMES) + "\n")
    return root
