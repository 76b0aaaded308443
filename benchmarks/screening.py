"""How often screening withholds surgery, how often it shows anything else, and what it costs.

SURGSCRIBE_TEST_DATA=... python -m benchmarks.screening
"""

import os
import time
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from surgscribe.core.timeline import Timeline
from surgscribe.perception.screening import is_blank, looks_like_surgery, may_show
from surgscribe.review.blanking import Described, Sample
from surgscribe.review.clip_screening import screen, view_of
from surgscribe.video.endoscope import find_field_of_view
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import VideoFile
from tests.photographs import FACES, OTHERS, SIZE, WARM, filmed, photograph, portrait, skin_coloured

DATA = Path(os.environ["SURGSCRIBE_TEST_DATA"])
HELD_OUT = ("cholect50/videos/VID74/*", "endoscapes/val/images/*", "endovis18_frames/*/*/*")
"""The constants were chosen without these and the clips."""
FILMING = [
    {"blur": blur, "tint": tint, "circle": circle}
    for blur, tint, circle in product((0, 3), ((1, 1, 1), WARM), (False, True))
]


def small(image):
    return ImageOps.contain(image.convert("RGB"), (512, 512))


def report(name, pictures):
    pictures, results = [picture for picture in pictures if not is_blank(picture)], []
    for test in (looks_like_surgery, may_show, lambda picture: may_show(picture, screened=False)):
        start = time.process_time()
        passed = sum(map(test, pictures))
        results.append(f"{passed:4} {(time.process_time() - start) * 1000 / len(pictures):5.1f} ms")
    print(f"{name:28} {len(pictures):6}", *results, sep="   ", flush=True)


def clip(path):
    """As `cut_clips` would screen it, had every sample been described."""
    footage = open_footage(VideoFile(path))
    samples = [Sample(time, True) for time in footage.sample(1).times]
    described = Described(Timeline.model_construct(screened=True), footage, samples)
    every = range(len(footage.times.starts))
    lit = footage.read(every, lambda image: np.asarray(image.reduce(16).convert("L")) > 28)
    blank = {number for number, pixels in lit if pixels.mean() < 0.05}  # Some hold a label.
    start = time.process_time()
    lost = set(every) - blank - set(screen(described, view_of(described), every))
    cost = (time.process_time() - start) * 1000 / len(every)
    print(f"{path.name}: {len(lost)} of {len(every) - len(blank)} frames black, {cost:.0f} ms each")
    return [image for _, image in footage.read(set(every[::25]) - blank, small)]


def masked(images):
    view = find_field_of_view(images[:: len(images) // 24 + 1])
    return [view.mask(image) for image in images]


if __name__ == "__main__":
    may_show(portrait("astronaut"), screened=False)  # Loads the detector.
    sampled = [image for path in sorted(DATA.glob("clips/*.mp4")) for image in masked(clip(path))]
    print(f"{'passed by':28} frames   like surgery    may show        unscreened")
    report("clips, a frame a second", sampled)
    for pattern in HELD_OUT:
        stills = [small(Image.open(path)) for path in sorted(DATA.glob(pattern))]
        report(pattern, [masked([still])[0] for still in stills])
    poses = product(FACES, (0.2, 0.4, 0.7, 1.2), (0, 25, 90), FILMING)
    report("portraits", (filmed(portrait(*pose), **filming) for *pose, filming in poses))
    report("close-ups", (filmed(skin_coloured(n), **FILMING[n // 4 % 8]) for n in range(100)))
    zoomed = product(map(photograph, OTHERS), (0, 0.25), FILMING)
    report("photographs", (filmed(ImageOps.fit(p, SIZE, bleed=b), **how) for p, b, how in zoomed))
