"""Regions on their way from a model's scenes to files, pictures and the report."""

import json
from dataclasses import replace

import numpy as np
import pytest

from surgscribe.captioning.predictions import record_of
from surgscribe.core.outlines import filled
from surgscribe.core.scene import WHOLE_FRAME, Box, Labelled, Region, Scene
from surgscribe.core.timeline import Timeline
from surgscribe.datasets.scenes import read_scenes
from surgscribe.review.describing.segmenting import Segmenter
from surgscribe.review.frames import read_frames
from tests.core.test_regions import square
from tests.masks import mask_set
from tests.review import timelines
from tests.review.browser import texts

RING = Region.outlined("cystic_duct", (square(0.2, 0.8), square(0.3, 0.6)), 0.9)
REGIONS = RING, Region("liver", Box(0, 0, 0.2, 0.2), confidence=0.6), Region("tool", WHOLE_FRAME)
KNOWN = Labelled(caption=False, anatomy=frozenset({"cystic_duct", "liver", "tool", "fat"}))
SCENE = Scene("a/0", "a", 0, caption="Work", anatomy=REGIONS, labelled=KNOWN, origin="model")


def timeline():
    return timelines.timeline(
        [s for s, _ in Segmenter([SCENE], 1, 1).segments(timelines.VOCABULARY)]
    )


def test_regions_are_stored_and_read_back(tmp_path):
    (tmp_path / "timeline.json").write_text(timeline().to_json())
    (tmp_path / "frames.jsonl").write_text(json.dumps(record_of(SCENE, True, {})))
    assert Timeline.load(tmp_path)[0].anatomy == REGIONS
    assert read_frames(tmp_path) == [SCENE]


@pytest.mark.parametrize("outlines", [RING.outlines, (square(0, 0.2), square(0.7, 1))])
def test_a_name_goes_inside_its_region(outlines):
    x, y = Region.outlined("liver", outlines).middle
    assert filled(outlines, (1, 1), (x, y, x, y)).all()


def test_a_scene_draws_its_mask_but_not_its_tool(tmp_path):
    scene = read_scenes(mask_set(tmp_path)).scenes[0]
    changed = (np.asarray(scene.draw()) != np.asarray(replace(scene, mask=None).draw())).any(axis=2)
    assert changed[3:6, 20].any()
    assert not changed[38:, 46:].any()


def test_the_report_outlines_and_names_tissue(show):
    page = show(timeline())
    assert texts(page, ".tag.region") == ["cystic duct", "liver?"]
    frame, ring = (page.locator(s).first.bounding_box() for s in ("#frame", "#outlines path"))
    assert ring["x"] - frame["x"] == pytest.approx(0.2 * frame["width"], abs=3)
    assert ring["height"] == pytest.approx(0.6 * frame["height"], abs=5)
    page.keyboard.press("b")
    assert not page.locator("#outlines path").first.is_visible()
