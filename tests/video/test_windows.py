import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.windows import FrameTimes


def window(starts, anchor, length, spacing=1.0, end=None):
    times = FrameTimes("clip", np.array(starts, float), end)
    return times.windows(np.array([anchor], float), length, spacing)[0].tolist()


@given(count=st.integers(1, 40), length=st.integers(1, 33), spacing=st.sampled_from([1, 0.1]))
def test_without_gaps_windows_are_clamped_index_ranges(count, length, spacing):
    starts = np.arange(count) * spacing
    expected = np.clip(np.arange(count)[:, None] - length // 2 + np.arange(length), 0, count - 1)
    for end in (None, count * spacing):
        assert np.array_equal(
            FrameTimes("", starts, end).windows(starts, length, spacing), expected
        )


def test_sixteen_frames_run_from_minus_eight_to_plus_seven():
    assert window(range(100), 50, 16) == list(range(42, 58))


def test_a_window_stops_at_a_gap():
    assert window([0, 1, 3, 4, 5, 7, 8], 4, 8) == [2, 2, 2, 2, 3, 4, 4, 4]


def test_windows_go_by_time_and_not_by_row():
    assert window(np.arange(250) / 25, 5, 4) == [75, 100, 125, 150]
    assert window([0, 7, 14], 7, 4) == [1, 1, 1, 1]


def test_a_window_stops_where_a_video_was_paused():
    starts = np.r_[np.arange(50) / 25, 30 + np.arange(50) / 25]
    assert window(starts, 30, 5, end=32) == [50, 50, 50, 75, 75]


def test_a_label_may_outlast_its_video_by_a_moment():
    assert window(np.arange(50) / 25, 2, 3, end=2) == [25, 49, 49]


@pytest.mark.parametrize(("anchor", "end"), [(2, None), (-1, 4), (5, 4), (np.nan, 4)])
def test_an_anchor_without_a_frame_is_refused(anchor, end):
    with pytest.raises(SurgscribeError, match="clip has no readable frame"):
        window([0, 1, 3], anchor, 4, end=end)


@pytest.mark.parametrize(("length", "spacing"), [(0, 1), (10**9, 1), (4, 0), (4, np.nan)])
def test_impossible_windows_are_refused(length, spacing):
    with pytest.raises(SurgscribeError):
        window([0], 0, length, spacing)


@given(
    seconds=st.sets(st.integers(0, 40), min_size=1),
    length=st.integers(1, 17),
    spacing=st.sampled_from([1, 0.1]),
)
def test_a_window_walks_out_from_its_anchor_until_a_gap(seconds, length, spacing):
    def reached(second, steps):
        step = np.sign(steps)
        return reached(second + step, steps - step) if step and second + step in seconds else second

    ordered = np.array(sorted(seconds))
    numbers = FrameTimes("", ordered * spacing).windows(ordered * spacing, length, spacing)
    offsets = np.arange(length) - length // 2
    assert ordered[numbers].tolist() == [[reached(at, n) for n in offsets] for at in ordered]
