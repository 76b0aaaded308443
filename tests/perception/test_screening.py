import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from surgscribe.core.scene import Box, Instrument
from surgscribe.datasets.synthetic_film import draw
from surgscribe.perception.screening import is_blank, looks_like_surgery, may_show
from tests.photographs import FACES, OTHERS, SIZE, WARM, filmed, photograph, portrait, skin_coloured

TOOLS = [
    Instrument(name=name, box=Box(left, top, left + 0.2, top + 0.2), active=True)
    for name, left, top in [("grasper", 0.25, 0.2), ("hook", 0.55, 0.4), ("scissors", 0.5, 0.7)]
]
EMPTY, BUSY, BARS, BLACK = draw([[], TOOLS, "bars", "black"], seed=0)
FILMING = [{}, {"circle": True}, {"blur": 3}, {"tint": WARM}, {"tint": (1.2, 0.85, 0.8)}]


def grainy(colour, size=(64, 48)):
    noise = np.random.default_rng(0).normal(0, 10, (size[1], size[0], 3))
    return Image.fromarray((noise + colour).clip(0, 255).astype(np.uint8))


def test_blank_pictures():
    dim, blue = EMPTY.point(lambda value: value // 12), Image.new("RGB", (9, 9), "blue")
    assert [is_blank(p) for p in (BLACK, dim, blue, EMPTY, BARS)] == [True] * 3 + [False] * 2


def test_the_cartoon_and_warm_pictures_without_shapes_pass():
    passing = [
        EMPTY,
        BUSY,
        filmed(BUSY, circle=True),
        grainy((144, 32, 32)),
        grainy((176, 128, 48)),
    ]
    assert all(looks_like_surgery(picture) and may_show(picture) for picture in passing)


def test_test_patterns_drapes_and_slides_do_not():
    slide = Image.new("RGB", SIZE, "darkred")
    ImageDraw.Draw(slide).text((40, 100), "Surname, born 1961", "white", font_size=40)
    tiny = [Image.new("RGB", size, "red") for size in [(1, 1), (500, 2)]]
    for picture in [BARS, BLACK, grainy((40, 110, 130)), slide, *tiny]:
        assert not looks_like_surgery(picture)
        assert not may_show(picture)


@pytest.mark.parametrize("name", [*FACES, *OTHERS])
def test_photographs_are_not_surgery(name):
    for fit in (ImageOps.fit, ImageOps.pad, Image.Image.resize):
        assert not looks_like_surgery(fit(photograph(name), SIZE))


@pytest.mark.parametrize("name", FACES)
@pytest.mark.parametrize("filming", FILMING)
def test_a_portrait_is_never_shown(name, filming):
    for share, tilt in [(0.2, 0), (0.5, 0), (0.5, 30), (0.7, 180), (1.2, 0)]:
        assert not may_show(filmed(portrait(name, share, tilt), **filming))


def test_no_close_up_is_shown():
    assert not any(may_show(skin_coloured(number)) for number in range(0, 100, 3))


@pytest.mark.parametrize("name", FACES)
def test_a_face_is_found_among_tissue_and_without_screening(name):
    among = EMPTY.copy()
    among.paste(portrait(name, 0.7, size=(150, 150)), (300, 100))
    assert not may_show(among)
    for tilt in (0, -25, 90):
        assert not may_show(portrait(name, 0.7, tilt).convert("L"), screened=False)
    for fit in (ImageOps.pad, Image.Image.resize):
        assert not may_show(fit(photograph(name), SIZE), screened=False)
    fluorescence = ImageOps.colorize(BUSY.convert("L"), "black", "lime")
    assert [may_show(fluorescence, screened) for screened in (True, False)] == [False, True]


def test_real_surgery_is_shown(real_data):
    paths = sorted(real_data.glob("cholect50/videos/*/*.jpg"))[::12]
    assert np.mean([may_show(Image.open(path)) for path in paths]) > 0.97
