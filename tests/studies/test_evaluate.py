"""`evaluate` of a model and of its library, and `score` of a frames.jsonl."""

import shutil
import tarfile

import pytest

from surgscribe import (
    SurgscribeError,
    describe,
    evaluate,
    load_model,
    score_files,
    score_predictions,
)
from surgscribe.video.sources import VideoFile
from tests.labelled_sets import scenes_of, write_scenes, write_table
from tests.released.make import HERE, SECOND
from tests.scenes import read_lines, write_lines

STATEMENTS = {"statement_precision", "statement_coverage", "calibration_error"}
TRIPLETS = STATEMENTS | {"triplet_f1", "triplet_map", "instrument_f1"}
BOXES, PHASES = {"instrument_f1", "detection_ap50"}, {"phase_accuracy", "phase_f1"}
ALL = TRIPLETS | BOXES | PHASES


@pytest.fixture(scope="module")
def library(film, tmp_path_factory):
    describe(film.model, film.footage / "synthetic_4.mp4", folder := tmp_path_factory.mktemp("lib"))
    return folder


def test_a_model_and_its_library_agree(film, library, cli, tmp_path):
    ours = cli("evaluate", film.model, film.footage, "--json").json
    theirs = cli("evaluate", library, film.footage, "--split", "test", "--json").json
    assert all(0 <= ours[key] <= 1 for key in ALL)
    assert {key: theirs[key] for key in ALL} == pytest.approx({k: ours[k] for k in ALL}, abs=0.01)
    assert (
        (ours["held_out"], ours["frames"]) == (theirs["held_out"], theirs["frames"]) == (True, 30)
    )
    shown = cli("evaluate", library, film.footage, "--out", tmp_path / "scores.md").out
    assert "90 labelled frames are not in the library" in shown
    assert "By class" in (tmp_path / "scores.md").read_text()


@pytest.mark.parametrize(("column", "keys"), [("phase", PHASES), ("triplet", TRIPLETS)])
def test_a_table_in_other_spellings(column, keys, film, library, tmp_path):
    table = write_table(tmp_path / "table", scenes_of(film, 4), column, str.upper)
    for source in (film.model, library):
        scores = evaluate(source, table)
        assert scores.keys() & ALL == keys
        assert scores["phase_accuracy" if column == "phase" else "triplet_f1"] > 0.8


def test_boxes_on_images_also_once_the_library_is_handed_over(film, tmp_path):
    names = {"grasper": "Grasper", "synthetic_4": "v04"}
    data = write_scenes(tmp_path / "data", scenes_of(film, 4), ["box"], names, images=True)
    describe(film.model, data / "v04", tmp_path / "library", image_fps=1)
    ours, theirs = evaluate(film.model, data), evaluate(tmp_path / "library", data)
    assert ours.keys() & ALL == BOXES
    assert ours["detection_ap50"] > 0.7
    assert dict(theirs) == pytest.approx(dict(ours), abs=0.01)
    for link in filter(lambda path: path.is_symlink(), list(tmp_path.glob("library/*/*"))):
        link.unlink()
    assert dict(evaluate(tmp_path / "library", data)) == dict(theirs)


def test_training_videos_flatter(film):
    scores = evaluate(film.model, film.data, "all")
    assert not scores.held_out
    assert "synthetic_1" in scores.notes[0]


def test_a_released_model_and_library(tmp_path):
    with tarfile.open(HERE / f"{SECOND}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    ours, theirs = (
        evaluate(tmp_path / name, tmp_path / "filmed", "test") for name in ("detector", "library")
    )
    assert ours.keys() >= ALL <= theirs.keys()
    for key in ("statement_precision", "statement_coverage", "triplet_f1", "instrument_f1"):
        assert ours[key] == pytest.approx(theirs[key], abs=0.03), key


def test_a_library_of_other_videos(film, library):
    with pytest.raises(SurgscribeError, match=r"describes none .* synthetic_4, .* synthetic_1"):
        evaluate(library, film.data, "train")


@pytest.mark.parametrize("fps", [1, 2])
def test_score_takes_frames_that_have_no_label(fps, film, tmp_path):
    describe(film.model, film.footage / "synthetic_4.mp4", tmp_path, fps=fps, min_confidence=0)
    data = write_scenes(tmp_path / "data", scenes_of(film, 4)[::3], images=True)
    frames = shutil.copy(tmp_path / "synthetic_4/frames.jsonl", tmp_path)
    scores = score_files(frames, data, ["triplet_f1"])
    assert scores["triplet_f1"] > 0.6
    assert f"lack of a reference: {30 * fps - 10}." in " ".join(scores.notes)
    write_lines(tmp_path / "half.jsonl", read_lines(tmp_path / "frames.jsonl")[: 14 * fps])
    assert "none was taken there: 5" in str(
        score_files(tmp_path / "half.jsonl", data, "triplet_f1")
    )
    with pytest.raises(SurgscribeError, match="None of these frames is labelled"):
        score_files(frames, write_scenes(tmp_path / "other", scenes_of(film, 1)), "triplet_f1")


def test_predicted_scenes_score_as_their_file_does(film, library, tmp_path):
    scenes = load_model(film.model).predict(VideoFile(film.footage / "synthetic_4.mp4"))
    scenes.save(file := tmp_path / "scenes.jsonl")
    scores = score_predictions(scenes, film.data, "triplet_f1")
    assert scores == score_files(file, film.data, "triplet_f1")
    assert scores == score_files(library / "synthetic_4/frames.jsonl", film.data, "triplet_f1")


def test_a_table_gives_references_only_if_it_has_triplets(film, library, tmp_path):
    frames, scenes = library / "synthetic_4/frames.jsonl", scenes_of(film, 4)
    triplets = write_table(tmp_path / "triplets", scenes, "triplet", str)
    assert score_files(frames, triplets, "triplet_f1")["triplet_f1"] > 0.5
    with pytest.raises(SurgscribeError, match="`evaluate`"):
        score_files(frames, write_table(tmp_path / "phases", scenes, "phase", str))


def test_several_data_sets_and_a_repr_that_says_what_was_seen(film, tmp_path):
    tables = [write_table(tmp_path / str(n), scenes_of(film, n), "phase", str) for n in (3, 4)]
    result = evaluate(film.model, tables, "all")
    assert list(result.by_video) == ["synthetic_3", "synthetic_4"]
    assert "NOT HELD OUT" in repr(result)


def test_mistakes_are_named_before_any_work(film, cli):
    assert "`describe`" in cli("evaluate", film.footage, film.model).err
    assert "format of x.txt" in cli("evaluate", film.model, "absent", "--out", "x.txt").err
    with pytest.raises(SurgscribeError, match="SceneSet is not a model"):
        evaluate(film.data, film.data)
