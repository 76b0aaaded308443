from dataclasses import replace

import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Instrument
from surgscribe.core.workers import run_jobs
from surgscribe.datasets.detections import read_detections
from surgscribe.video.sources import ImageSequence, VideoFile
from tests.datasets.exports import coco, write_json
from tests.video.clips import HEIGHT, WIDTH, write_video

CLASSES = ["grasper", "hook"]
LINE = "1 0.25 0.25 0.5 0.5 0.75"
HOOK = Instrument("hook", Box(0, 0, 0.5, 0.5), confidence=0.75)
SHAPE = ("hook", (0, 0, 48, 32), {})


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return VideoFile(write_video(tmp_path_factory.mktemp("video") / "op é_1.mp4", 100))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("images") / "VID01").mkdir()
    for number in range(3):
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / f"{number:06d}.png")
    return ImageSequence.from_folder(folder)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder


def result(image, category=2, **more):
    return {
        "image_id": image,
        "category_id": category,
        "bbox": [0, 0, 48, 32],
        "score": 0.75,
    } | more


def test_ultralytics_counts_a_videos_frames_from_one_and_skips_the_empty(tmp_path, video):
    files = {f"predict/labels/op é_1_{n}.txt": LINE for n in (*range(1, 26), *range(51, 76))}
    files |= {f"predict/labels/op é_1_2_{n}.txt": "0 0.5 0.5 1 1" for n in range(1, 101)}
    found = read_detections(write(tmp_path, files), video, [0, 0.96, 1, 1.96, 2, 3], CLASSES)
    assert found == [[HOOK], [HOOK], [], [], [HOOK], []]


def test_each_part_of_an_operation_has_its_own_frame_numbers(tmp_path):
    first, second = (write_video(tmp_path / f"opA_00{part}.mp4", 50) for part in (1, 2))
    write(tmp_path, {f"labels/opA_00{name}.txt": LINE for name in ("1_1", "1_50", "2_26", "2_27")})
    write(tmp_path, {"labels/opA_001_2.txt": "", "labels/opA_002_50.txt": ""})
    found = read_detections(tmp_path, VideoFile(first, "opA", (second,)), range(4), CLASSES)
    assert found == [[HOOK], [], [], [HOOK]]


def test_a_case_never_gets_the_detections_of_another_with_its_file_name(tmp_path, video):
    write(tmp_path, {"case1/op é_1_100.txt": LINE})
    with pytest.raises(SurgscribeError, match="no detections for case2"):
        read_detections(tmp_path, VideoFile(video.path, "case2"), [3.96], CLASSES)
    write(tmp_path, {"case2/op é_1_100.txt": ""})
    assert read_detections(tmp_path, VideoFile(video.path, "case1"), [3.96], CLASSES) == [[HOOK]]


def test_a_frame_that_was_skipped_takes_the_nearest_that_was_not(tmp_path, video):
    write(tmp_path, {f"op é_1_{n:04d}.txt": LINE for n in (0, 10, 20, 70)})
    assert read_detections(tmp_path, video, [0.08, 1.6, 2.72], CLASSES) == [[HOOK], [], [HOOK]]


@pytest.mark.parametrize(
    ("stems", "cause"),
    [
        ([f"op é_1_{n}" for n in range(1, 5)], "up to 4 of its 100 frames.*vid_stride"),
        (["op é_1_500"], "up to frame 500, but .* has 100"),
        (["op é_2_1"], "no detections for op é 1: it holds .*op é_2_1"),
        (["a/op é_1_99", "b/op é_1_99"], "Each of .*a, .*b could hold"),
        (["op é_1_99", "op é_1_099"], "for one picture"),
    ],
)
def test_files_that_are_not_clearly_the_videos_frames_are_refused(tmp_path, video, stems, cause):
    write(tmp_path, {f"{stem}.txt": LINE for stem in stems})
    with pytest.raises(SurgscribeError, match=cause):
        read_detections(tmp_path, video, [0], CLASSES)


def test_images_get_their_own_recordings_files_by_stem(tmp_path, images):
    write(tmp_path, {"VID02/labels/000000.txt": LINE})
    with pytest.raises(SurgscribeError, match="no detections for vid01"):
        read_detections(tmp_path, images, images.times, CLASSES)
    write(tmp_path, {"VID01/labels/000001.txt": LINE, "VID01/labels/._000002.txt": "\0"})
    for path in (tmp_path, tmp_path / "VID01/labels"):
        assert read_detections(path, images, images.times, CLASSES) == [[], [HOOK], []]


@pytest.mark.parametrize("folder", ["jones", "runs/jones/labels", "17"])
def test_a_folder_that_may_be_another_recordings_is_read_only_when_given(tmp_path, images, folder):
    write(tmp_path, {f"{folder}/000000.txt": LINE})
    with pytest.raises(SurgscribeError, match="no detections for vid01"):
        read_detections(tmp_path, images, [0], CLASSES)
    assert read_detections(tmp_path / folder, images, [0], CLASSES) == [[HOOK]]


def test_a_last_1_is_a_track_only_where_every_line_has_one(tmp_path, images):
    outline = "1 0 0 0.5 0.1 0.5 0.5 0.1 0.4 0.75"
    write(tmp_path, {"000000.txt": f"{outline} 1", "000001.txt": f"{outline} 2"})
    assert read_detections(tmp_path, images, [0, 1], CLASSES) == [[HOOK], [HOOK]]
    write(tmp_path, {"000001.txt": f"{outline} 0.5"})
    at_the_edge = Instrument("hook", Box(0, 0, 0.75, 1))
    assert read_detections(tmp_path, images, [0], CLASSES) == [[at_the_edge]]


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("\ufeff\r\n1\t0.25\t0.25\t0.5\t0.5\t0.75 \r\n\r\n", 0.75),
        ("1 0,25 0,25 0,5 0,5 0,75", 0.75),
        ("1;0,25;0,25;0,5;0,5", 1),
        ("1,0.25,0.25,0.5,0.5,0.75", 0.75),
        ("1.0, 0.25, 0.25, 0.5, 0.5", 1),
        ("1 0.25 0.25 0.5 0.5 17", 1),  # A tracker's number.
        ("1 0.25 0.25 0.5 0.5 0.75 1", 0.75),
        ("1 0 0 0.5 0.1 0.5 0.5 0.1 0.4 0.75", 0.75),  # An outline.
    ],
)
def test_a_line_may_be_written_in_any_of_the_usual_ways(tmp_path, images, text, score):
    found = read_detections(write(tmp_path, {"000000.txt": text}), images, [0], CLASSES)
    assert found == [[replace(HOOK, confidence=score)]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2 is not among grasper, hook"),
        ("1 24 16 48 32", "in fractions"),
        ("1 0.5 nan 0.1 0.1", "far outside"),
        ("1 0.5 0.5", "3 values"),
        ("1 0.5 0.5 0.1 0.1 75.5", "confidence 75.5"),
    ],
)
def test_a_bad_line_is_refused_by_name(tmp_path, images, text, cause):
    with pytest.raises(SurgscribeError, match=rf"000000\.txt, line 2,.*{cause}"):
        read_detections(write(tmp_path, {"000000.txt": f"{LINE}\n{text}"}), images, [0], CLASSES)


@pytest.mark.parametrize(
    "names",
    [
        {"labels/classes.txt": "\ufeffsaw\r\nL Hook\r\n\r\n"},
        {"obj.names": "saw\nL Hook"},
        {"data.yaml": "nc: 2\nnames: ['no', L Hook]"},
        {"Data.YAML": "names:\n  1: L Hook\n  0: saw\ndownload: !!python/name:os.getcwd"},
    ],
)
def test_names_beside_the_files_come_before_the_callers(tmp_path, images, names):
    write(tmp_path, {"labels/000000.txt": LINE} | names)
    for path in (tmp_path, tmp_path / "labels"):
        assert read_detections(path, images, [0], CLASSES) == [[replace(HOOK, name="L Hook")]]


@pytest.mark.parametrize(
    ("rest", "score", "beside"),
    [
        ("0.62 0.63 0.98 0.78 0.77 0.95", 1, {}),
        ("0.62 0.63 0.98 0 0 0.1 0.75 0.7 0.9 0.5 3", 0.5, {}),
        ("0.62 0.63 0.78 0.77 0.5", 0.5, {}),
        ("0.1 0.1 2 0 0 0", 1, {}),
        ("0.1 0.1 0.9 0.9", 1, {"data.yaml": "names: [a]\nkpt_shape: [2, 2]"}),
    ],
)
def test_a_pose_models_key_points_are_no_outline(tmp_path, images, rest, score, beside):
    write(tmp_path, {"000000.txt": f"0 0.7 0.7 0.2 0.2 {rest}"} | beside)
    ((tool,),) = read_detections(tmp_path, images, [0], CLASSES)
    assert (*tool.box, tool.confidence) == pytest.approx((0.6, 0.6, 0.8, 0.8, score))


@pytest.mark.parametrize(
    "outline", ["0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6", "0.4 0.4 0.6 0.4 0.6 0.5 0.5 0.6 0.4 0.5"]
)
def test_an_outline_in_the_middle_is_no_pose(tmp_path, images, outline):
    found = read_detections(write(tmp_path, {"000000.txt": f"1 {outline}"}), images, [0], CLASSES)
    assert found == [[Instrument("hook", Box(0.4, 0.4, 0.6, 0.6))]]


def test_a_bare_list_takes_its_images_and_classes_from_the_truth_beside_it(tmp_path, images):
    names = [f"{video}/{n:06d}.png" for video in ("VID02", "VID01") for n in range(3)]
    write_json(tmp_path / "truth.json", coco(dict.fromkeys(names, (SHAPE,))))
    file = write_json(tmp_path / "results.json", [result(1, 1), result(5, 1)])
    for path in (tmp_path, file):
        assert read_detections(path, images, images.times, []) == [[], [HOOK], []]


def test_a_prefix_that_all_recordings_share_does_not_name_one(tmp_path):
    images = ImageSequence("VID01", (tmp_path / "VID01/cam_1.png",), (1.0,))
    with pytest.raises(SurgscribeError, match="no detections for vid01"):
        read_detections(write(tmp_path, {"VID02/cam_1.txt": LINE}), images, [1], CLASSES)


def test_the_truth_is_never_taken_for_results_that_are_empty(tmp_path, images):
    write_json(tmp_path / "instances.json", coco({"000000.png": [SHAPE]}))
    assert read_detections(tmp_path, images, [0], []) == [[replace(HOOK, confidence=1)]]
    with pytest.raises(SurgscribeError, match="holds no detections"):
        read_detections(write(tmp_path, {"results.json": "[]"}), images, [0], [])


def test_a_whole_document_is_scaled_by_its_own_sizes(tmp_path, video, caplog):
    document = coco({"a.jpg": [SHAPE], "b.jpg": []}, size=(192, 128))
    document["videos"] = [{"id": 1, "file_name": "op é_1.mp4"}]
    for image, frame in zip(document["images"], (24, 50), strict=True):
        image |= {"video_id": 1, "frame_id": frame}
    found = read_detections(write_json(tmp_path / "a.json", document), video, [1, 2, 3], [])
    assert found == [[Instrument("hook", Box(0, 0, 0.25, 0.25))], [], []]
    assert "no picture for 1 of the 3 moments" in caplog.text


def test_a_bare_list_alone_goes_by_the_pictures_numbers_and_sizes(tmp_path, images, video):
    write_json(tmp_path / "VID01_results.json", [result(1)])
    write_json(tmp_path / "VID02_results.json", [result(2)])
    write_json(tmp_path / "op é_1.json", [result(75)])
    assert read_detections(tmp_path, images, images.times, CLASSES) == [[], [HOOK], []]
    assert read_detections(tmp_path, video, [2, 3], CLASSES) == [[], [HOOK]]


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([result(1, 1)], "may count from 0 or from 1"),
        ([result(1, 7)], "class numbers 7, which do not fit"),
        ([result(3)], "image ids 3, which are not numbers of VID01's images"),
        ([result("9" * 5000)], "no detections for vid01"),
        ([result("other_000001")], "no detections for vid01"),
        ([result(0, bbox=[0.1, 0.1, 0.5, 0.5])], "in fractions, not pixels"),
        ([result(0, bbox=[400, 0, 48, 32])], "far outside"),
        ([{"bbox": [0, 0, 1, 1], "category_id": 2}], "lacks 'image_id'"),
        ([], "holds no detections"),
    ],
)
def test_unclear_results_are_refused(tmp_path, images, records, cause):
    with pytest.raises(SurgscribeError, match=rf"a\.json.*{cause}"):
        read_detections(write_json(tmp_path / "a.json", records), images, [0], CLASSES)


def test_a_batch_reads_the_output_once_and_gives_each_recording_its_own(video, tmp_path):
    names = ["case1", "case10", "case2"]
    files = [tmp_path / f"{name}.json" for name in names]
    for second, file in enumerate(files):
        write_json(file, [result(25 * second, category_name="hook")])

    def read(name):
        found = read_detections(tmp_path, VideoFile(video.path, name), [0, 1, 2], CLASSES)
        files.pop().unlink()
        return found

    found = [found for _, found in run_jobs(read, names, None)]
    assert found == [[[HOOK], [], []], [[], [HOOK], []], [[], [], [HOOK]]]
