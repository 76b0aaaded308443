"""How much surgery the field of view loses, and how much else it masks, on real frames.

Needs SURGSCRIBE_TEST_DATA. Run it as `python -m benchmarks.framing` in the checkout. With the
argument `development` it uses the frames on which the method was worked out, not the others.
"""

import os
import sys
import time
from collections import defaultdict
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageFilter

from surgscribe.core.scene import Box
from surgscribe.core.table import Table
from surgscribe.video.endoscope import find_field_of_view, refined
from tests.video.layouts import LAYOUTS, recorded

DEVELOPMENT = ["cholect50/videos/VID68", "cholect50/videos/VID70", "cholect50/videos/VID75"]
DEVELOPMENT += ["m2cai16/JPEGImages", "endoscapes/train/images"]
HELD_OUT = ["cholect50/videos/VID74", "clips", "endoscapes/val/images", "endovis18_frames"]


def recordings(folders):
    for folder in (Path(os.environ["SURGSCRIBE_TEST_DATA"], name) for name in folders):
        stills = defaultdict(list)
        for path in sorted(folder.rglob("*.jpg")):
            stills[path.parent, path.name.rpartition("_")[0]].append(path)
        for paths in stills.values():
            yield [Image.open(path).convert("RGB") for path in paths]
        for path in sorted(folder.glob("*.mp4")):
            with av.open(str(path)) as video:
                frames = enumerate(video.decode(video=0))
                yield [frame.to_image() for number, frame in frames if number % 25 == 0]


def spread(items, count):
    return items[:: -(-len(items) // count)]


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), 1000 * (time.process_time() - started)


def judge(view, picture, layout, plain):
    """Whether over 5% of the lit picture is lost, all that is private is masked, the box holds."""
    frame, where, private = layout
    shown = view.mask(Image.new("L", frame.size, 255))
    private = None if private is None else tuple(map(int, private))
    masked = None if private is None else np.asarray(shown.crop(private)).mean() < 0.02 * 255
    if private:
        shown.paste(255, private)
    lit = np.asarray(picture.resize((128, 72)).filter(ImageFilter.MinFilter(3))).max(2) > 40
    kept = np.asarray(shown.resize((128, 72), Image.Resampling.BOX, where)) / 255
    box = (plain.box * np.tile(np.subtract(where[2:], where[:2]), 2) + where[:2] * 2) / (
        frame.size * 2
    )
    return (lit * (1 - kept)).sum() > 0.05 * lit.sum(), masked, view.box.iou(Box(*box)) > 0.9


def views(frames):
    """For each frame, its view and milliseconds: as part of the recording, and as a still."""
    view = find_field_of_view(spread(frames, 24))
    return [(timed(refined, view, frame), timed(find_field_of_view, [frame])) for frame in frames]


def trials(folders, names=LAYOUTS):
    """Every frame as it is, and twelve of each recording in each made-up layout."""
    for seed, pictures in enumerate(recordings(folders)):
        some = spread(pictures, 12)
        plain = views([recorded(picture) for picture in some])
        for name in names:
            chosen = pictures if name == "plain" else some
            layouts = [LAYOUTS[name](picture, seed) for picture in chosen]
            found = views([recorded(layout[0]) for layout in layouts])
            expected = found if name == "plain" else plain
            for picture, layout, ours, theirs in zip(chosen, layouts, found, expected, strict=True):
                for way in (0, 1):
                    (view, cost), (other, _) = ours[way], theirs[way]
                    result = [*judge(view, picture, layout, other), view.is_plain, cost]
                    yield name, ("recording", "still")[way], result, view, layout[0]


def mean(values):
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def main():
    results = defaultdict(list)
    for name, way, result, *_ in trials(DEVELOPMENT if "development" in sys.argv else HELD_OUT):
        results[name, way].append(result)
    rows = [
        [*key, len(found), *map(mean, zip(*found, strict=True))] for key, found in results.items()
    ]
    columns = ["layout", "seen as", "frames", "lose over 5%", "masked", "box of plain", "plain"]
    note = "The frames are real, and all layouts but plain are made up around them."
    print(Table("Field of view", [*columns, "CPU ms"], rows, [note], digits=3).to_markdown())


if __name__ == "__main__":
    main()
