"""`train` learns whatever the labels hold, and every command takes what it gives."""

import os
from dataclasses import replace

import numpy as np
import pytest

from surgscribe import SurgscribeError, describe, evaluate, export, inspect, load_model, read_scenes
from surgscribe.captioning.job import Job
from surgscribe.core.vocabulary import NOTHING_ACTIVE
from surgscribe.datasets.scenes.mixing import mixed, read_all
from surgscribe.encoders.colours import ColourEncoder
from surgscribe.perception.backbone import Backbone
from tests.labelled_sets import scenes_of, train_briefly, write_scenes, write_table
from tests.scenes import read_lines, train_tiny, write_lines

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

SEEING = {"instrument_f1", "detection_ap50", "statement_precision", "statement_coverage"}
ACTING, PHASES = {"triplet_f1", "triplet_map"}, {"phase_accuracy", "phase_f1"}
KINDS = {
    "boxes": SEEING,
    "triplets": SEEING | ACTING,
    "phase table": PHASES,
    "triplet table": SEEING | ACTING,
    "all": SEEING | ACTING | PHASES,
}


@pytest.fixture(scope="module")
def sets(film, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    found = {
        "boxes": write_scenes(folder / "boxes", scenes_of(film, 1), ["box"], images=True),
        "triplets": write_scenes(folder / "triplets", scenes_of(film, 2), ["action", "target"]),
        "phase table": write_table(folder / "phases", scenes_of(film, 2, 3), "phase"),
        "triplet table": write_table(folder / "acts", scenes_of(film, 3), "triplet"),
    }
    return found | {"all": list(found.values())}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_label_gives_a_model_for_every_command(kind, sets, film, tmp_path):
    train_briefly(sets[kind], tmp_path / "model", steps=100, measure=kind == "phase table")
    model, video = load_model(tmp_path / "model"), film.footage / "synthetic_4.mp4"
    scenes = model.predict(video, min_confidence=0)
    assert all(scene.caption for scene in scenes)
    assert all(bool(scene.phase) == (KINDS[kind] >= PHASES) for scene in scenes)
    assert any(t.action for s in scenes for t in s.instruments) == (KINDS[kind] >= ACTING)
    if kind == "boxes":
        assert all(scene.caption.endswith("in view") for scene in scenes if scene.instruments)
    assert len(model.caption(film.data)) == 30
    scores = evaluate(model, film.data, min_confidence=0)
    assert scores.keys() & KINDS["all"] == KINDS[kind]
    headline = "phase_accuracy" if kind == "phase table" else "instrument_f1"
    assert scores[headline] > scores.floor[headline]
    describe(model, video, tmp_path / "library", min_confidence=0)
    assert dict(evaluate(tmp_path / "library", film.data)) == pytest.approx(dict(scores), abs=0.03)
    assert export(tmp_path / "library", tmp_path / "exported").scenes == 30
    assert read_scenes(tmp_path / "exported")[0].labelled[:2] == model.speaks_of[:2]


def test_boxes_without_actions_do_not_teach_that_instruments_are_idle(film, tmp_path):
    whole = write_scenes(tmp_path / "whole", scenes_of(film, 1)[::2])
    boxes = write_scenes(tmp_path / "boxes", scenes_of(film, 2, 3), ["box"])
    model = train_briefly([whole, boxes])
    scenes = model.predict(boxes / "synthetic_2.mp4", min_confidence=0)
    assert np.mean([tool.active for scene in scenes for tool in scene.instruments]) > 0.7
    assert model.captioner.corpus.sequences == ("synthetic_1",)


def test_a_class_or_part_that_a_set_lacks_is_not_background(film, tmp_path):
    whole = write_scenes(tmp_path / "whole", scenes_of(film, 1)[::3])
    no_graspers = write_scenes(tmp_path / "some", scenes_of(film, 2, 3), names={"grasper": None})
    phases = write_table(tmp_path / "phases", scenes_of(film, 2, 3), "phase")
    model = train_briefly([whole, no_graspers, phases], steps=150)
    scenes = model.predict(phases / "synthetic_2.mp4", min_confidence=0)
    assert np.mean([any(t.name == "grasper" for t in s.instruments) for s in scenes]) > 0.8


def test_classes_match_by_spelling_and_by_a_vocabularys_phrases(film, tmp_path, cli):
    ours = write_scenes(tmp_path / "ours", scenes_of(film, 1), names={"clipper": "clip_applier"})
    names = {"grasper": "Forceps", "hook": "HOOK", "clipper": "ClipApplier"}
    theirs = write_scenes(tmp_path / "theirs", scenes_of(film, 2), ["box"], names)
    (words := tmp_path / "words.toml").write_text(
        '[instruments]\ngrasper = ["a grasper", "forceps"]'
    )

    def matched(*options):
        found = cli("inspect", ours, theirs, "--json", *options).json["matches"]
        return {match["name"]: match["matched"] for match in found if match["dataset"] == "theirs"}

    alike = {"HOOK": "hook", "ClipApplier": "clip_applier", "scissors": "scissors"}
    assert matched() == alike | {"Forceps": "Forceps"}
    assert matched("--vocabulary", words) == alike | {"Forceps": "grasper"}
    shown = cli("inspect", ours, theirs).out.partition("How the classes match")[2]
    assert any(line.count("clip_applier") == 2 and "ClipA" in line for line in shown.splitlines())
    model = train_briefly([ours, theirs], vocabulary=words, steps=25)
    assert sorted(model.vocabulary.instruments) == ["clip_applier", "grasper", "hook", "scissors"]


@pytest.mark.parametrize("images", [False, True])
def test_a_copy_under_another_name_is_one_operation_on_one_side(images, film, tmp_path, caplog):
    tested = write_scenes(tmp_path / "a", scenes_of(film, 1)[:9], images=images, split="test")
    names = {"synthetic_1": "case"}
    other = write_scenes(tmp_path / "b", scenes_of(film, 1, 2)[::2], ["box"], names, images)
    data = mixed(read_all([other, tested])).data
    assert data.sequences == ("case", "synthetic_2")
    assert {scene.sequence for scene in data.select("train")} == {"synthetic_2"}
    assert len(data.select("test")) == 9 + 15
    assert "15 scenes count as test data" in caplog.text


def test_different_videos_of_one_name_stay_apart(film, tmp_path):
    sets = [
        write_scenes(tmp_path / name, scenes_of(film, case), names={f"synthetic_{case}": "case"})
        for case, name in enumerate("ab", 1)
    ]
    assert mixed(read_all(sets)).data.sequences == ("case", "case (b)")


def test_a_set_that_teaches_nothing_is_named(film, tmp_path, sets, caplog):
    tested = write_scenes(tmp_path / "all_test", scenes_of(film, 4), split="test")
    train_briefly([sets["phase table"], tested])
    (warning,) = (line for line in caplog.messages if "Nothing is learned" in line)
    assert "all_test" in warning


def test_one_typed_caption_leaves_the_other_scenes_their_labels(film, tmp_path):
    folder = write_scenes(tmp_path / "data", scenes_of(film, 1))
    records = read_lines(folder / "scenes.jsonl")
    records[0]["caption"] = typed = "The organ is grasped by a grasper"
    model = train_tiny(write_lines(folder / "scenes.jsonl", records), "grounded", inputs="layout")
    examples = model.captioner.corpus.examples
    assert (len(examples), examples[0].reference.text) == (30, typed)
    assert examples[-1].reference.text == film.data[29].caption


@pytest.mark.parametrize("name", ["hook and loop", "no. 11 blade", "with", "电钩", "A"])
def test_any_class_name_will_do(name, film, tmp_path):
    folder = write_scenes(tmp_path / "data", scenes_of(film, 1, 2), names={"hook": name})
    model = train_tiny(folder, "grounded", inputs="layout", train_on=["synthetic_1"])
    captions = model.caption(folder, ["synthetic_2"])
    for caption, scene in zip(captions, scenes_of(film, 2), strict=True):
        works = any(tool.name == "hook" and tool.active for tool in scene.instruments)
        assert (name in {claim.instrument for claim in caption.triplets}) == works
        assert (caption.text == NOTHING_ACTIVE) == (not caption.triplets)
    assert not inspect(folder).scenes.unread


def test_predictions_can_be_trained_on(film, tmp_path):
    scenes = load_model(film.model).predict(film.footage / "synthetic_4.mp4")
    export(scenes, tmp_path / "again", "cvat")
    model = train_briefly(tmp_path / "again", steps=100)
    assert evaluate(model, film.data)["triplet_f1"] > 0.6


def test_an_encoder_object_and_lists_stand_for_names(film, tmp_path):
    class Own(ColourEncoder):
        key = "own colours"

    cases = ["synthetic_1", "synthetic_2"]
    model = train_briefly(film.data, encoder=Own(), train_on=iter(cases), steps=25)
    assert model.card.trained_on == tuple(cases)
    assert isinstance(model.perception.encoder, Own)
    assert load_model(model) is model
    assert list(evaluate(model, film.data, [3, "synthetic_4"]).by_video) == list(
        film.data.sequences[2:]
    )


@pytest.mark.parametrize("where", ["file/model", "locked/model", "taken"])
def test_an_out_that_cannot_be_written_fails_before_training(where, film, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    (tmp_path / "locked").mkdir(0o500)
    write_lines(tmp_path / "taken/notes.txt", [])
    if "locked" in where and os.access(tmp_path / "locked", os.W_OK):
        pytest.skip("this user may write anywhere")
    monkeypatch.delattr(Backbone, "embed_scenes")
    monkeypatch.delattr(Job, "prepare")
    with pytest.raises(SurgscribeError, match=where.partition("/")[0]):
        train_briefly(film.data, tmp_path / where)


def test_scenes_without_pictures_are_refused_by_name(film):
    scenes = tuple(replace(scene, video=None, caption=None) for scene in film.data)
    with pytest.raises(SurgscribeError, match=r"No labelled scene of train in .* has its picture"):
        train_briefly(replace(film.data, scenes=scenes))


def test_a_wrong_device_is_not_blamed_on_the_encoder(film, tmp_path, caplog):
    from tests.encoders.tiny import save_model

    save_model("vit", tmp_path)
    with pytest.raises(SurgscribeError, match="Device 'gpu'"):
        train_briefly(film.data, encoder=tmp_path, device="gpu")
    assert "no patch features" not in caplog.text


def test_cholect50s_misspelt_phase_is_one_with_cholec80s(film, tmp_path):
    sets = [
        write_scenes(tmp_path / name, scenes_of(film, case), phase=name)
        for case, name in enumerate(["CalotTriangleDissection", "carlot-triangle-dissection"], 1)
    ]
    assert inspect(sets).scenes.phases == {"CalotTriangleDissection": 60}
