"""Labels in the forms and places in which tools and people leave them."""

import logging
import shutil

import pytest

from surgscribe.cli import main
from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import read_labels
from surgscribe.datasets.scenes import read_scenes
from surgscribe.review.export import export
from surgscribe.studies.inspection import inspect
from tests.datasets.labels.miniatures import write_video
from tests.datasets.test_detections import write
from tests.datasets.test_exports import touch_images
from tests.datasets.test_partial_labels import NAMES, ROW, voc

TABLE = "video,start,end,phase\nop,0,2,Open\n"


def yolo(root, files):
    stems = [f"{video}/{frame}" for video in ("one", "two") for frame in range(2)]
    touch_images(root, [f"images/{stem}.jpg" for stem in stems])
    return write(root, {f"labels/{stem}.txt": ROW for stem in stems} | files)


def sequences(data, split):
    return {scene.sequence for scene in data.select(split)}


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": f"{NAMES}\ntrain: [/home/me/images/one]\ntest: ../images/two"},
        {"data.yaml": f"{NAMES}\ntest: out.txt", "out.txt": "images/two/0.jpg\nimages/two/1.jpg"},
        {
            "data.yaml": NAMES,
            "autosplit_train.txt": "./images/one/0.jpg\n./images/one/1.jpg",
            "autosplit_test.txt": "./images/two/0.jpg\n./images/two/1.jpg",
        },
    ],
)
def test_a_yolo_sets_test_images_are_not_trained_on(tmp_path, files):
    data = read_scenes(yolo(tmp_path, files) / "data.yaml")
    assert (sequences(data, "train"), sequences(data, "test")) == ({"one"}, {"two"})


def test_the_splits_of_a_voc_development_kit_are_found(tmp_path):
    kit = tmp_path / "VOCdevkit/VOC2007"
    touch_images(kit, ["JPEGImages/a_0.jpg", "JPEGImages/b_0.jpg"])
    labels = {f"Annotations/{name}_0.xml": voc(("hook", (0, 0, 9, 9))) for name in "ab"}
    write(kit, labels | {"ImageSets/Main/test.txt": "b_0"})
    assert sequences(read_scenes(tmp_path), "test") == {"b"}


@pytest.mark.parametrize(
    "header",
    [
        "Start,End,Name",  # LosslessCut
        "Begin Time - ss.msec,End Time - ss.msec,phase",  # ELAN
        "t_start,t_end,Surgical Phase",
    ],
)
def test_other_tools_headings_are_read(tmp_path, header):
    write_video(tmp_path / "op.mp4", [0] * 4, 1)
    write(tmp_path, {"op.csv": f"{header}\n0,1,A\n1,4,B\n"})
    assert read_labels(tmp_path, "phase")["op"].labels.tolist() == [0, 1, 1, 1]


def test_what_people_type_for_nothing_is_no_class(tmp_path):
    rows = "op,0,1,A,hook,Test set\nop,1,2,n/a,none,Test set\nop,2,3,-,-,Test set\n"
    write(tmp_path, {"t.csv": f"video,start,end,phase,tool,split\n{rows}"})
    phases, tools = (read_labels(tmp_path, task) for task in ("phase", "tool"))
    assert (phases.task.classes, tools.task.classes) == (("A",), ("hook",))
    assert (len(phases["op"]), len(tools["op"]), tools.members("test")) == (1, 3, ["op"])


@pytest.mark.parametrize("format", ["cvat", "coco", "scenes"])
def test_a_phase_called_idle_survives_an_export(tmp_path, format):
    export(write(tmp_path / "data", {"t.csv": f"{TABLE}op,2,3,Idle\n"}), tmp_path / "out", format)
    assert [scene.phase for scene in read_scenes(tmp_path / "out")] == ["Open", "Open", "Idle"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"annotations/op.csv": TABLE}, r"op\.csv lists intervals, but .* only at its top"),
        ({"phases.txt": TABLE.replace(",", "\t")}, r"phases\.txt lists intervals"),
        ({"op.csv": "0,20,Open\n"}, r"op\.csv has no column 'start' \(it has 3, with no header"),
        ({"wide.csv": "video,Open,Close\nop,0:00,0:20\n"}, "Give each interval a row"),
        ({"t.csv": "video,start,end,phase\n"}, "'phase' of .* names no class"),
        ({"classes.txt": "hook", "labels/a.txt": ROW}, r"a\.txt .* needs an image of its name"),
        ({"a.json": '{"shapes": []}', "a.jpg": ""}, r"a\.json is not COCO"),
    ],
)
def test_labels_that_are_not_read_are_named_with_the_cause(tmp_path, files, message):
    with pytest.raises(SurgscribeError, match=message):
        inspect(write(tmp_path, files))


def test_a_table_in_another_encoding_and_a_zipped_set_are_explained(tmp_path):
    (tmp_path / "markers.csv").write_text("Marker Name\tIn\tOut\nOpen\t0\t2\n", "utf-16")
    with pytest.raises(SurgscribeError, match="is not UTF-8"):
        read_scenes(tmp_path)
    shutil.make_archive(tmp_path / "got/task", "zip", yolo(tmp_path / "set", {"data.yaml": NAMES}))
    with pytest.raises(SurgscribeError, match=r"task\.zip .* Unzip"):
        read_scenes(tmp_path / "got")


def test_a_set_mixed_with_its_own_export_is_warned_of(tmp_path, caplog):
    export(data := yolo(tmp_path / "set", {"data.yaml": NAMES}), tmp_path / "out")
    with caplog.at_level(logging.WARNING):
        inspect([data, tmp_path / "out"])
    assert "4 frames of" in caplog.text


def test_a_command_says_once_which_files_it_joined(tmp_path, capsys):
    for part in (1, 2):
        write_video(tmp_path / f"op_part{part}.mp4", [0], 1)
    with pytest.raises(SystemExit):
        main(["inspect", str(write(tmp_path, {"t.csv": TABLE}))])
    assert capsys.readouterr().err.count("Joined") == 1
