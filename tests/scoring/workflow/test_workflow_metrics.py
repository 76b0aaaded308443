import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import catalogue, read_labels
from surgscribe.scoring.workflow import Task, score_workflow
from surgscribe.scoring.workflow.multi_label import average_precision, pooled_map_of_resamples
from surgscribe.scoring.workflow.single_label import relax_boundaries

PHASES = Task("phase", tuple("abcde"))
TOOLS = Task("tool", tuple("abc"), multi_label=True)
SEEDS = st.integers(0, 10_000)


def random_tools(seed, videos=3):
    random = np.random.default_rng(seed)
    truth = [random.random((random.integers(1, 25), 3)) < [0.6, 0.2, 0.03] for _ in range(videos)]
    return truth, [random.random(video.shape).round(1) for video in truth]  # With many ties.


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(SEEDS)
def test_single_label_figures_equal_scikit_learn(seed):
    random = np.random.default_rng(seed)
    true, said = random.integers(0, 4, 8), random.integers(1, 5, 8)
    scores = score_workflow(PHASES, {"v": true}, {"v": said})
    rules = {"f1": None, "f1_all_classes": range(5), "f1_true_classes": np.unique(true)}
    for name, classes in rules.items():
        expected = metrics.f1_score(true, said, labels=classes, average="macro", zero_division=0)
        assert scores[name] == pytest.approx(expected)
    assert scores["jaccard"] == pytest.approx(metrics.jaccard_score(true, said, average="macro"))
    expected = metrics.precision_recall_fscore_support(
        true, said, labels=range(5), zero_division=np.nan
    )
    for name, values in zip(["precision", "recall", "f1", "frames"], expected, strict=True):
        np.testing.assert_allclose([row[name] for row in scores.per_class.values()], values)


@given(SEEDS)
def test_average_precision_equals_scikit_learn(seed):
    (truth,), (scores,) = random_tools(seed, videos=1)
    expected = [
        metrics.average_precision_score(true, score) if true.any() else np.nan
        for true, score in zip(truth.T, scores.T, strict=True)
    ]
    np.testing.assert_allclose(average_precision(truth, scores), expected)


@given(SEEDS)
def test_a_resample_of_pooled_map_equals_scoring_the_repeated_videos(seed):
    truth, scores = random_tools(seed)
    draws = [[1, 1, 1], [2, 0, 1], [0, 3, 0]]
    for counts, found in zip(
        draws, pooled_map_of_resamples(truth, scores, np.array(draws, float)), strict=True
    ):
        drawn = np.repeat(range(3), counts)
        precisions = average_precision(
            *(np.vstack([side[v] for v in drawn]) for side in (truth, scores))
        )
        defined = precisions[~np.isnan(precisions)]
        np.testing.assert_allclose(found, defined.mean() if len(defined) else np.nan, rtol=1e-5)


def test_a_class_without_positives_is_left_out_and_counted():
    truth, said = (
        [[1, 0, 0], [1, 0, 0], [0, 0, 0]],
        [[0.9, 0.5, 0.3], [0.8, 0.4, 0.2], [0.1, 0.6, 0.7]],
    )
    found = json.loads(json.dumps(score_workflow(TOOLS, {"v": truth}, {"v": said}).to_dict()))
    assert [row["ap_pooled"] for row in found["per_class"].values()] == [1, None, None]
    assert (found["map"], found["left_out"]) == (1, ["b", "c"])
    assert found["map_absent_zero"] == pytest.approx(1 / 3)


def test_strict_is_the_default_and_relaxed_is_labelled():
    truth, said = {"v": [1] * 30 + [2] * 30}, {"v": [1] * 27 + [2] * 33}
    strict, relaxed = (score_workflow(PHASES, truth, said, relaxed=frames) for frames in (0, 10))
    assert strict["accuracy"] == relaxed["accuracy"] == 57 / 60
    assert "relaxed" not in str(strict)
    assert (relaxed["relaxed_accuracy"], relaxed.variant["boundaries"]) == (1, "strict+relaxed-10")


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ("00000001", "00001101"),  # Late: two frames are forgiven, and not the third.
        ("01111111", "01001111"),  # Early, likewise.
        ("11001111", "11001111"),  # The start of a phase is not its end.
        ("00022111", "00022111"),  # Another phase is never forgiven.
    ],
)
def test_relaxation_forgives_only_a_shifted_transition(said, expected):
    truth, said = (np.array(list(map(int, text))) for text in ("00001111", said))
    assert "".join(map(str, relax_boundaries(truth, said, 2))) == expected


def test_null_triplets_count_unless_left_out_and_the_result_says_which():
    task, truth = catalogue.CHOLECT50_TASKS["triplet"], np.zeros((2, 100))
    truth[0, 7] = truth[1, 94] = 1
    said = np.where(np.arange(100) == 94, 1 - truth, truth)
    counted, left_out = (
        score_workflow(task, {"v": truth}, {"v": said}, null_triplets=null)
        for null in (True, False)
    )
    assert (counted["map"], counted.variant["null-triplets"]) == (0.75, "counted")
    assert (left_out["map"], left_out.variant["null-triplets"]) == (1, "left-out")
    assert (len(counted.left_out), len(left_out.left_out)) == (98, 93)


def test_intervals_are_over_videos_and_runs_are_averaged():
    truth = {str(video): [0] * 1000 for video in range(10)}
    half = {name: [int(name) % 2] * 1000 for name in truth}
    low, high = score_workflow(PHASES, truth, half).intervals["accuracy"]
    assert 0 < low <= 0.2 < 0.8 <= high < 1  # Over frames it would be 0.49 to 0.51.
    both = score_workflow(PHASES, truth, [half, truth])
    assert (both["accuracy"], both.sd["accuracy"]) == (0.75, pytest.approx(0.125**0.5))
    assert both.intervals["accuracy"] == pytest.approx(((low + 1) / 2, (high + 1) / 2))


@pytest.mark.parametrize(
    ("said", "message"),
    [
        ({"w": [0, 1]}, "have v, w"),
        ({"v": [0]}, r"shape \(1,\), but expected \(2,\)"),
        ({"v": [0, -1]}, "from 0 to 4"),
        ({"v": [0, np.nan]}, "finite"),
    ],
)
def test_predictions_that_do_not_fit(said, message):
    with pytest.raises(SurgscribeError, match=message):
        score_workflow(PHASES, {"v": [0, 1]}, said)


# Video and global mAP of ivtmetrics 0.1.5 under scikit-learn 1.5.2, for the scores made below.
IVTMETRICS = {
    "ivt": (0.24286982548453967, 0.2250662585661775),
    "i": (0.4241140216916682, 0.4233787350560956),
    "v": (0.3487459628560127, 0.3551248059546842),
    "t": (0.333662215740265, 0.3237125748498931),
    "iv": (0.2637816321617274, 0.2665638303291487),
    "it": (0.2557647639651497, 0.24045806048996896),
    "ignore_null": (0.24469417815196437, 0.22637097988213334),
    "constant": (0.03075194320593041, 0.02126386421243134),
}


def test_random_scores_on_real_triplets_equal_ivtmetrics(real_labels):
    root = real_labels("peskavlp") / "downstream_datasets/CholecT50-challenge-train"
    labels, random = read_labels(root, "triplet"), np.random.RandomState(0)
    truth = {video.name: video.labels for video in labels.videos}
    said = {name: np.round(random.rand(*v.shape) + 0.2 * v, 3) for name, v in truth.items()}
    scores = score_workflow(labels.task, truth, said)
    without = score_workflow(labels.task, truth, said, null_triplets=False)
    found = {"ivt": scores.metrics, "ignore_null": without.metrics, "constant": scores.floor}
    for name, figures in (found | scores.components).items():
        pair = figures["map_video_wise"], figures["map_pooled"]
        assert pair == pytest.approx(IVTMETRICS[name], abs=1e-12)
    assert (scores["map"], scores["map_iv"]) == pytest.approx(
        (IVTMETRICS["ivt"][0], IVTMETRICS["iv"][0])
    )
