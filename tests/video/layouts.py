"""Frames as recorders lay them out, built around any picture. Also used by benchmarks/framing.py.

Each layout gives the frame, where the picture is in it, and where something private is, in pixels.
"""

import io
from functools import cache, partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

W, H = 854, 480
WHOLE = (0, 0, W, H)


@cache
def room(number):
    """A person, a face, a table, a garage, a night scene, a cat and a test pattern."""
    person = data.astronaut()
    bars = np.array([[(i & 1, i >> 1 & 1, i >> 2) for i in range(1, 8)]], np.uint8) * 230
    pictures = [
        lambda: person[:300],
        lambda: person[50:200, 130:330],
        data.coffee,
        lambda: data.stereo_motorcycle()[0],
        data.rocket,
        data.chelsea,
        lambda: bars.repeat(50, 1).repeat(200, 0),
    ]
    return Image.fromarray(pictures[number % 7]())


def recorded(frame):
    """Compressed, and shrunk as frames are before they are examined."""
    frame.save(file := io.BytesIO(), "JPEG", quality=80)
    frame = Image.open(file)
    frame.thumbnail((512, 512), Image.Resampling.BILINEAR, None)
    return frame


def _put(frame, picture, box):
    frame.paste(picture.resize((box[2] - box[0], box[3] - box[1])), box[:2])
    return box


def _write(frame, box):
    font = ImageFont.load_default(15)
    for top in range(box[1], box[3] - 17, 20):
        ImageDraw.Draw(frame).text((box[0], top), "DOE 1961", "white", font)
    return box


def padded(size, box, colour, picture, seed=0):
    frame = Image.new("RGB", size, colour)
    return frame, _put(frame, picture, box), None


def inset(picture, seed=0):
    random, frame = np.random.default_rng(seed), picture.resize((W, H))
    width = int(random.uniform(0.15, 0.33) * W)
    height, margin = int(width * random.choice([9 / 16, 3 / 4])), random.choice([0, 8, 24])
    left, top = (
        random.choice([margin, W - width - margin]),
        random.choice([margin, H - height - margin]),
    )
    box = _put(frame, room(seed), (left, top, left + width, top + height))
    if random.random() < 0.25:
        ImageDraw.Draw(frame).rectangle(box, outline="white", width=2)
    return frame, WHOLE, box


def text_panel(picture, seed=0):
    colour = ["black", "#203050", "#707070"][seed % 3]
    frame, where, _ = padded((W + 200, H), (200, 0, W + 200, H), colour, picture)
    return frame, where, _write(frame, (20, 20, 100, 400))


def room_panel(picture, seed=0):
    frame, where, _ = padded((W + 320, H), WHOLE, "black", picture)
    return frame, where, _put(frame, room(seed), (W, 0, W + 320, H if seed % 2 else 240))


def lettering(picture, seed=0):
    frame = picture.resize((W, H))
    box = _write(frame, (4, 4, 80, 44))
    is_outside = np.max(picture.resize((W, H)).crop((0, 0, 96, 56))) < 40
    return frame, WHOLE, box if is_outside else None


def stereo(eye, upright, picture, seed=0):
    """What is brighter is nearer, so the second eye sees it further to the left."""
    pixels = np.asarray(picture.resize((W, H)))
    near = np.asarray(picture.convert("L").resize((6, 4)).resize((W, H))) / 255
    columns = (np.arange(W) + 12 * (seed % 4) + 30 * near).astype(int).clip(0, W - 1)
    second = Image.fromarray((pixels[np.arange(H)[:, None], columns] * 0.92).astype(np.uint8))
    x, y = (0, eye[1]) if upright else (eye[0], 0)
    frame, where, _ = padded((eye[0] + x, eye[1] + y), (0, 0, *eye), "black", picture)
    return frame, where, _put(frame, second, (x, y, x + eye[0], y + eye[1]))


LAYOUTS = {
    "plain": partial(padded, (W, H), WHOLE, "black"),
    "portrait": partial(padded, (W, 1518), (0, 520, W, 1000), "black"),
    "letterbox": partial(padded, (W, 640), (0, 80, W, 560), "black"),
    "pillarbox": partial(padded, (1120, H), (133, 0, 133 + W, H), "black"),
    "coloured padding": partial(padded, (1100, 700), (60, 130, 60 + W, 610), "#c8d0e0"),
    "inset": inset,
    "text panel": text_panel,
    "room panel": room_panel,
    "lettering": lettering,
    "half side-by-side": partial(stereo, (W // 2, H), False),
    "full side-by-side": partial(stereo, (W, H), False),
    "half top-bottom": partial(stereo, (W, H // 2), True),
    "full top-bottom": partial(stereo, (W, H), True),
}
