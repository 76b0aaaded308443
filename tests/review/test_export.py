import json
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from surgscribe import SurgscribeError, describe, export, read_scenes, train
from surgscribe.core.scene import Box, Instrument, Labelled, Scene
from surgscribe.review.frames import read_frames
from surgscribe.review.links import link
from surgscribe.video.extraction import extract_frames
from surgscribe.video.scene_pictures import read_pictures
from surgscribe.video.sources import VideoFile
from tests.datasets.cvat_server import corrected_in_cvat
from tests.datasets.test_exports import touch_images
from tests.films import frames_of, write_operation
from tests.photographs import portrait
from tests.released.make import HERE, SECOND
from tests.scenes import read_lines, write_lines, xml_set

each_format = pytest.mark.parametrize("format", ["cvat", "coco", "scenes"])
HOOK = {"name": "L hook", "box": [0.25, 0.25, 0.5, 0.75]}
MIXED = [
    {"instruments": [HOOK | {"action": "cut", "target": "a <duct>"}, HOOK], "phase": "Früh"},
    {"instruments": [HOOK | {"active": True}], "tissue": {"name": "liver", "box": [0, 0, 0.5, 1]}},
    {"instruments": [{"name": "saw", "action": "cut"}, {"name": "saw"}], "caption": 'A "saw" &\nI'},
    {"instruments": [HOOK], "unlabelled": ["actions", "saw"]},
    {"instruments": [], "sequence": "op/1", "split": "test"},
    {"phase": "Late", "sequence": "OP 1", "split": "Other"},
]


def gist(scene, digits=5):
    def rounded(thing):
        return replace(thing, box=thing.box and tuple(round(side, digits) for side in thing.box))

    tools, tissue = tuple(map(rounded, scene.instruments)), rounded(scene.tissue)
    pictures = {"image": scene.has_picture, "video": None, "video_start": 0, "features": None}
    return replace(scene, instruments=tools, tissue=tissue, **pictures)


def assert_same(found, data):
    assert list(map(gist, found.scenes)) == list(map(gist, data.scenes))
    assert found.splits == {name: ids for name, ids in data.splits.items() if ids}
    assert found.vocabulary == data.vocabulary
    assert not found.problems


def pixels(scenes):
    read = dict(read_pictures(scenes, lambda _, image: np.asarray(image, float)))
    return np.array([read[at] for at in range(len(scenes))])


def write_short(path):
    write_operation(path, seconds=8)
    return path


@pytest.fixture
def mixed(tmp_path):
    touch_images(tmp_path / "data", [f"{at}.bmp" for at in range(len(MIXED))])
    defaults = [
        {"id": f"still {9 - at}", "sequence": "a", "time": at / 3, "image": f"{at}.bmp"}
        for at in range(len(MIXED))
    ]
    write_lines(tmp_path / "data/scenes.jsonl", map(dict.__or__, defaults, MIXED))
    return read_scenes(tmp_path / "data")


@pytest.fixture(scope="module")
def library(film, tmp_path_factory):
    (private := tmp_path_factory.mktemp("Surname_1961") / "case7.mp4").write_bytes(
        film.video.read_bytes()
    )
    describe(film.model, [private], out=(folder := tmp_path_factory.mktemp("export") / "library"))
    return folder


@each_format
def test_every_kind_of_label_comes_back(mixed, tmp_path, format):
    export(mixed, tmp_path / "out", format)
    assert_same(read_scenes(tmp_path / "out"), mixed)
    assert mixed.select("a")[3].labelled == Labelled(True, False, True, frozenset({"saw"}))


@each_format
def test_overlapping_splits_and_uncaptioned_frames_come_back(tmp_path, format):
    root = xml_set(tmp_path / "data", [2, 9, 16])
    listed = root / "annotations/set/captions_train.json"
    listed.write_text(json.dumps(json.loads(listed.read_text())[1:]))
    export(root, tmp_path / "out", format)
    assert_same(found := read_scenes(tmp_path / "out"), read_scenes(root))
    assert found.scenes[0].caption is None
    assert {bool(s.features and s.features.is_file()) for s in found.scenes} == {format == "scenes"}


@each_format
def test_frames_of_videos_become_images(film, tmp_path, format):
    export(film.data, tmp_path / "out", format, split="test")
    found = read_scenes(tmp_path / "out")
    assert list(map(gist, found.scenes)) == list(map(gist, film.data.select("test")))
    assert np.abs(pixels(found.scenes) - pixels(film.data.select("test"))).mean() < 2


@each_format
@pytest.mark.parametrize("name", ["cholect50", "m2cai16", "endovis18"])
def test_real_data_comes_back(real_data, tmp_path, name, format):
    export(data := read_scenes(real_data / name), tmp_path / "out", format)
    assert_same(read_scenes(tmp_path / "out"), data)


def test_cvat_takes_the_file_and_its_corrections_are_read(mixed, tmp_path):
    export(mixed, out := tmp_path / "out", "cvat")
    assert_same(read_scenes(corrected_in_cvat(shutil.copytree(out, tmp_path / "same"))), mixed)

    def give_an_action(root):
        root.find("image[@name='a_000003.jpg']/box/attribute[@name='action']").text = "cut"

    scene = read_scenes(corrected_in_cvat(out, give_an_action)).select("a")[3]
    assert (scene.labelled.actions, scene.caption) == (True, "The l hook is cutting")
    shutil.copy(tmp_path / "same/annotations.xml", out / "older.xml")
    with pytest.raises(SurgscribeError, match="both label still 6"):
        read_scenes(out)


def test_an_image_that_lost_its_tag_is_refused_by_name(mixed, tmp_path):
    export(mixed, tmp_path / "out", "cvat")
    corrected_in_cvat(tmp_path / "out", lambda root: root[1].remove(root[1][-1]))
    with pytest.raises(SurgscribeError, match=r"annotations.xml.*\.jpg has 0 tags called `scene`"):
        read_scenes(tmp_path / "out")


@each_format
def test_a_library_becomes_labels_with_no_path_and_no_link(library, tmp_path, cli, format):
    result = cli("export", library, "--format", format, "--out", out := tmp_path / "out", "--json")
    found = read_scenes(out).scenes
    said = {scene.id: scene for scene in read_frames(library / "case7")}
    described = [row for row in frames_of(library / "case7") if row["status"] == "described"]
    assert list(said) == [row["id"] for row in described]
    assert (
        len(said) - 3 < result.json["scenes"] == len(found) == len(said) - result.json["withheld"]
    )
    chances = {"phase_confidence": None, "triplets": (), "alternatives": (), "candidates": ()}
    for scene in found:
        assert gist(replace(scene, caption=None, labelled=None)) == gist(
            replace(said[scene.id], caption=None, labelled=None, **chances)
        )
    for file in out.rglob("*"):
        assert not file.is_symlink()
        assert file.is_dir() or b"Surname" not in file.read_bytes()
    assert "already exists" in cli("export", library, "--out", out).err


def test_a_described_folder_of_images_gives_its_own_pictures(film, tmp_path):
    extract_frames(write_short(tmp_path / "a.mp4"), tmp_path / "stills", 1)
    describe(film.model, [tmp_path / "stills"], out=tmp_path / "library")
    export(tmp_path / "library", tmp_path / "out")
    found = read_scenes(tmp_path / "out").scenes
    filmed = [replace(scene, image=None, video=tmp_path / "a.mp4") for scene in found]
    assert np.abs(pixels(found) - pixels(filmed)).mean() < 3


def test_a_frame_is_found_in_its_own_part_of_the_operation(library, tmp_path):
    folder = shutil.copytree(library / "case7", tmp_path / "library/case7", symlinks=True)
    first, second = (write_short(tmp_path / f"{part}.mp4") for part in (1, 2))
    link(folder, VideoFile(first, more=(second,)))
    places = {(s.time >= 8, s.video, s.video_start) for s in read_frames(folder) if s.video}
    assert places == {(False, first, 0), (True, second, 8)}


def test_tracks_survive_cvat_and_the_result_trains(library, tmp_path):
    export(library, out := tmp_path / "out", "cvat")
    before = read_scenes(out).scenes
    assert "<track " in (out / "annotations.xml").read_text()
    after = read_scenes(corrected_in_cvat(out)).scenes
    assert [[replace(t, box=None) for t in s.instruments] for s in after] == [
        [replace(t, box=None) for t in s.instruments] for s in before
    ]
    train(out, tmp_path / "model", encoder="colours")
    assert (tmp_path / "model/model.json").is_file()


def test_a_released_library_withholds_what_it_would_not_show(tmp_path):
    with tarfile.open(HERE / f"{SECOND}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = read_lines(file := tmp_path / "library/operation/frames.jsonl")
    rows[2]["may_show"] = False
    rows[3]["instruments"] = [rows[3]["instruments"][0] | {"active": True, "action": "unspecified"}]
    write_lines(file, rows)
    export(file.parent, tmp_path / "out")
    first = read_scenes(tmp_path / "out").scenes[0]
    assert (first.id, first.caption) == (rows[3]["id"], None)
    assert [(tool.active, tool.action) for tool in first.instruments] == [(True, None)]
    export(tmp_path / "phases", tmp_path / "out", force=True)
    assert not any(scene.labelled.instruments for scene in read_scenes(tmp_path / "out").scenes)
    shutil.copy(next(tmp_path.glob("filmed/*.mp4")), tmp_path / "operation.mp4")
    with pytest.raises(SurgscribeError, match="has changed since operation was described"):
        export(file.parent, tmp_path / "out", force=True)


def test_predictions_are_screened_and_worded_anew(film, tmp_path):
    portrait("astronaut").save(tmp_path / "face.png")
    tool = Instrument("hook", Box(0, 0, 0.5, 0.5), True, "dissect", confidence=0.5)
    seen = replace(film.data.scenes[5], instruments=(tool,), caption="Stale", origin="model")
    face = Scene("face", "face", 0, image=tmp_path / "face.png", origin="model")
    assert export([seen, face], tmp_path / "out", "coco").withheld == 1
    (scene,) = read_scenes(tmp_path / "out").scenes
    assert (scene.instruments, scene.caption) == ((tool,), "A hook is dissecting")


def test_a_real_side_panel_is_masked(real_data, tmp_path):
    scenes = []
    for at, file in enumerate(sorted(real_data.glob("m2cai16/JPEGImages/v03*"))[:80:10]):
        frame = Image.new("RGB", (960, 402), "white")
        frame.paste(Image.open(file))
        frame.save(image := tmp_path / f"{at}.png")
        scenes.append(Scene(f"a/{at}", "a", at, image=image, origin="model"))
    export(scenes, tmp_path / "out")
    assert pixels(read_scenes(tmp_path / "out").scenes)[:, :, 730:].max() < 10


def test_a_sequence_in_training_and_test_is_refused_in_lists_too(tmp_path):
    lines = [{"id": f"a/{name}", "instruments": [], "split": [name]} for name in ("val", "test")]
    write_lines(tmp_path / "scenes.jsonl", lines)
    with pytest.raises(SurgscribeError, match="puts sequence a in both val and test"):
        read_scenes(tmp_path)
