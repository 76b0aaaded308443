import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.scoring import score_captions
from surgscribe.studies.compare import compare_scores
from tests.studies.caption_runs import METRICS, write_data, write_run


@pytest.fixture
def compare(cli, tmp_path):
    def compare(runs, *options, videos=2):
        data = write_data(tmp_path / "data", videos)
        paths = [
            write_run(tmp_path / f"{name}.jsonl", **{"videos": range(1, videos + 1)} | run)
            for name, run in runs.items()
        ]
        return cli("compare", *paths, "--references", data, "--resamples", 500, *METRICS, *options)

    return compare


def names(outcome):
    return [
        {name: len(method["seeds"]) for name, method in ranking["methods"].items()}
        for ranking in outcome.json["rankings"]
    ]


def test_seeds_are_averaged_and_the_chosen_method_is_tested(compare):
    runs = {
        "a": {"model": "weak", "seed": 1, "wrong": 3},
        "b": {"model": "weak", "seed": 2, "wrong": 1},
        "c": {"model": "strong", "seed": 1},
    }
    (ranking,) = compare(runs, "--json", "--method", "strong", videos=8).json["rankings"]
    assert list(ranking["methods"]) == ["strong", "weak"]
    weak = ranking["methods"]["weak"]["exact_set"]
    assert weak == {"mean": 0.5, "sd": pytest.approx(0.125**0.5), "runs": [0.25, 0.75]}
    (test,) = (test for test in ranking["comparisons"] if test["metric"] == "exact_set")
    assert (test["method"], test["other"], test["difference"]) == ("strong", "weak", 0.5)
    assert max(test["over_frames"]["p_holm"], test["over_videos"]["p_holm"]) < 0.05
    assert ranking["enough_videos"]


def test_too_few_videos_are_called_that(compare, tmp_path):
    outcome = compare({"a": {}, "b": {"wrong": 4}}, "--out", tmp_path / "table.md")
    for text in (outcome.out, (tmp_path / "table.md").read_text()):
        assert "Too few videos" in text
        assert "95% over videos" in text


@pytest.mark.parametrize(
    ("files", "methods"),
    [
        (["sgt_seed1", "sgt-s2", "gpt4", "gpt5"], {"sgt": 2, "gpt4": 1, "gpt5": 1}),
        (["a/seed1/out", "a/seed2/out", "b/seed1/out"], {"a": 2, "b": 1}),
        (["a/seed1", "a/seed2", "b/seed1"], {"a": 2, "b": 1}),
    ],
)
def test_foreign_files_are_grouped_by_name(compare, files, methods):
    assert names(compare({name: {} for name in files}, "--json")) == [methods]


def test_one_model_and_seed_twice_are_not_two_seeds(compare):
    run = {"model": "m", "seed": 1}
    assert names(compare({"short": run, "long": run}, "--json")) == [{"short": 1, "long": 1}]


def test_different_inputs_never_share_a_ranking(compare):
    runs = {kind: {"model": "m", "inputs": kind} for kind in ("layout", "visual")} | {"other": {}}
    assert names(compare(runs, "--json", "--inputs", "visual")) == [
        {"m (layout)": 1},
        {"m (visual)": 1, "other": 1},
    ]


def test_training_frames_are_flagged(compare):
    runs = {name: {"videos": (0, 1, 2)} for name in "ab"}
    runs["a"]["model"] = "m"
    (ranking,) = compare(runs, "--json").json["rankings"]
    assert [method["held_out"] for method in ranking["methods"].values()] == [False, None]
    assert "held_out:no" in ranking["signature"]
    assert "m (NOT HELD OUT)" in compare(runs).out


def test_runs_on_different_frames_are_refused(compare):
    outcome = compare({"a": {}, "b": {"videos": [0]}})
    assert outcome.code == 2
    assert "different references" in outcome.err


def test_scores_on_references_that_differ_in_one_caption_are_refused():
    first, second = (score_captions(["a", "b"], ["a", last], "bleu") for last in "bc")
    with pytest.raises(SurgscribeError, match="different references"):
        compare_scores({"first": [first], "second": [second]})
