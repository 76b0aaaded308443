import math

import numpy as np
import pytest
from scipy import stats

from benchmarks.bootstrap import false_positive_rates
from surgscribe.core.errors import SurgscribeError
from surgscribe.scoring import Counts, compare_methods, intervals, score_captions
from surgscribe.scoring.bootstrap import holm, resample, videos_needed


def runs(*values):
    return [Counts.means({"x": run}) for run in values]


def test_a_resample_equals_rescoring_the_drawn_frames():
    predictions = ["a b c d e", "a b", "c d e f g h", "b a"]
    references = ["a b c d", "a b c d e f", "c d e f", "a b"]
    counts = score_captions(predictions, references, "bleu2").counts
    (samples,) = resample([[counts]], resamples=5, seed=3)
    draws = np.random.default_rng(3).integers(4, size=(5, 4), dtype=np.int32)
    rescored = [
        score_captions(np.take(predictions, draw), np.take(references, draw), "bleu2")["bleu2"]
        for draw in draws
    ]
    assert samples["bleu2"] == pytest.approx(rescored)


def test_the_interval_over_frames_is_scipys():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 3, 200))
    (result,) = compare_methods({"a": runs(*ours), "b": runs(*theirs)}, "a")
    gaps = ours.mean(axis=0) - theirs.mean(axis=0)
    expected = stats.bootstrap([gaps], np.mean, method="percentile", rng=1).confidence_interval
    assert result.difference == pytest.approx(gaps.mean())
    assert result.interval == pytest.approx(expected, abs=0.005)
    assert result.p == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue, abs=0.03)


def test_over_equal_videos_it_is_the_paired_t_test_on_their_means():
    gaps = np.random.default_rng(1).normal(0.05, size=(12, 30))
    methods = {"a": runs(gaps.ravel()), "b": runs(np.zeros(360))}
    (result,) = compare_methods(methods, "a", videos=np.repeat(range(12), 30).tolist())
    expected = stats.ttest_1samp(gaps.mean(axis=1), 0)
    assert result.p == pytest.approx(expected.pvalue, abs=0.01)
    assert result.interval == pytest.approx(expected.confidence_interval(), abs=0.005)


@pytest.mark.parametrize("videos", [None, list(range(50))])
def test_identical_methods_tie(videos):
    values = np.random.default_rng(0).random((3, 50))
    (result,) = compare_methods({"a": runs(*values), "b": runs(*values[::-1])}, "a", videos)
    assert (result.difference, result.interval, result.p) == (0, (0, 0), 1)


@pytest.mark.parametrize("others", [1, 5])
def test_winning_every_video_is_significant_only_with_enough_of_them(others):
    def p(videos):
        methods = {str(name): runs([float(name == 0)] * videos) for name in range(others + 1)}
        return compare_methods(methods, "0", list(range(videos)), resamples=100)[0].p_holm

    assert p(videos_needed(others)) < 0.05 <= p(videos_needed(others) - 1)


def test_only_the_test_over_videos_keeps_its_level_on_correlated_frames():
    over_frames, over_videos = false_positive_rates([20] * 12, 0.3, trials=200, resamples=200)
    assert over_frames > 0.3
    assert 0.01 < over_videos < 0.1


def test_holm():
    adjusted = holm([0.04, 0.01, math.nan, 0.03, 0.5])
    assert adjusted == pytest.approx([0.09, 0.04, math.nan, 0.09, 0.5], nan_ok=True)


def test_intervals_over_few_videos_are_wider_and_one_video_has_none():
    (counts,) = runs([0.1, 0.3, 0.5, 0.6, 0.8, math.nan, 0.9])
    plain, wide = intervals(counts)["x"], intervals(counts, videos=list("abcdefg"))["x"]
    assert 0.1 <= wide.low < plain.low < plain.high < wide.high <= 0.9
    assert math.isnan(intervals(counts, videos=["a"] * 7)["x"].low)


def test_runs_of_different_lengths_are_refused():
    with pytest.raises(SurgscribeError, match="same units"):
        compare_methods({"a": runs([1, 2]), "b": runs([1])}, "a")
