"""Data that labels only some parts of a scene: boxes alone, phases alone, captions for a few."""

import json
import shutil

import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Instrument, Labelled
from surgscribe.core.vocabulary import load_vocabulary
from surgscribe.datasets.scenes import holds_scenes, read_scenes
from tests.datasets.exports import coco, write_cvat_images, write_cvat_video, write_json
from tests.datasets.test_detections import write
from tests.datasets.test_exports import DISSECTS, LEFT, RIGHT, touch_images

BOXES_ONLY, PHASE_ONLY = Labelled(actions=False), Labelled(instruments=False, actions=False)
HOOK = Instrument("hook", Box(0, 0, 0.5, 0.5))
ROW = "1 0.25 0.25 0.5 0.5\n"
NAMES = "names: [grasper, Hook]"


def read_lines(folder, *scenes):
    lines = (json.dumps({"id": f"op/{at}"} | scene) for at, scene in enumerate(scenes))
    return read_scenes(write(folder, {"scenes.jsonl": "\n".join(lines)}))


def voc(*shapes, size=(96, 64)):
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = "".join(f"<object><name>{n}</name>{box.format(*at)}</object>" for n, at in shapes)
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>stale.jpg</filename>{sides}{objects}</annotation>"


def test_a_typed_caption_leaves_the_others_to_be_worded(tmp_path):
    tools = {"instruments": [{"name": "hook", "action": "dissect"}]}
    data = read_lines(tmp_path, tools | {"caption": "Mine"}, tools, {"phase": "Late"})
    assert [(scene.caption, scene.labelled) for scene in data.scenes] == [
        ("Mine", Labelled()),
        ("A hook is dissecting", Labelled(caption=False)),
        (None, PHASE_ONLY),
    ]


def test_boxes_alone_say_nothing_of_actions_and_phases_alone_name_no_instrument(tmp_path):
    data = read_lines(tmp_path, {"instruments": [{"name": "saw"}]}, {"instruments": []})
    assert {(scene.caption, scene.labelled) for scene in data.scenes} == {(None, BOXES_ONLY)}
    assert not read_lines(tmp_path, {"phase": "Late"}).vocabulary.instruments


def test_each_export_of_a_folder_has_its_own_kind_of_labels(tmp_path):
    phases = {0: (LEFT, {"name": "Early"}), 50: (LEFT, {"name": "Late"}), 100: None}
    for name, track in {
        "a": ("hook", {0: (LEFT, DISSECTS), 50: (LEFT, {"Action": "idle"})}),
        "b": ("hook", {0: (LEFT, {})}),
        "c": ("phase", phases),
    }.items():
        write_cvat_video(tmp_path / f"{name}.xml", [track], 200, video=f"{name}.mp4")
    data = read_scenes(tmp_path)
    assert {(scene.sequence, scene.labelled) for scene in data.scenes} == {
        ("a", Labelled(caption=False)),
        ("b", BOXES_ONLY),
        ("c", PHASE_ONLY),
    }
    assert [scene.phase for scene in data.select("c")] == ["Early", "Early", "Late", "Late"]


def test_one_videos_phases_and_boxes_may_come_in_two_exports(tmp_path):
    images = {f"frame_{frame:06d}": [] for frame in range(100)}
    write_cvat_images(
        tmp_path / "a.xml", images | {"frame_000025": [("Late", None, {})]}, video="case1.mp4"
    )
    assert [scene.time for scene in read_scenes(tmp_path).scenes] == [1, 2, 3]
    write_cvat_video(tmp_path / "b.xml", [("hook", {60: (LEFT, {}), 70: None})], 100)
    assert [(s.time, s.phase, s.labelled) for s in read_scenes(tmp_path).scenes] == [
        (1, "Late", PHASE_ONLY),
        (2.4, "Late", BOXES_ONLY),
        (3, "Late", PHASE_ONLY),
    ]


def test_pascal_voc_keeps_sparse_frames_apart_and_anatomy_from_instruments(tmp_path):
    stems = ["v01_002075", "v01_002250", "v01_003000", "v02_000025"]
    touch_images(tmp_path / "JPEGImages", [f"{stem}.jpg" for stem in (*stems, "v02_000050")])
    files = {f"Annotations/{s}.xml": voc(("Hook", LEFT), ("SpecimenBag", RIGHT)) for s in stems}
    files["Annotations/v01_003000.xml"] = voc(("HOOK", LEFT), size=(0, 0))
    data = read_scenes(write(tmp_path, files | {"ImageSets/Main/val.txt": stems[3]}))
    assert [scene.time for scene in data.select("v01")] == [83, 90, 120]
    assert {(s.instruments, s.labelled[:2]) for s in data.scenes} == {((HOOK,), BOXES_ONLY[:2])}
    assert [len(scene.anatomy) for scene in data.scenes] == [1, 1, 0, 1]
    assert [scene.image.stem for scene in data.scenes] == stems
    assert data.splits["val"] == ("v02/000025",)
    assert data.vocabulary == load_vocabulary("cholect50")
    assert "SpecimenBag count as anatomy" in data.problems[0]
    assert "1 images have no label file" in data.problems[1]
    with pytest.raises(SurgscribeError, match=r"v01_002075\.xml is not usable XML"):
        read_scenes(write(tmp_path, {"Annotations/v01_002075.xml": ""}))


def test_real_m2cai16(real_data):
    data = read_scenes(real_data / "m2cai16")
    assert (len(data.scenes), data.sequences) == (1058, ("v01", "v03", "v06"))
    assert all(scene.time == int(scene.image.stem[4:]) / 25 for scene in data.scenes)
    assert data.vocabulary.name == "cholect50"


@pytest.mark.parametrize(
    ("images", "labels", "names"),
    [
        ("images/{split}/{stem}.png", "labels/{split}/{stem}.txt", {"tools.yaml": NAMES}),
        (
            "{split}/images/{stem}_png.rf.0a1b.jpg",
            "{split}/labels/{stem}_png.rf.0a1b.txt",
            {"data.yaml": NAMES, "README.roboflow.txt": "Exported"},
        ),
        ("obj_{split}_data/{stem}.PNG", "obj_{split}_data/{stem}.txt", {"obj.names": "a\nhook"}),
    ],
)
def test_yolo_has_empty_frames_with_and_without_a_file(tmp_path, images, labels, names):
    rows = {"a_1": ROW, "a_2": "", "a_3": None, "b_1": ROW}
    for stem, text in rows.items():
        parts = {"split": "valid" if stem == "b_1" else "train", "stem": stem}
        touch_images(tmp_path, [images.format(**parts)])
        write(tmp_path, {} if text is None else {labels.format(**parts): text})
    with pytest.raises(SurgscribeError, match="nothing names their classes"):
        read_scenes(tmp_path)
    data = read_scenes(write(tmp_path, names))
    assert [scene.instruments for scene in data.scenes] == [(HOOK,), (), (), (HOOK,)]
    assert [scene.image.name[:3] for scene in data.scenes] == list(rows)
    assert data.splits == {"train": ("a/000001", "a/000002", "a/000003"), "val": ("b/000001",)}


def test_where_most_images_have_no_yolo_file_they_are_not_taken_for_empty(tmp_path):
    touch_images(tmp_path / "images", [f"a_{number}.png" for number in range(5)])
    data = read_scenes(write(tmp_path, {"labels/a_0.txt": ROW, "classes.txt": "saw\nhook"}))
    assert (len(data.scenes), data.problems) == (
        1,
        ("4 images have no label file and are left out",),
    )
    assert not holds_scenes(write(tmp_path, {"labels/a_0.txt": f"{ROW.strip()} 0.9"}))


def test_a_detectors_output_beside_an_export_is_no_label(tmp_path):
    write_json(tmp_path / "instances.json", coco({"a_1.png": [("hook", LEFT, {})]}))
    touch_images(tmp_path / "predict2", ["b_1.png"])
    assert read_scenes(write(tmp_path, {"predict2/labels/b_1.txt": ROW})).sequences == ("a",)


def test_each_case_may_have_its_own_folder_of_frames(tmp_path):
    for case in ("op1", "op2"):
        touch_images(tmp_path / case / "frames", ["1.png"])
        write(tmp_path, {f"{case}/labels/1.txt": ROW, "data.yaml": NAMES})
    assert [(s.sequence, s.image.parts[-3]) for s in read_scenes(tmp_path).scenes] == [
        ("op1", "op1"),
        ("op2", "op2"),
    ]


def test_a_set_in_two_formats_is_read_once(tmp_path):
    touch_images(tmp_path / "images", ["a_1.png"])
    write(tmp_path, {"labels/a_1.txt": ROW, "data.yaml": NAMES})
    write_json(tmp_path / "instances.json", coco({"a_1.png": [("hook", LEFT, DISSECTS)]}))
    both = read_scenes(tmp_path).scenes
    shutil.rmtree(tmp_path / "labels")
    assert both == read_scenes(tmp_path).scenes
