import numpy as np
import pytest

from surgscribe.core.outlines import filled, traced
from surgscribe.core.regions import coverage, regions_of
from surgscribe.core.scene import WHOLE_FRAME, Box, Labelled, Region, Scene


def square(low, high):
    return (low, low), (high, low), (high, high), (low, high)


def scene(*regions, known=("liver",)):
    return Scene("a", "a", 0, anatomy=regions, labelled=Labelled(anatomy=frozenset(known)))


def test_a_hole_is_left_out_and_two_regions_of_a_name_join():
    ring = Region.outlined("liver", (square(0.1, 0.7), square(0.3, 0.5)))
    corner = Region.outlined("liver", (square(0.6, 0.9),))
    expected = np.zeros((10, 10))
    expected[1:7, 1:7], expected[3:5, 3:5], expected[6:9, 6:9] = 1, 0, 1
    liver, fat = coverage(scene(ring, corner), ["liver", "fat"], (10, 10))
    assert (liver == expected).all()
    assert np.isnan(fat).all()
    part = coverage(scene(ring, corner), ["liver"], (5, 8), Box(0.2, 0.1, 0.7, 0.9))
    assert (part[0] == expected[1:9, 2:7]).all()


def test_only_the_middle_of_a_box_is_known():
    [liver] = coverage(scene(Region("liver", Box(0, 0, 0.5, 1))), ["liver"], (200, 100))
    assert (liver[:, 100:] == 0).all()
    assert not (liver[:, :100] == 0).any()
    assert liver[50, 50] == 1
    assert np.nansum(liver) == pytest.approx(np.pi * 25**2, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_traced_outlines_fill_exactly_their_pixels(seed):
    pixels = np.random.default_rng(seed).random((21, 34)) < 0.3 + seed / 10
    assert (filled(traced(pixels, (34, 21)), (34, 21)) == pixels).all()


def test_chances_become_short_outlines_with_holes_and_without_specks():
    y, x = np.mgrid[:56, :96]
    ring = 0.8 * (abs(np.hypot(x - 70, y - 28) - 20) < 10)
    ring[3, 3] = 0.8
    speck = 0.9 * ((x == 9) & (y == 9))
    chances = np.stack([1 - ring - speck, ring, speck, 0 * ring])
    within = Box(0.2, 0.0, 0.8, 1.0)
    [region] = regions_of(chances, ["liver", "fat", "gut"], within)
    assert (region.name, region.confidence, len(region.outlines)) == ("liver", 0.8, 2)
    assert sum(map(len, region.outlines)) < 100
    assert region.box == pytest.approx((0.455, 0, 0.8, 1), abs=0.01)
    assert (filled(region.outlines, (96, 56), within) != (ring > 0)).mean() < 0.01


def test_a_class_that_fills_the_picture_reaches_its_edges():
    chances = np.stack([np.full((56, 96), 0.1), np.full((56, 96), 0.9)])
    [region] = regions_of(chances, ["liver"], WHOLE_FRAME)
    assert region.box == WHOLE_FRAME
    assert filled(region.outlines, (96, 56)).mean() > 0.995
