"""What CVAT's exporter really writes, and exports of files as recorders and cameras save them."""

import re
import zipfile
from collections import Counter
from itertools import chain

import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box
from surgscribe.datasets.scenes import read_scenes
from surgscribe.video.scene_pictures import read_pictures
from tests.datasets.exports import (
    coco,
    write_cvat_images,
    write_cvat_project,
    write_cvat_video,
    write_json,
)
from tests.datasets.test_exports import DISSECTS, HOOK, LEFT, frames_of, touch_images
from tests.video.clips import number_in, write_video

THROUGHOUT = [("hook", {0: (LEFT, DISSECTS)})]


def sizes_of(data):
    return Counter(scene.sequence for scene in data.scenes)


def without(file, pattern):
    file.write_text(re.sub(pattern, "", file.read_text(), flags=re.DOTALL))
    return file


def test_shapes_that_cvat_leaves_open_in_a_projects_later_tasks_do_not_pile_up(tmp_path):
    shapes = [("hook", {frame: (LEFT, DISSECTS), frame + 1: None}) for frame in (0, 25, 50)]
    tasks = [(f"case{number}.mp4", "default", 100, shapes) for number in (1, 2)]
    file = write_cvat_project(tmp_path / "a.xml", tasks)
    data = read_scenes(without(file, r'<box frame="1\d\d" keyframe="1" outside="1".*?</box>'))
    assert [len(scene.instruments) for scene in data.scenes] == [1] * 6


def test_shapes_that_cvat_leaves_open_near_a_tasks_end_do_not_pile_up(tmp_path):
    shapes = [("hook", {frame: (LEFT, DISSECTS)}) for frame in (25, 50)]
    file = write_cvat_video(tmp_path / "a.xml", shapes, range(0, 51, 25), keyframes_only=True)
    assert [len(scene.instruments) for scene in read_scenes(file).scenes] == [1, 1]


def test_deleted_frames_are_no_empty_scenes(tmp_path):
    file = write_cvat_video(tmp_path / "a.xml", THROUGHOUT, 300)
    data = read_scenes(without(file, r'<box frame="1\d\d".*?</box>'))
    assert frames_of(data) == [0, 25, 50, 75, 200, 225, 250, 275]


CLASHING = [["0.png", "1.png"], ["0_1.png", "1_1.png", "2.png"], ["0_2.png", "1_2.png", "2_1.png"]]


@pytest.mark.parametrize("saved", [True, False])
def test_tasks_whose_images_have_the_same_names_stay_apart(tmp_path, saved):
    meta = "".join(f"<task><id>{n}</id><name>case{n}</name></task>" for n in range(3))
    images = "".join(
        f'<image id="0" name="{name}" task_id="{task}" width="96" height="64">'
        '<box label="hook" xtl="0" ytl="0" xbr="9" ybr="9"/></image>'
        for task, names in enumerate(CLASHING)
        for name in names
    )
    (tmp_path / "a.xml").write_text(
        f"<annotations><meta><project><tasks>{meta}</tasks></project></meta>{images}</annotations>"
    )
    files = [
        f"images/default/{name}" if saved else f"case{task}/{name[0]}.png"
        for task, names in enumerate(CLASHING)
        for name in names
    ]
    touch_images(tmp_path, files)
    data = read_scenes(tmp_path)
    assert sizes_of(data) == {"case0": 2, "case1": 3, "case2": 3}
    assert [scene.image for scene in data.scenes] == [tmp_path / file for file in files]


def test_a_projects_coco_begins_a_task_where_a_name_comes_again(tmp_path):
    def read(names):
        document = coco(dict.fromkeys(names, (HOOK,)), occluded=False)
        return read_scenes(write_json(tmp_path / "instances_default.json", document))

    assert sizes_of(read(chain(*CLASHING))) == {"task_1": 2, "task_2": 3, "task_3": 3}
    assert sizes_of(read(["op.png", "op_1.png", "op_2.png"]))["op"] == 2


def test_the_parts_of_an_operation_are_one_sequence_in_one_split(tmp_path):
    for part, subset in ((1, "train"), (2, "test")):
        video = write_video(tmp_path / f"opA_00{part}.mp4", 50)
        tracks = THROUGHOUT + [("phase", {25: (LEFT, {"name": "Late"}), 26: None})] * (part == 1)
        file = write_cvat_video(tmp_path / "a.xml", tracks, 50, video=video.name, subset=subset)
        with zipfile.ZipFile(video.with_suffix(".zip"), "w") as archive:
            archive.write(file, "annotations.xml")
        file.unlink()
    data = read_scenes(tmp_path)
    expected = [(f"opA/{25 * n:06d}", n, "Late" if n else None) for n in range(4)]
    assert [(scene.id, scene.time, scene.phase) for scene in data.scenes] == expected
    assert [(s.video.stem[-1], s.video_start) for s in data.scenes[1:3]] == [("1", 0), ("2", 2)]
    shown = read_pictures(data.scenes, lambda _, image: number_in(image))
    assert [number for _, number in shown] == [0, 25] * 2
    assert list(data.splits) == ["train"]
    for video in tmp_path.glob("*.mp4"):
        video.unlink()
    assert [(s.id, s.time, s.phase) for s in read_scenes(tmp_path).scenes] == expected


def test_cases_with_the_same_file_names_are_named_after_their_folders(tmp_path):
    names = ["video_1.png", "video_2.png"]
    for case in ("case1", "case2"):
        write_cvat_images(tmp_path / "stills" / case / "a.xml", dict.fromkeys(names, (HOOK,)))
        touch_images(tmp_path / "stills" / case / "images", names)
        (tmp_path / "films" / case).mkdir(parents=True)
        write_video(tmp_path / "films" / case / "video_001.mp4", 50)
    tasks = [("video_001.mp4", "default", 50, THROUGHOUT)] * 2
    file = write_cvat_project(tmp_path / "films/a.xml", tasks)
    file.write_text(file.read_text().replace("My task", "case1", 1).replace("My task", "case2"))
    for data in (tmp_path / "stills", tmp_path / "films"):
        assert sizes_of(read_scenes(data)) == {"case1": 2, "case2": 2}


def test_splits_that_each_number_their_images_from_the_start_stay_apart(tmp_path):
    for split in ("train", "test"):
        touch_images(tmp_path / split, ["1.png", "2.png"])
        write_json(tmp_path / split / "coco.json", coco({"1.png": [HOOK], "2.png": []}))
    assert read_scenes(tmp_path).splits["test"] == ("test/000001", "test/000002")


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_follow_a_rotation_that_the_tool_ignored(tmp_path, orientation):
    image, exif = Image.new("RGB", (96, 64)), Image.Exif()
    image.paste("white", (8, 8, 32, 24))
    exif[0x0112] = orientation
    image.save(tmp_path / "1.png", exif=exif)

    def read(corners, size):
        document = coco({"1.png": [("hook", corners, {})]}, size)
        return read_scenes(write_json(tmp_path / "a.json", document)).scenes

    scenes = read((8, 8, 32, 24), (96, 64))
    ((_, upright),) = read_pictures(scenes, lambda _, picture: picture.getbbox())
    assert scenes[0].instruments[0].box == pytest.approx(
        read(upright, (64, 96))[0].instruments[0].box
    )


def test_a_resized_copy_fits_and_one_of_another_shape_is_refused(tmp_path):
    write_video(tmp_path / "case1.mp4", 25)
    write_cvat_video(tmp_path / "a.xml", THROUGHOUT, 25, size=(192, 128))
    assert read_scenes(tmp_path).scenes[0].instruments[0].box == Box(0, 0, 0.25, 0.25)
    write_cvat_video(tmp_path / "a.xml", THROUGHOUT, 25, size=(64, 96))
    with pytest.raises(SurgscribeError, match=r"a\.xml .* 64 x 96 pixels, .*case1.mp4 has 96 x 64"):
        read_scenes(tmp_path)
