"""What a recording's folder gives away, and what its pictures show."""

import base64
import io
import json
import re
import shutil
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from surgscribe import Library, cut_clips, describe, load_model, read_scenes, train
from surgscribe.datasets.synthetic_film import SIZE, draw
from surgscribe.review.frames import read_frames
from surgscribe.video.writing import write_video
from tests.films import contents, frames_of, triplet_f1, write_phases
from tests.photographs import FACES, portrait
from tests.review.browser import chromium, until, until_frame, write_clip

SECRETS = ("Surname_1961", "Miller", "7654321")


def film_of(path, pictures):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, pictures, range(len(pictures)), len(pictures), pictures[0].size)
    return path


def pictures_in(report):
    found = re.findall(r"/9j/[A-Za-z0-9+/=]{200,}", report.read_text())
    return [Image.open(io.BytesIO(base64.b64decode(text))) for text in found]


def frames_in(clip):
    with av.open(clip) as container:
        return [frame.to_image() for frame in container.decode(video=0)]


def is_face(picture):
    def small(image):
        return np.asarray(image.resize((32, 18)), float)

    return any(abs(small(picture) - small(portrait(name))).mean() < 15 for name in FACES)


@pytest.fixture(scope="module")
def tainted(film, tmp_path_factory):
    """Videos named after patients, with typed ids, that start with a face labelled as surgery."""
    data, rows = tmp_path_factory.mktemp("tainted") / "Miller data", []
    faces = [portrait(name, size=SIZE) for name in FACES for _ in range(2)]
    labelled = [
        json.loads(line) for line in (film.footage / "scenes.jsonl").read_text().splitlines()
    ]
    for case in (1, 2):
        name = f"Miller{case}"
        film_of(data / f"{name}.mp4", faces + frames_in(film.footage / f"synthetic_{case}.mp4")[4:])
        for row in labelled[30 * case - 30 : 30 * case]:
            typed = f"{name}, still {row['time']}" if row["time"] else f"765432{case}"
            rows.append(row | {"id": typed, "sequence": name, "video": f"{name}.mp4"})
    (data / "scenes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    shutil.copy(film.footage / "vocabulary.toml", data)
    surgery = list(draw([tools for _, tools in film.script.values()][:12], seed=7))
    video = film_of(data.with_name("Surname_1961") / "case7.mp4", surgery[:6] + faces + surgery[6:])
    train(data, model := data.with_name("model"), encoder="colours", train_on="all")
    return SimpleNamespace(data=data, video=video, model=model)


@pytest.fixture(params=["train", "probe"])
def tainted_model(request, cli, tainted):
    if request.param == "train":
        return tainted.model
    if not (probe := tainted.model.with_name("probe")).exists():
        options = ("--encoder", "colours", "--window", 1, "--split", "all", "--save", probe)
        table = write_phases(probe.with_name("Miller table"), read_scenes(tainted.data).scenes)
        outcome = cli("probe", table, "--task", "phase", *options)
        assert outcome.code == 0, outcome.err
    return probe


@pytest.mark.parametrize("anyway", [False, True])
def test_a_face_in_the_training_videos_is_never_shown(tainted, tainted_model, tmp_path, anyway):
    options = {"evidence_from": tainted.data, "describe_unfamiliar": anyway}
    result = describe(tainted_model, tainted.video, tmp_path / "out", **options)
    pictures = pictures_in(result.report("case7"))
    hits = Library(result.out).search(result[0][0].phase)
    clips = [frame for clip in cut_clips(hits, tmp_path / "clips") for frame in frames_in(clip)]
    assert pictures
    assert clips
    assert is_face(frames_in(tainted.video)[6])
    assert not any(map(is_face, pictures + clips))
    assert (
        anyway or [f["status"] for f in frames_of(result.out / "case7")[6:10]] == ["unfamiliar"] * 4
    )


def test_a_folder_holds_no_link_no_path_and_no_training_name(tainted, tainted_model, tmp_path):
    folder = describe(tainted_model, tainted.video, tmp_path).out / "case7"
    assert any(frame["evidence"] for frame in frames_of(folder)) == (tainted_model == tainted.model)
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    for name, content in contents(folder).items():
        for secret in (*SECRETS, tainted.data.parent.name, tmp_path.name):
            assert secret.encode() not in content, name


def test_a_renamed_copy_of_a_training_video_is_not_held_out(tainted, tainted_model, tmp_path):
    copy = shutil.copy(tainted.data / "Miller2.mp4", tmp_path / "renamed.mp4")
    result = describe(tainted_model, [copy, tainted.video], tmp_path / "out", fps=0.2)
    assert {t.name: t.origin.held_out for t in result} == {"renamed": False, "case7": True}
    assert not any(frame["held_out"] for frame in frames_of(result.out / "renamed"))


def test_nor_is_one_of_a_remembered_video(film, tmp_path):
    copy = shutil.copy(film.footage / "synthetic_4.mp4", tmp_path / "renamed.mp4")
    load_model(film.model).remember(film.data, "test").save(tmp_path / "more")
    for model, held_out in ((film.model, True), (tmp_path / "more", False)):
        (timeline,) = describe(model, copy, tmp_path / "out", fps=0.2, force=True)
        assert timeline.origin.held_out == held_out


@pytest.mark.parametrize(
    ("size", "place"), [(SIZE, (470, 8, 630, 98)), ((860, 360), (660, 20, 850, 340))]
)
def test_an_inset_or_a_panel_is_masked_in_key_frames(film, tmp_path, size, place):
    script, pictures = dict(enumerate(list(film.script.values())[::3])), []
    room = portrait("grace_hopper", size=(place[2] - place[0], place[3] - place[1]))
    for time, (_, tools) in script.items():
        pictures.append(Image.new("RGB", size))
        pictures[-1].paste(next(draw([tools], seed=time)))
        pictures[-1].paste(room, place)
    result = describe(film.model, film_of(tmp_path / "case.mp4", pictures), tmp_path / "out")
    shown = pictures_in(result.report("case"))
    assert shown
    for picture in shown:
        inside = np.asarray(picture.resize(size).crop(place))[8:-8, 8:-8]
        assert inside.max() < 30 < np.asarray(picture).mean()
    assert triplet_f1(frames_of(result.out / "case"), script) > 0.6


def test_the_report_plays_joined_parts_also_after_they_moved(film, tmp_path):
    (inbox := tmp_path / "Surname_1961").mkdir()
    write_clip(inbox / "case7_001.webm", seconds=4)
    write_clip(inbox / "case7_002.webm", seconds=3)
    with chromium() as browser:
        page = browser.new_page()
        for folder in (inbox, tmp_path / "archive"):
            result = describe(film.model, inbox.rename(folder), tmp_path / "out")
            assert [(t.name, t.parts, t.duration) for t in result] == [("case7", (0, 4), 7)]
            assert bool(result.reused) == (folder != inbox)
            for time, frame in ((3, 30), (5, 10)):
                page.goto("about:blank")
                page.goto(f"{result.report('case7').as_uri()}#t={time}")
                until(page, "player.playable")
                until_frame(page, frame)


def test_a_still_that_is_described_alone_gives_its_clip(film, tmp_path):
    [picture] = draw([[]], seed=0)
    for name in ("shot1.png", "shot2.png", "shot1_2.png"):
        picture.save(tmp_path / name)
    describe(film.model, tmp_path / "shot2.png", tmp_path / "out", describe_unfamiliar=True)
    [clip] = cut_clips(Library(tmp_path / "out").search(recording="shot2"), tmp_path / "clips")
    assert np.asarray(frames_in(clip)[0]).mean() > 24
    assert read_frames(tmp_path / "out/shot2")[0].image == tmp_path / "shot2.png"
