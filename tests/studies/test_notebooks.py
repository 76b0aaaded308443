"""The documented results and functions, as they are used in a notebook."""

import numpy as np
import pytest
from PIL import Image

from surgscribe import Study, SurgscribeError, compare_files, load_model, score_files
from surgscribe.datasets.labels import read_labels
from surgscribe.encoders import load_encoder
from surgscribe.encoders.embedding import embed_recordings
from surgscribe.recognition import evaluate_probe, evaluate_zero_shot
from surgscribe.scoring.workflow import Task
from surgscribe.studies.compare import compare_scores
from surgscribe.studies.results import collect_results
from surgscribe.studies.score_labels import score_labels
from surgscribe.video.sources import VideoFile
from tests.datasets.labels import miniatures
from tests.recognition import shades
from tests.scenes import xml_set
from tests.studies.caption_runs import write_data, write_run

pytestmark = pytest.mark.filterwarnings("error")


def check_reprs(*results):
    for result in results:
        assert len(repr(result)) < 1000, type(result)
        assert " at 0x" not in repr(result)


def test_caption_scores_and_comparisons(tmp_path):
    data = str(write_data(tmp_path / "data"))
    runs = [str(write_run(tmp_path / f"{name}.jsonl", wrong=n)) for n, name in enumerate("abc")]
    metrics = ["bleu", "cider_d", "factual"]
    scores = score_files(runs[0], data, metrics, split=["v1", "v2"])
    assert (
        scores.signature == score_files(runs[0], data, ",".join(metrics), split="v1,v2").signature
    )
    assert scores.to_pandas().set_index("Metric")["Score"]["Triplet F1"] == 1
    (comparison,) = compare_files(iter(runs), data, metrics, split=["v1", "v2"], resamples=10)
    assert (len(comparison), comparison["a"][0]["triplet_f1"]) == (3, 1)
    assert comparison.to_pandas()["Method"].tolist() == list(comparison) == ["a", "b", "c"]
    assert len(compare_scores({"x": scores, "y": scores}, resamples=10)["y"]) == 1
    check_reprs(scores, scores.counts, scores.frame_table(), comparison, *comparison.tables())


@pytest.mark.parametrize("task", ["phase", "tool"])
def test_recognition_results(tmp_path_factory, tmp_path, monkeypatch, task):
    shades.register(monkeypatch)
    labels = read_labels(miniatures.shared("cholec80", tmp_path_factory), task)
    encoder, headline = load_encoder("shades"), labels.task.headline
    sweep = evaluate_zero_shot(labels, encoder, split=["video41", 42], windows="1,4")
    assert (len(sweep), [run.settings["window"] for run in sweep]) == (2, [1, 4])
    assert sweep.to_pandas()[headline][0] == sweep[0][headline] == sweep[headline]
    assert dict(sweep.scores).keys() == set(sweep[0].to_pandas()["metric"])
    probed = evaluate_probe(labels, encoder, split=[41, 42], train_on=[1, 2], shots=1, seeds=1)
    probe = probed.fit_probe()
    found = probe.recognise(str(labels.root / "videos/video41.mp4"))
    assert found.to_pandas()["time"].tolist() == found.times.tolist()
    sweep.save(str(tmp_path / "sweep.json"))
    overview = collect_results(str(tmp_path / "sweep.json"), metrics="f1, map", quote=False)
    assert (len(overview), len(overview.to_pandas())) == (2, 3)
    check_reprs(sweep, sweep[0], sweep.scores, probed, probe, found, overview, overview[0], encoder)


def test_a_study(tmp_path, monkeypatch):
    monkeypatch.setattr("surgscribe.scoring.captions.find_sources", lambda: None)
    (plan := tmp_path / "plan.toml").write_text("methods = {lookup = {}}")
    data = xml_set(tmp_path / "data", [1, 2, 3])
    study = Study(str(plan), str(data), str(tmp_path / "out"), seeds=3, train_on=["seq_2", "seq_3"])
    report = study.run()
    assert report.to_pandas()[["method", "seed"]].values.tolist() == [["lookup", 3]]
    assert (len(report), report[0].title) == (len(report.parts), "Overview")
    check_reprs(study, report, *report)


def test_large_values():
    patches = load_encoder("colours").embed_patches([Image.new("RGB", (9, 9))], (56, 56))
    check_reprs(patches, Task("step", tuple(np.arange(1000).astype(str))))


def test_objects_stand_for_paths_and_names(tmp_path_factory, tmp_path, monkeypatch):
    shades.register(monkeypatch)
    labels = read_labels(miniatures.shared("cholec80", tmp_path_factory), "phase")
    probed = evaluate_probe(labels, "shades", split=[41, 42], train_on=[1, 2])
    probed.save(tmp_path / "result")
    assert collect_results(probed).table() == collect_results(tmp_path / "result").table()
    scored = score_labels(tmp_path / "result/window-32-percent-100.csv", labels, split=[41, 42])
    assert scored["f1"] == probed["f1"]
    video = labels.root / "videos/video41.mp4"
    found = probed.fit_probe().recognise(video, encoder="shades")
    embed_recordings("shades", [VideoFile(video)], out=str(tmp_path / "vectors"))
    assert np.load(tmp_path / "vectors/video41.npz")["times"].tolist() == found.times.tolist()


def test_a_card_and_an_empty_picture(film):
    model = load_model(film.model)
    assert len(repr(model.card)) < 2000
    with pytest.raises(SurgscribeError, match="for a picture"):
        model.predict(Image.new("RGB", (0, 0)))
