import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from surgscribe import SurgscribeError, describe, evaluate, inspect, load_model
from surgscribe.core.scene import Box, Instrument, Scene
from surgscribe.video.scene_pictures import read_pictures
from tests.films import frames_of
from tests.labelled_sets import scenes_of


@pytest.fixture(scope="module")
def model(film):
    return load_model(film.model)


@pytest.fixture(scope="module")
def stills(film, tmp_path_factory):
    """Of three different stages, under names that could pass for the frames of a video."""
    folder = tmp_path_factory.mktemp("stills")
    for at, image in read_pictures(scenes_of(film, 4)[1::13], lambda _, image: image):
        image.save(folder / f"{at:06d}.png")
    return sorted(folder.iterdir())


def said(scenes):
    return [(scene.caption, scene.phase, scene.triplets, scene.instruments) for scene in scenes]


FORMS = {
    "text": str,
    "image": Image.open,
    "with alpha": lambda path: Image.open(path).convert("RGBA"),
    "bytes": lambda path: np.asarray(Image.open(path)),
    "whole numbers": lambda path: np.asarray(Image.open(path), int),
    "fractions": lambda path: np.asarray(Image.open(path)) / 255,
    "floats": lambda path: np.asarray(Image.open(path), np.float32),
    "tensor": lambda path: torch.tensor(np.asarray(Image.open(path))).permute(2, 0, 1),
    "batch": lambda path: np.asarray(Image.open(path))[None],
    "generator": lambda path: iter([path]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_picture_in_any_form(form, model, stills):
    (scene,) = model.predict(stills[1])
    assert scene.triplets
    assert said(model.predict(FORMS[form](stills[1]))) == said([scene])


def test_stills_do_not_sway_each_other(model, stills):
    alone = [one for still in stills for one in said(model.predict(still))]
    assert len({phase for _, phase, *_ in alone}) == 3
    assert said(model.predict(stills[0].parent)) == alone
    assert said(model.predict([*[stills[0]] * 7, Image.open(stills[2])]))[-1] == alone[2]


def test_a_clip_is_as_describe_has_it(model, film, tmp_path, cli):
    describe(model, film.video, tmp_path)
    rows = cli("predict", film.model, film.video, "--json").json["scenes"]
    for row, written in zip(rows, frames_of(tmp_path / "operation"), strict=True):
        # A recording's folder does not name the training videos.
        assert len(row.pop("evidence")) == len(written.pop("evidence"))
        assert row == written
    assert len(model.predict(film.video, fps=0.5)) == 20


def test_a_folder_gives_all_its_clips_and_pictures_and_nothing_is_written(
    film, stills, tmp_path, monkeypatch, cli
):
    monkeypatch.setenv("SURGSCRIBE_CACHE", str(tmp_path / "cache"))
    shutil.copytree(stills[0].parent, folder := tmp_path / "given/more")
    shutil.copy(film.video, folder.parent)
    shutil.copy(stills[0], folder.parent)
    monkeypatch.chdir(folder)
    before = sorted(folder.parent.rglob("*"))
    assert len(cli("predict", film.model, folder.parent).out.splitlines()) == 40 + 1 + 3
    assert sorted(folder.parent.rglob("*")) == before
    cached = {path.name.partition(".")[0] for path in tmp_path.glob("cache/**/*.*")}
    assert cached <= {"files", "frame-times"}


@pytest.mark.parametrize(
    "bad",
    [None, 3, b"PNG", [[1, 2], [3]], np.zeros(5), np.zeros((0, 0, 3)), np.zeros((9, 9, 2))]
    + [np.full((9, 9, 3), value) for value in (np.nan, -1, 300, "a")],
    ids=lambda bad: repr(bad)[:20],
)
def test_what_is_no_picture_is_refused(bad, model):
    with pytest.raises(SurgscribeError, match="for a picture"):
        model.predict(bad)


@pytest.mark.parametrize("name", ["absent.png", "absent.mp4", "cut.png", "notes.txt", "empty"])
def test_a_bad_file_is_named(name, film, stills, tmp_path, cli):
    (tmp_path / "cut.png").write_bytes(stills[0].read_bytes()[:200])
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "empty").mkdir()
    outcome = cli("predict", film.model, tmp_path / name)
    assert outcome.code
    assert name in outcome.err.replace("\n", "")


def test_a_tiny_or_black_picture_is_not_described(model):
    scenes = model.predict([np.zeros((1, 1, 3), np.uint8), Image.new("L", (64, 48))])
    assert [(scene.status, scene.caption) for scene in scenes] == [("blank", None)] * 2
    assert not model.predict([])


def test_a_scene_draws_its_boxes_and_caption(model, film):
    picture = Image.new("RGB", (200, 100), "maroon")
    tools = Instrument("hook", Box(0.5, 0.5, 0.9, 0.9)), Instrument("grasper")
    scene = Scene("a", "a", 0, tools, pixels=picture)
    drawn = scene.draw()
    assert drawn.size == picture.size
    assert drawn.getpixel((140, 90)) != drawn.getpixel((140, 70)) == picture.getpixel((140, 90))
    assert replace(scene, caption="A hook is in view").draw().height > 100
    assert model.predict(film.video, fps=0.2)[1].draw().width == film.data[0].draw().width == 640
    with pytest.raises(SurgscribeError, match="no picture"):
        replace(scene, pixels=None).draw()


def test_results_are_at_home_in_a_notebook(model, film, tmp_path):
    scenes, captions = model.predict(film.video), model.caption(film.data)
    described = describe(model, film.video, tmp_path)
    scores, inspection = evaluate(model, film.data), inspect([film.data, film.footage])
    timeline = described[0]
    for result in (scenes, captions, film.data, timeline, described):
        assert len(result.to_pandas()) == len(result) > 0
        assert len(repr(result[-1])) < 2000
    assert scores.to_pandas().set_index("metric")["score"].to_dict() == dict(scores)
    assert "grasper" in inspection.to_pandas()["name"].tolist()
    for result in (model, scenes, captions, film.data, timeline, described, scores, inspection):
        assert len(repr(result)) < 1200, type(result)
        assert " at 0x" not in repr(result)
