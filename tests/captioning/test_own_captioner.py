import runpy
import shutil
from pathlib import Path

import pytest

from surgscribe import Study, SurgscribeError, load_model, score_predictions, train
from surgscribe.captioning import CAPTIONERS, Captioner, register_captioner
from tests.labelled_sets import train_briefly
from tests.scenes import read_lines

PLUGIN = Path(__file__).with_name("own_captioners.py")


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(CAPTIONERS, "data", dict(CAPTIONERS.data))


def test_one_that_reads_pixels(film, tmp_path):
    runpy.run_path(PLUGIN)
    trained = train(film.data, tmp_path / "model", model="nearest-picture")
    model = load_model(tmp_path / "model")
    captions = model.caption(film.data)
    assert (captions.run["inputs"], list(captions)) == ("pixels", list(trained.caption(film.data)))
    assert score_predictions(captions, film.data, ["triplet_f1"])["triplet_f1"] > 0.5
    scenes = model.predict(film.footage / "synthetic_4.mp4")
    assert [scene.caption for scene in scenes] == [caption.text for caption in captions]
    assert model.predict(scenes[0].draw().crop((0, 0, 640, 360)))[0].caption


def test_one_that_reads_graphs(film, tmp_path):
    runpy.run_path(PLUGIN)
    train_briefly(film.data, tmp_path / "model", model="count", train_on=[1])
    model = load_model(tmp_path / "model")
    assert model.caption(film.data)[-1].text == "2 instruments"
    assert model.caption(film.data, detect=True).run["inputs"] == "pixels"
    assert any(scene.triplets for scene in model.predict(film.video, min_confidence=0))


def test_from_the_command_line(film, tmp_path, cli, monkeypatch):
    # A process runs each plugin once, so this is a copy.
    monkeypatch.setenv("SURGSCRIBE_PLUGINS", str(shutil.copy(PLUGIN, tmp_path)))
    model, file = tmp_path / "model", tmp_path / "captions.jsonl"
    assert not cli("train", film.footage, "--model", "nearest-picture", "--out", model).code
    assert not cli("caption", model, film.footage, "--out", file).code
    assert read_lines(file)[0]["run"]["model"] == "nearest-picture"
    assert len(cli("predict", model, film.video, "--json").json["scenes"]) == 40
    monkeypatch.delenv("SURGSCRIBE_PLUGINS")
    del CAPTIONERS["nearest-picture"]
    assert "SURGSCRIBE_PLUGINS" in cli("predict", model, film.video).err


def test_in_a_study(film, tmp_path):
    runpy.run_path(PLUGIN)
    (plan := tmp_path / "plan.toml").write_text(
        'report = [{kind = "scores", title = "Scores"}, {kind = "calibration", title = "Trust"}]\n'
        'methods = {count = {inputs = "layout"}, nearest-picture = {}}'
    )
    report = Study(plan, film.footage, tmp_path / "out", seeds=1).run()
    assert {"Scores (layout input)", "Scores (pixels input)"} <= {part.title for part in report}


def test_one_that_would_lose_what_it_learns_is_refused():
    class Forgetful(Captioner):
        def fit(self, epochs, checkpoint):
            self.learned = 1

    with pytest.raises(SurgscribeError, match="weights"):
        register_captioner("forgetful", Forgetful)


def test_a_study_trains_an_edited_captioner_again(film, tmp_path):
    (plan := tmp_path / "plan.toml").write_text("report = []\nmethods = {count = {}}")
    said = []
    for word in ("instruments", "tools", "tools"):
        (file := tmp_path / "own.py").write_text(
            PLUGIN.read_text().replace("} instruments", f"}} {word}")
        )
        runpy.run_path(file)
        report = Study(plan, film.data, tmp_path / "out", inputs="layout", seeds=1).run()
        said.append(report.predictions["count"][0][-1].text)
    assert said == ["2 instruments", "2 tools", "2 tools"]
    assert len(list((tmp_path / "out/runs").glob("count-*"))) == 2


def test_one_that_reads_pixels_is_tested_against_those_with_a_detector(film, tmp_path):
    runpy.run_path(PLUGIN)
    (plan := tmp_path / "plan.toml").write_text(
        'encoder = "colours"\nreport = [{kind = "tests", title = "Tests"}]\n'
        "methods = {lookup = {}, nearest-picture = {}}"
    )
    report = Study(plan, film.footage, tmp_path / "out", inputs="pixels", seeds=1, train_on=1).run()
    assert "nearest-picture minus" in report[-1].title


def test_evaluating_bare_captions_points_to_score(film):
    runpy.run_path(PLUGIN)
    with pytest.raises(SurgscribeError, match="`caption`, and then `score`"):
        train(film.data, model="nearest-picture", train_on=1).evaluate(film.data)
