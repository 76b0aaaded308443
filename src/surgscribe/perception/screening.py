"""What a picture's pixels alone say about whether it may be described and shown.

These tests are fixed, so that nothing in a user's training set can make a face pass.
`benchmarks/screening.py` measures them.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image, ImageOps

Verdict = Literal["shown", "doubtful", "foreign"]
"""Neither of the last two is shown. A `doubtful` picture failed narrowly, and may be surgery."""

_DARK = 28
_SAME_COLOUR = 12
_SPECKS = 0.003

_LIT = 35
_IS_LIT = [int(value > _LIT) for value in range(256)]
_CLEARLY = 0.25
"""A likeness to surgery this far from 0 is no close call."""
_SEARCHES = ((0, 140), (25, 72), (-25, 72), (90, 60), (180, 60), (270, 60))
"""The tilts at which faces are looked for, each with the picture's mean side. A face takes 24."""
_CLOSER_SEARCHES = ((0, 190), (25, 130), (-25, 130), (90, 110), (180, 110), (270, 110))


class _Cues(NamedTuple):
    red: float
    """The share of the lit pixels that are red, pink, brown or yellow."""
    cold: float
    """The share that are blue or green, as drapes, gowns and screens are."""
    crimson: float
    """How many of the red ones have the hue of blood. Skin, hair and wood are more orange."""
    shadows: float
    """The share in small dark places, such as eyes. A light beside the lens casts no shadows."""
    gloss: float
    """Positive where fine detail is bright, as on wet tissue, and negative where it is dark."""
    contrast: float
    """Between large areas. Without any there is nobody to recognise, and any warm hue will do."""
    flat: float
    """The share without any grain or shading, as on a slide."""


def is_blank(image: Image.Image) -> bool:
    """Nearly black, or filled with one colour, as recorders and censors do."""
    pixels = np.asarray(image.resize((64, 36), Image.Resampling.BOX), np.float32).reshape(-1, 3)
    differs = np.abs(pixels - np.median(pixels, axis=0)).max(axis=1) > _SAME_COLOUR
    return bool(min(differs.mean(), (pixels.max(axis=1) > _DARK).mean()) < _SPECKS)


def looks_like_surgery(image: Image.Image) -> bool:
    """Whether its colours and light are those of the inside of a body, in white light."""
    return _likeness(_lit_part(image)) > 0


def may_show(image: Image.Image, screened: bool = True) -> bool:
    """Whether no face is found in it and, if `screened`, it looks like surgery."""
    return verdict_on(image, screened) == "shown"


def verdict_on(image: Image.Image, screened: bool = True) -> Verdict:
    image = _lit_part(image)
    likeness = _likeness(image)
    if screened and likeness < -_CLEARLY:
        return "foreign"
    # Folds of tissue now and then resemble a face, so the search is milder where all else is right.
    enough = 8 if likeness > _CLEARLY else 4
    grey = image.convert("L")
    places = list(_proposals(grey, _SEARCHES))
    if likeness <= _CLEARLY and not screened:  # Nothing else stands between a face and a clip.
        enough += 1  # More places give more false alarms.
        places += _proposals(grey, _CLOSER_SEARCHES)
        places += _proposals(grey.resize((160, 160)), _SEARCHES[:1])  # As if stretched to fit.
    faces = [place for place in places if _is_face(place, enough)]
    if any(_is_face(place, enough + 5) for place in faces):
        return "foreign"
    return "doubtful" if faces or (screened and likeness <= 0) else "shown"


def _likeness(image: Image.Image) -> float:
    """Above 0 for surgery. The cues make up for one another, as cameras differ in their colours."""
    cues = _cues(image)
    if cues.red < 0.05 or cues.flat > 0.5:
        return -1.0
    crimson = cues.crimson if cues.contrast > 0.06 else 0.4 * cues.red
    return crimson + 0.35 * cues.gloss - 12 * cues.shadows - 4 * cues.cold + 0.05


def _cues(image: Image.Image) -> _Cues:
    from scipy import ndimage

    red, green, blue = (np.asarray(band, np.float32) for band in _scaled(image, 88).split())
    lit = np.maximum(red, np.maximum(green, blue)) > _LIT
    # The picture with its dark spots, but without its rim.
    inside = ndimage.minimum_filter(ndimage.maximum_filter(lit, 7), 15, mode="constant")
    # A black or blue instrument has little red either, but is no shadow.
    instrument = lit & (blue >= np.where(red < 50, red, 1.5 * red))
    inside &= ~ndimage.maximum_filter(instrument, 7)
    if not inside.any():
        return _Cues(0, 0, 0, 0, 0, 0, 0)
    light = np.log(red + 20)
    detail = (light - ndimage.uniform_filter(light, 5))[inside]
    depth = (ndimage.grey_closing(light, 5) - light)[inside]
    coarse = ndimage.uniform_filter(light, 9)[inside]

    red, green, blue = red[lit] + 4, green[lit] + 4, blue[lit] + 4
    warm = (red > 1.1 * green) & (red > blue)
    hue = np.degrees(np.arctan2(math.sqrt(3) * (green - blue), 2 * red - green - blue))[warm]
    skewness = (detail * detail * detail).mean() / (detail.var() + 0.02**2) ** 1.5
    return _Cues(
        red=float(warm.mean()),
        cold=float((np.maximum(green, blue) > 1.25 * red).mean()),
        crimson=float(np.interp(hue, (-4, 12), (1, 0)).sum() / max(1, len(hue))),
        shadows=float((depth > 0.4).mean()),
        gloss=float(np.clip(skewness, -1.5, 1)),
        contrast=float(coarse.std()),
        flat=float((np.abs(detail) < 0.001).mean()),
    )


def _is_face(place: Image.Image, votes: int) -> bool:
    """Unlike most tissue, a face is one in the mirror too."""
    return all(_detect(side, 1.1, 1, votes) for side in (place, ImageOps.mirror(place)))


def _proposals(grey: Image.Image, searches: Iterable[tuple[int, int]]) -> Iterator[Image.Image]:
    """The upright places where a quick search finds anything like a face."""
    for tilt, side in searches:
        framed = ImageOps.expand(_scaled(grey, side), 6)  # A close-up overflows the picture.
        turned = framed.rotate(tilt, Image.Resampling.BILINEAR, expand=tilt % 90 == 0)
        for box in _detect(turned, 1.2, 1.5, 1):
            left, top, width = box["c"], box["r"], box["width"]
            near, far = -width // 4, width + width // 4
            place = turned.crop((left + near, top + near, left + far, top + far))
            yield place.resize((44, 44), Image.Resampling.BILINEAR)


def _detect(grey: Image.Image, growth: float, stride: float, votes: int) -> list[dict[str, int]]:
    """The boxes on which `votes` windows agree."""
    if min(grey.size) <= 24:
        return []
    pixels = np.asarray(grey)
    return list(_cascade().detect_multi_scale(pixels, growth, stride, (24, 24), grey.size, votes))


@cache
def _cascade() -> Any:
    """OpenCV's detector of frontal faces by local binary patterns, which scikit-image ships."""
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())


def _lit_part(image: Image.Image) -> Image.Image:
    image = image.reduce(max(1, max(image.size) // 256)).convert("RGB")
    return image.crop(image.point(_IS_LIT * 3).getbbox())


def _scaled(image: Image.Image, side: int) -> Image.Image:
    """With as many pixels as a square of that side."""
    scale = side / math.sqrt(image.width * image.height)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image.resize(size, Image.Resampling.BILINEAR)
