from itertools import pairwise, product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core import streams
from surgscribe.core.scene import Triplet
from surgscribe.review.describing import segmenting
from surgscribe.review.describing.segmenting import Moment

FACTS = {letter: Triplet("hook", letter, "duct") for letter in "abc"}


def moments_of(text, times=None, step=1.0):
    """A letter is a caption with its triplet, `-` is idle, and a space is blank."""
    moments = [
        Moment(number, float(time), "blank")
        if letter == " "
        else Moment(
            *(number, float(time), "described", np.float32([0.8, 0.2]), letter),
            stated=((FACTS[letter], 0.5),) if letter in FACTS else (),
            in_view=(("hook", 0.9),) * (letter != "-"),
        )
        for number, (letter, time) in enumerate(zip(text, times or range(999), strict=False))
    ]
    segmenting.set_ends(moments, step, moments[-1].time + step)
    segmenting.set_phases(moments, ["early", "late"], step, 12)
    return moments


def spans(text, times=None, step=1.0):
    segments = segmenting.segments_of(moments_of(text, times, step), step)
    return [(segment.caption, segment.start, segment.end) for segment, _ in segments]


def test_a_blip_of_a_second_is_absorbed_and_two_seconds_are_kept():
    assert spans("aaabaaa") == [("a", 0, 7)]
    assert spans("aaabbaaa") == [("a", 0, 3), ("b", 3, 5), ("a", 5, 8)]
    ((segment, _),) = segmenting.segments_of(moments_of("aaabaaa"), 1)
    assert [fact.action for fact in segment.alternatives] == ["b"]
    assert segment.confidence == pytest.approx(0.5 * 6 / 7, abs=1e-3)


def test_an_instrument_is_in_view_while_its_segment_says_that_it_acts():
    moments = moments_of("aaa-aaa---")
    segments = [segment for segment, _ in segmenting.segments_of(moments, 1)]
    assert [(s.start, s.end) for s in segmenting.instrument_spans(moments, segments)] == [(0, 7)]


def test_smoothing_goes_by_time_and_never_covers_a_blank_or_a_gap():
    assert spans("aaabbaaa", [t / 2 for t in range(8)], 0.5) == [("a", 0, 4)]
    assert spans("aa aa") == [("a", 0, 2), ("", 2, 3), ("a", 3, 5)]
    assert spans("aaaa", [0, 1, 60, 61]) == [("a", 0, 2), ("a", 60, 62)]


@given(st.lists(st.tuples(st.sampled_from("abc- "), st.sampled_from([1, 1, 2, 30])), min_size=1))
def test_each_frame_lies_in_one_segment_of_its_status(frames):
    text, gaps = zip(*frames, strict=True)
    moments = moments_of(text, np.cumsum(gaps).tolist())
    segments = [segment for segment, _ in segmenting.segments_of(moments, 1)]
    assert all(first.end <= second.start for first, second in pairwise(segments))
    assert sum(s.end - s.start for s in segments) == sum(m.end - m.time for m in moments)
    for moment in moments:
        (segment,) = [s for s in segments if s.start <= moment.time < s.end]
        assert segment.status == moment.status
        assert moment.time != segment.key_frame or moment.caption == segment.caption
    assert all((s.key_frame is not None) == s.described for s in segments)
    in_view = sum(span.end - span.start for span in segmenting.instrument_spans(moments, ()))
    assert in_view == sum(m.end - m.time for m in moments if m.in_view)


@given(st.lists(st.tuples(*[st.integers(0, 5)] * 3), min_size=1, max_size=5), st.integers(0, 6))
def test_the_path_is_the_cheapest_of_all(rows, change):
    def cost(path):
        changes = sum(first != second for first, second in pairwise(path))
        return sum(row[state] for row, state in zip(rows, path, strict=True)) + change * changes

    best = min(map(cost, product(range(3), repeat=len(rows))))
    assert cost(segmenting.cheapest_path(map(np.array, rows), change)) == best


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
