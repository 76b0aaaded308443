import json
import pickle
import shutil

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.labels import catalogue, find_footage, read_labels, summarise_labels
from tests.datasets.labels import miniatures
from tests.datasets.labels.miniatures import instance, write, write_images, write_rows


def by_frame(labels, video=0):
    chosen = labels.videos[video]
    return dict(zip(chosen.frames.tolist(), chosen.labels.tolist(), strict=True))


def test_labels_at_different_rates_join_by_frame_number(tmp_path):
    phases = [(n, "Preparation" if n < 50 else "CalotTriangleDissection") for n in range(76)]
    write_rows(tmp_path / "phase_annotations/video01-phase.txt", [("Frame", "Phase"), *phases])
    tools = [("Frame", *catalogue.CHOLEC80_TOOL.classes), *[(n, *[0] * 7) for n in (0, 25, 50)]]
    write_rows(tmp_path / "tool_annotations/video01-tool.txt", tools)
    phase, tool = (read_labels(tmp_path, task).sampled() for task in ("phase", "tools"))
    assert phase.times(phase.videos[0]).tolist() == [0, 1, 2, 3]
    assert phase.videos[0].labels.tolist() == [0, 0, 1, 1]
    # Second 3 has no tool label, which is not the same as having no tools.
    assert by_frame(tool) == {frame: [False] * 7 for frame in (0, 25, 50)}


def test_minus_one_is_no_triplet_and_94_is_a_null_one(tmp_path):
    frames = {0: [instance(-1, -1, -1, -1, 0)], 1: [instance(94, 0, 9, 14, 0)]}
    miniatures.cholect50_file(tmp_path / "labels/VID01.json", frames)
    labels = read_labels(tmp_path, "triplet")
    assert [np.flatnonzero(row).tolist() for row in labels.videos[0].labels] == [[], [94]]
    assert np.flatnonzero(labels.task.null_triplets()).tolist() == list(range(94, 100))


def test_rows_in_any_order_and_columns_by_name(tmp_path):
    names = catalogue.CHOLEC80_TOOL.classes
    rows = [("frame", *map(str.upper, names[::-1])), (25, 1, *[0] * 6), (0, *[0] * 6, 1)]
    write_rows(tmp_path / "Tool_Annotations/VIDEO01-tool.TXT", rows, "; ")
    assert read_labels(tmp_path, "tool").videos[0].labels.argmax(axis=1).tolist() == [0, 6]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, 1), (1, 2)], "repeats frame 1"),
        ([(1, 0)], "frame 1 of 01: '0' is not a phase. Classes are numbered 1 to 7"),
        ([(1, "Suturng")], "Did you mean 'Suturing'"),
        ([(1,), (2,)], "never by row"),
        ([(10**30, 1)], "past any video"),
    ],
)
def test_bad_rows(tmp_path, rows, message):
    write_rows(tmp_path / "labels/label_01.txt", rows)
    with pytest.raises(SurgscribeError, match=message):
        read_labels(tmp_path, "phase")


@pytest.mark.parametrize(
    ("name", "split", "fold", "expected"),
    [
        ("cholec80", "2-41", None, ["video02", "video41"]),
        ("cholec80", "video01, 42", None, ["video01", "video42"]),
        ("sar-rarp50", "11", None, ["video_11_1", "video_11_2"]),
        ("multibypass140", "stras-test", 0, ["SBP02"]),
        ("cholect50", "test", 1, ["VID02", "VID06"]),
        ("cholect50", "train", 1, ["VID01", "VID10"]),
        ("grasp", "test", 2, ["CASE002"]),
        ("grasp", "train", 2, ["CASE001"]),
    ],
)
def test_splits(tmp_path_factory, name, split, fold, expected):
    root = miniatures.shared(name, tmp_path_factory)
    labels = read_labels(root, miniatures.BUILDERS[name][1][0], fold=fold)
    assert labels.select(split).names == expected


def test_unknown_task_split_and_fold_name_the_choices(tmp_path_factory, caplog):
    root = miniatures.shared("cholec80", tmp_path_factory)
    with pytest.raises(SurgscribeError, match="Choose from: phase, tool"):
        read_labels(root, "step")
    with pytest.raises(SurgscribeError, match="no fold 1"):
        read_labels(root, "phase", fold=1)
    with pytest.raises(SurgscribeError, match="Did you mean 'test'"):
        read_labels(root, "phase").select("tset")
    read_labels(root, "phase").select("test")
    assert "Only 2 of the 40 videos of the test split" in caplog.text


def test_a_split_file_cannot_run_code(tmp_path):
    class Toucher:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    split_file(tmp_path, pickle.dumps({"BBP01": Toucher()}))
    with pytest.raises(SurgscribeError, match="not a pickle of plain data"):
        read_labels(tmp_path, "phase")
    assert not (tmp_path / "ran").exists()


def split_file(root, content):
    path = write(root / "labels/bern/labels_by70_splits/labels/test/1fps_0.pickle", "")
    path.write_bytes(content)
    return root


ROWS = [{"Frame_id": f"BBP01_{n}", "Phase_gt": n % 2, "id": 10**10 + n} for n in range(1, 400)]


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_split_file_may_be_saved_again_by_any_python_3(tmp_path, protocol):
    labels = read_labels(split_file(tmp_path, pickle.dumps({"BBP01": ROWS}, protocol)), "phase")
    assert by_frame(labels) == {n: n % 2 for n in range(1, 400)}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"\x80\x04}r\0\0\0\1.", id="a far place in the memo"),
        pytest.param(b"}p20000000\n.", id="the same as text"),
        pytest.param(b"\x80\x04})" + b"\x85" * 2000 + b"]s.", id="nested tuples as a key"),
    ],
)
def test_a_small_split_file_cannot_demand_much_memory(tmp_path, content):
    with pytest.raises(SurgscribeError, match="not a pickle of plain data"):
        read_labels(split_file(tmp_path, content), "phase")


def test_a_split_file_cannot_multiply_its_rows(tmp_path):
    split_file(tmp_path, pickle.dumps({f"BBP{n}": ROWS for n in range(400)}))
    with pytest.raises(SurgscribeError, match="share their rows"):
        read_labels(tmp_path, "phase")


def test_surglavi_phase_names_are_put_back_in_order(tmp_path_factory):
    labels = read_labels(miniatures.shared("surglavi", tmp_path_factory), "phase")
    assert labels.task == catalogue.CHOLEC80_PHASE


def test_surglavi_triplet_vectors_actions_and_images_without_records(tmp_path):
    triplets = miniatures.listed(catalogue.CHOLECT50_TASKS["triplet"].classes)
    vectors = lambda s: {"triplet": {"triplet": miniatures.one_hot(s, 100)}}  # noqa: E731
    text = miniatures.coco(
        ["VID06"], "{video}/{number:06}.png", 0, vectors, triplet_categories=triplets
    )
    document = json.loads(text)
    del document["annotations"][0]
    write(tmp_path / "cholect50/annotations/test.json", json.dumps(document))
    labels = read_labels(tmp_path / "cholect50", "triplet")
    assert labels.videos[0].labels.argmax(axis=1).tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert "1 images have no annotation" in labels.problems[0]

    text = miniatures.coco(
        ["video_11_1", "video_11_2"],
        "{video}/rgb/{number:09}.png",
        0,
        lambda s: {"phases": 0},
        phases_categories=miniatures.listed(["Other"]),
    )
    write(tmp_path / "sarrarp50/annotations/test.json", text)
    assert read_labels(tmp_path / "sarrarp50", "action").names == ["video_11_1", "video_11_2"]


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end,phase\nop,0,1.5,Open\nop,3,5,Close\n",
        "My labels\n\nFile;Start (s);End (s);Label\nop.MP4;0;1,5;Open\n\nOP;0:03;0:00:05;Close\n",
        "phase\tvideo\tfrom\tto\nClose\tclips/op.mp4\t3\t4\nOpen\tclips/op.mp4\t0\t2\n"
        "close\tclips/op.mp4\t3.5\t5\n",
    ],
)
def test_intervals_as_people_type_them(tmp_path, text):
    labels = read_labels(write(tmp_path / "labels.csv", text), "phase")
    assert (labels.names, labels.task.classes) == (["op"], ("Close", "Open"))
    assert by_frame(labels) == {0: 1, 1: 1, 3: 0, 4: 0}


def test_intervals_find_footage_in_subfolders_but_not_outside(tmp_path):
    text = "video,start,end,phase\nclips\\in.mp4,0,1,a\n../out.mp4,0,1,a\n"
    labels = read_labels(write(tmp_path / "data/labels.csv", text), "phase")
    inside, _ = write(tmp_path / "data/clips/in.mp4", ""), write(tmp_path / "out.mp4", "")
    assert [recording.path for recording in find_footage(labels).values()] == [inside]


def test_grasp_at_30_frames_a_second_goes_by_file_name(tmp_path):
    classes = miniatures.listed(["Idle"])
    text = miniatures.coco(
        ["CASE041"],
        "{video}/{number:08}0.jpg",
        3,
        lambda s: {"phases": 0},
        phases_categories=classes,
    )
    write(tmp_path / "annotations/grasp_long-term_test.json", text)
    write_images(tmp_path / "GraSP_30fps/frames/CASE041", "{:09}.jpg", seconds=range(4), step=30)
    labels = read_labels(tmp_path, "phase").sampled()
    assert labels.times(labels.videos[0]).tolist() == [1, 2, 3]
    assert find_footage(labels)["CASE041"].times == (0, 1, 2, 3)


def test_most_of_grasp_at_30_frames_a_second_is_numbered_at_45(tmp_path):
    images = [{"id": n, "file_name": f"CASE001/{45 * n:09}.jpg"} for n in range(4)]
    labelled = [{"image_id": n, "phases": 0} for n in range(4)]
    classes = miniatures.listed(["Idle"])
    document = {"images": images, "annotations": labelled, "phases_categories": classes}
    write(tmp_path / "annotations/grasp_long-term_train.json", json.dumps(document))
    write_images(tmp_path / "GraSP_30fps/frames/CASE001", "{:09}.jpg", seconds=range(4), step=45)
    labels = read_labels(tmp_path, "phase").sampled()
    assert labels.times(labels[0]).tolist() == [0, 1, 2, 3]
    assert find_footage(labels)["CASE001"].times == (0, 1, 2, 3)
    assert labels.long_names == {"Idle": "scene 0"}


def test_accents_match_however_they_are_encoded(tmp_path):
    text = "video,start,end,phase\nop\xe9,0,1,acc\xe8s\nope\u0301,1,2,acce\u0300s\n"
    labels = read_labels(write(tmp_path / "labels.csv", text), "phase")
    write(tmp_path / "ope\u0301.mp4", "")
    assert (list(find_footage(labels)), labels.task.classes) == (["op\xe9"], ("acc\xe8s",))


def test_tool_intervals_overlap_and_an_empty_cell_means_none(tmp_path):
    text = "video,start,end,tools\nop,0,2,hook\nop,1,2,grasper+clip\nop,3,4,\n"
    labels = read_labels(write(tmp_path / "labels.csv", text), "tool")
    assert labels.task.classes == ("clip", "grasper", "hook")
    assert by_frame(labels) == {0: [0, 0, 1], 1: [1, 1, 1], 3: [0, 0, 0]}
    assert len(read_labels(tmp_path, "tool", fps=2).videos[0]) == 6


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("op;4;9;b", "line 3: this interval overlaps"),
        ("op;9;6;b", "line 3: the interval does not end"),
        ("op;6;1,200;b", "'1,200' is not a clear time"),
        ("op;6,5;1.200;b", "'1.200' is not a clear time"),
        ("op;6;9000000;b", "past 48 hours"),
        (";6;9;b", "name is empty"),
        ("other/op;6;9;b", "same video"),
    ],
)
def test_bad_intervals(tmp_path, row, message):
    path = write(tmp_path / "labels.csv", f"video;start;end;phase\nop;0;5;a\n{row}\n")
    with pytest.raises(SurgscribeError, match=message):
        read_labels(path, "phase")


@pytest.mark.parametrize(("first", "step"), [(1, 1), (0, 1), (0, 25)])
def test_extracted_frames_under_each_usual_numbering(tmp_path, first, step):
    miniatures.cholec80(tmp_path / "labels", [1], videos=False)
    write_images(tmp_path / "elsewhere/video01", "{:06}.png", first, step=step)
    labels = read_labels(tmp_path / "labels", "phase", footage=tmp_path / "elsewhere")
    assert find_footage(labels)["video01"].times == tuple(range(miniatures.SECONDS))


def test_frames_extracted_at_another_rate_are_refused(tmp_path):
    miniatures.cholec80(tmp_path, [1], videos=False)
    for number in range(1000):
        write(tmp_path / f"frames/video01/{number}.png", "")
    with pytest.raises(SurgscribeError, match="would last 999 s"):
        find_footage(read_labels(tmp_path, "phase"))


def test_summary_says_what_is_found_missing_and_wrong(tmp_path):
    root = miniatures.cholec80(tmp_path, [1, 2, 41], videos=False)
    write_images(root / "frames/video01", "{}.png", first=1)
    write_images(root / "frames/video02", "{}.png", first=1, seconds=range(5))
    write(root / "tool_annotations/video02-tool.txt", "Frame\tGrasper\n0\t1\n")
    summary = summarise_labels(root)
    (phase,) = summary.tasks
    assert (phase.videos, phase.videos_with_footage, phase.frames) == (3, 2, 24)
    assert (phase.videos_by_split, phase.frames_by_class["Preparation"]) == (
        {"train": 2, "test": 1},
        6,
    )
    for note in [
        "Missing: a video file or images for video41",
        "Missing: images for 3 labelled frames of video02",
        "Missing: labels for video42",
        "Missing: any example of the phase 'GallbladderPackaging'",
        "Looks wrong: video01 and video02 have the very same labels",
        "video02-tool.txt has 1 columns",
    ]:
        assert note in str(summary)
    assert json.dumps(summary.to_dict())
    shutil.rmtree(root / "phase_annotations")
    with pytest.raises(SurgscribeError, match="1 columns"):
        summarise_labels(root)
