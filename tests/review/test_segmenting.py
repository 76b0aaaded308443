from collections import Counter
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.captioning.statements import caption_of
from surgscribe.core import streams
from surgscribe.core.scene import WHOLE_FRAME, Claim, Instrument, Scene
from surgscribe.core.vocabulary import NOTHING_IN_VIEW, load_vocabulary
from surgscribe.review.describing.segmenting import Segmenter

WORDS = load_vocabulary("cholect50")
SAID = {
    "a": ["hook dissect gallbladder"],
    "b": ["hook coagulate liver"],
    "c": ["clipper clip cystic_duct"],
    "d": ["hook dissect"],
    "h": ["hook"],
    "g": ["grasper retract liver", "hook"],
    "G": ["grasper retract liver", "grasper retract"],
    "-": [],
}


def scene_of(letter, time):
    """A space is blank."""
    scene = Scene(str(time), "case", float(time), status="blank")
    if letter == " ":
        return scene
    parts = map(str.split, SAID[letter])
    tools = tuple(Instrument(name, WHOLE_FRAME, True, *rest) for name, *rest in parts)
    claims = tuple(Claim(*tool.triplet, 0.5) for tool in tools)
    scene = replace(scene, status="described", instruments=tools, triplets=claims)
    return replace(scene, caption=caption_of(scene, WORDS))


def segmented(text, times=None, step=1.0):
    scenes = list(map(scene_of, text, times or range(999)))
    segmenter = Segmenter(scenes, step, scenes[-1].time + step)
    return scenes, segmenter, [segment for segment, _ in segmenter.segments(WORDS)]


def spans(text, times=None, step=1.0):
    letters = {scene_of(letter, 0).caption: letter for letter in SAID}
    segments = segmented(text, times, step)[2]
    return [(letters.get(s.caption, s.caption), s.start, s.end) for s in segments]


def levels(claims):
    return Counter(level for claim in claims for level in claim.triplet.levels())


def test_a_blip_of_a_second_is_absorbed_and_two_seconds_are_kept():
    assert spans("aaabaaa") == [("a", 0, 7)]
    assert spans("aaabbaaa") == [("a", 0, 3), ("b", 3, 5), ("a", 5, 8)]
    (segment,) = segmented("aaabaaa")[2]
    assert "liver" in [claim.target for claim in segment.alternatives]
    assert segment.confidence == pytest.approx(0.5 * 6 / 7, abs=1e-3)


def test_an_instrument_is_in_view_while_its_segment_says_that_it_acts():
    _, segmenter, segments = segmented("aaa-aaa---")
    assert [(s.start, s.end) for s in segmenter.instruments(segments)] == [(0, 7)]


def test_flicker_between_levels_gives_one_segment_that_says_what_most_frames_do():
    assert spans("aaddaaddhhaadd") == [("d", 0, 14)]
    assert spans("aaaddaaahhaaa") == [("a", 0, 13)]
    assert spans("a" * 9 + "d" * 9) == [("a", 0, 9), ("d", 9, 18)]
    (segment,) = segmented("ahbh")[2]
    assert (segment.caption, segment.confidence) == ("A hook is in view", 0.5)
    assert [(tool.name, tool.action) for tool in segment.instruments] == [("hook", None)]
    assert [s.caption for s in segmented("-h-")[2]] == [NOTHING_IN_VIEW]


def test_a_caption_names_no_instrument_that_has_no_box():
    scene = scene_of("g", 0)
    scene = replace(scene, instruments=scene.instruments[1:])
    ((segment, _),) = Segmenter([scene], 1, 1).segments(WORDS)
    assert segment.caption == "A hook is in view"


def test_smoothing_goes_by_time_and_never_covers_a_blank_or_a_gap():
    assert spans("aaabbaaa", [t / 2 for t in range(8)], 0.5) == [("a", 0, 4)]
    assert spans("aa aa") == [("a", 0, 2), ("", 2, 3), ("a", 3, 5)]
    assert spans("aaaa", [0, 1, 60, 61]) == [("a", 0, 2), ("a", 60, 62)]


@given(
    st.lists(
        st.tuples(st.sampled_from([*SAID, " "]), st.sampled_from([1, 1, 1, 2, 30])), min_size=1
    )
)
def test_each_frame_lies_in_one_segment_that_says_no_more_than_most_of_its_frames(frames):
    text, gaps = zip(*frames, strict=True)
    scenes, segmenter, segments = segmented(text, np.cumsum(gaps).tolist())
    lasts = [2 if gap == 2 else 1 for gap in (*gaps[1:], 1)]
    assert all(first.end <= second.start for first, second in pairwise(segments))
    assert sum(s.end - s.start for s in segments) == sum(lasts)
    for segment in segments:
        inside = [scene for scene in scenes if segment.start <= scene.time < segment.end]
        assert {scene.status for scene in inside} == {segment.status}
        assert (segment.key_frame in [scene.time for scene in inside]) == segment.described
        for fact, count in levels(segment.triplets).items():
            assert 2 * sum(levels(s.triplets)[fact] >= count for s in inside) > len(inside)
        said = Counter(claim.triplet for claim in segment.triplets)
        assert said == Counter(tool.triplet for tool in segment.instruments)
        assert not said or segment.caption == caption_of(segment, WORDS)
    hooks = sum(span.end - span.start for span in segmenter.instruments(()) if span.name == "hook")
    assert hooks == sum(s for s, letter in zip(lasts, text, strict=True) if letter in "abdhg")


@given(st.lists(st.sampled_from([0.5, 1, 9]), max_size=40), st.sampled_from([0, 2, 12]))
def test_blocks_give_each_item_one_turn_with_all_its_neighbours(gaps, reach):
    items, turns = [SimpleNamespace(time=time) for time in np.cumsum(gaps)], []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "_BLOCK", 3)
        for around, wanted in streams.in_blocks(items, reach):
            for own in map(around.__getitem__, wanted):
                turns.append(own)
                assert all(i in around for i in items if abs(i.time - own.time) <= reach)
    assert turns == items
