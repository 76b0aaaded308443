import csv
import json

import pytest

from tests.scoring.oracle import needs_toolkit
from tests.studies.caption_runs import METRICS, write_data, write_run


@pytest.fixture
def score(cli, tmp_path):
    data = write_data(tmp_path / "data")

    def score(*options, **run):
        return cli("score", write_run(tmp_path / "run.jsonl", **run), data, *METRICS, *options)

    return score


@pytest.fixture
def score_texts(cli, tmp_path):
    def score(predictions, references, name="references.txt"):
        (tmp_path / "predictions.txt").write_text(predictions)
        (tmp_path / name).write_text(references)
        paths = tmp_path / "predictions.txt", tmp_path / name
        return cli("score", *paths, "--metrics", "rouge_l", "--json")

    return score


def test_against_a_data_set(score):
    result = score("--json", wrong=1, model="m", inputs="layout", seed=0).json
    assert (result["exact_set"], result["instrument_hallucination"]) == (0.75, 0.25)
    assert (result["frames"], result["held_out"], result["floor"]["exact_set"]) == (8, True, 0.5)
    assert "Predicted frames left out for lack of a reference: 2." in result["notes"]
    assert "split:test|model:m|inputs:layout|seed:0|held_out:yes" in result["signature"]


def test_frames_that_the_model_trained_on_are_never_shown_as_held_out(score):
    run = {"videos": (0, 1, 2), "model": "m"}
    result = score("--json", **run).json
    assert result["held_out"] is False
    assert "held_out:no" in result["signature"]
    assert "NOT HELD OUT" in score(**run).out
    assert "4 of these 12 frames (v0)" in score(**run).out
    assert score("--json", "--split", "test", **run).json["held_out"] is True


def test_part_of_a_split_must_be_asked_for(score):
    assert "no prediction for 'v2/0'" in score(videos=[1]).err
    assert "no prediction for 'v2/0'" in score(videos=[1], split="test").err
    assert score("--json", "--split", "v1", videos=[1]).json["frames"] == 4
    assert score("--json", videos=[1], split="v1").json["frames"] == 4


def test_unknown_frames_are_named(score):
    outcome = score(videos=[1, 2, 7])
    assert outcome.code == 2
    assert "run.jsonl" in outcome.err
    assert "no frames 'v7/4'" in outcome.err


def test_tables_are_saved_and_kept(score, tmp_path):
    options = "--out", tmp_path / "scores.tex", "--per-frame", tmp_path / "frames.csv"
    assert score(*options, wrong=1).code == 0
    assert "Triplet F1" in (tmp_path / "scores.tex").read_text()
    rows = list(csv.DictReader((tmp_path / "frames.csv").read_text().splitlines()))
    assert [(row["id"], row["exact_set"]) for row in rows[:2]] == [("v1/0", "0.0"), ("v1/1", "1.0")]
    assert "--force" in score(*options).err


def test_a_blank_line_is_an_empty_prediction_unless_its_reference_is_blank_too(score_texts):
    result = score_texts("a\n\n\nc\n\n\n\n", "a\nb\n\nc\nd\n\n").json
    assert (result["frames"], result["rouge_l"]) == (4, 0.5)
    assert "2 predictions but 3 references" in score_texts("a\nb\n", "a\nb\nc\n").err


def test_lines_pair_with_ids_in_order_and_say_so(score_texts):
    result = score_texts("b\na\n", json.dumps({"2": "b", "1": "a"}), "references.json").json
    assert result["rouge_l"] == 1
    assert "files' order" in result["notes"][0]


def test_one_changed_reference_changes_the_fingerprint(score_texts):
    first, second = (score_texts("a\nb\n", references).json for references in ("a\nb\n", "a\nc\n"))
    assert first["signature"] != second["signature"]


@needs_toolkit
def test_sgt_scores_the_same_against_the_data_set_as_against_its_file(cli, real_data, tmp_path):
    folder = real_data / "sgt_predictions"
    listed = real_data / "endovis18" / "annotations" / "captions_val.json"
    captions = json.loads((folder / "predictions.json").read_text()).values()
    entries = zip(json.loads(listed.read_text()), captions, strict=True)
    (run := tmp_path / "sgt.json").write_text(json.dumps([e | {"caption": c} for e, c in entries]))
    plain = cli("score", folder / "predictions.json", folder / "references.json", "--json").json
    annotated = cli("score", run, real_data / "endovis18", "--json").json
    for metric in ("bleu4", "meteor", "cider_d", "triplet_f1"):
        assert annotated[metric] == pytest.approx(plain[metric])
    assert plain["instrument_hallucination"] is None
    assert 0 < annotated["instrument_hallucination"] < 0.1
    assert annotated["floor"]["cider_d"] == pytest.approx(1.86, abs=0.005)


def test_references_worded_from_triplets_are_declared(cli, real_data, tmp_path):
    from surgscribe.datasets.scenes import read_scenes

    scenes = read_scenes(real_data / "cholect50").select("VID68")
    captions = {scene.id: scene.caption for scene in scenes if scene.caption}
    (run := tmp_path / "run.json").write_text(json.dumps(captions))
    result = cli("score", run, real_data / "cholect50", "--split", "VID68", "--json", *METRICS).json
    assert (result["exact_set"], result["instrument_hallucination"]) == (1, 0)
    assert "captions:generated" in result["signature"]
