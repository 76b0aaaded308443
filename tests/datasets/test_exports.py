import shutil
import zipfile

import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box, Instrument
from surgscribe.datasets.image_names import place_images
from surgscribe.datasets.scenes import holds_scenes, read_scenes
from surgscribe.video.decoding import Video
from tests.datasets.exports import (
    coco,
    write_cvat_images,
    write_cvat_project,
    write_cvat_scenes,
    write_cvat_video,
    write_json,
)
from tests.video.clips import HEIGHT, WIDTH, number_in, write_video

LEFT, RIGHT = (0, 0, 48, 32), (48, 32, 96, 64)
DISSECTS = {"Action": "Dissect", "TARGET": "gallbladder"}
IDLE = {"action": "__undefined__", "target": "liver"}
HOOK = ("hook", LEFT, DISSECTS)
TRACKS = [
    ("Hook", {0: (LEFT, DISSECTS), 50: (RIGHT, IDLE), 60: None, 90: (LEFT, DISSECTS), 140: None}),
    ("grasper", {25: (RIGHT, {"verb": "retract", "target": "liver"}), 30: None}),
]
AT_WORK = Instrument("hook", Box(0, 0, 0.5, 0.5), True, "dissect", "gallbladder")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "case1.mp4", 200)


@pytest.fixture
def folder(tmp_path, recorded):
    (folder := tmp_path / "données 1").mkdir()
    shutil.copy(recorded, folder)
    return folder


def frames_of(data):
    return [int(scene.id.rpartition("/")[2]) for scene in data.scenes]


def shown(scene):
    return number_in(next(Video(scene.video).frames_at([scene.time])).image)


def touch_images(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (WIDTH, HEIGHT)).save(folder / name)


@pytest.mark.parametrize("keyframes_only", [False, True])
def test_tracks_give_a_scene_a_second_until_the_labelling_ends(folder, keyframes_only):
    write_cvat_video(folder / "annotations.xml", TRACKS, 200, keyframes_only=keyframes_only)
    data = read_scenes(folder)
    assert [(s.id, s.time) for s in data.scenes] == [(f"case1/{25 * n:06d}", n) for n in range(6)]
    assert data.scenes[0].instruments == (AT_WORK,)
    assert data.scenes[1].instruments[0].box == Box(0.25, 0.25, 0.75, 0.75)
    assert data.scenes[2].instruments == (Instrument("hook", Box(0.5, 0.5, 1, 1)),)
    assert data.scenes[3].instruments == ()
    assert [scene.caption for scene in data.scenes[1:4]] == [
        "A grasper is retracting the liver and a hook is dissecting the gallbladder",
        *["No instrument is active"] * 2,
    ]
    assert data.captions_generated
    assert list(data.splits) == ["train"]
    assert data.problems == ("case1: 60 frames without a box count as never labelled",)


def test_times_are_the_videos_own_where_its_rate_varies(tmp_path):
    write_video(tmp_path / "case1.mp4", times=[n / 25 if n < 50 else n / 5 - 8 for n in range(70)])
    write_cvat_video(tmp_path / "labels.xml", [("hook", {0: (LEFT, DISSECTS)})], 70)
    data = read_scenes(tmp_path)
    assert frames_of(data) == [0, 25, 50, 55, 60, 65] == list(map(shown, data.scenes))


def test_a_start_frame_and_a_step_count_the_videos_frames(folder):
    write_cvat_video(folder / "a.xml", [("hook", {40: (LEFT, DISSECTS)})], range(10, 131, 30))
    data = read_scenes(folder / "a.xml")
    assert frames_of(data) == [40, 70, 100, 130] == list(map(shown, data.scenes))


def test_a_project_numbers_each_subsets_tasks_one_after_another(folder):
    for name in ("case2.mp4", "case3.mp4"):
        shutil.copy(folder / "case1.mp4", folder / name)
    track = [("hook", {30: (LEFT, DISSECTS), 60: None})]
    write_cvat_project(
        folder / "annotations.xml",
        [
            ("case3.mp4", "Test", 200, track),
            ("case1.mp4", "Train", range(10, 200, 5), track),
            ("case2.mp4", "Train", 200, track),
        ],
    )
    assert read_scenes(folder).splits == {
        "test": ("case3/000030", "case3/000050"),
        "train": ("case1/000030", "case1/000050", "case2/000030", "case2/000050"),
    }


def test_jobs_of_one_video_are_one_sequence_and_a_changed_copy_is_refused(folder):
    for job, frames in enumerate((range(105), range(100, 200))):
        track = [("hook", {frames.start: (LEFT, DISSECTS)})]
        write_cvat_video(folder / f"job_{job}/annotations.xml", track, frames, kind="job")
    assert frames_of(read_scenes(folder)) == list(range(0, 200, 25))
    copy = shutil.copy(folder / "job_1/annotations.xml", folder / "annotations (1).xml")
    assert frames_of(read_scenes(folder)) == list(range(0, 200, 25))
    copy.write_text(copy.read_text().replace("Dissect", "coagulate"))
    with pytest.raises(SurgscribeError, match=r"both label case1/000100, and they differ"):
        read_scenes(folder)


def test_each_export_gets_its_own_video_by_name_or_by_folder(tmp_path, recorded):
    for name in ("a/video.mp4", "b/video.mp4", "videos/Third case.MP4"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(recorded, tmp_path / name)
    for name in ("a", "b"):
        write_cvat_video(tmp_path / name / "annotations.xml", TRACKS, 200, video="video.mp4")
    write_cvat_video(tmp_path / "third_case.xml", TRACKS, 200, kind="job")
    assert {s.sequence: s.video.parent.name for s in read_scenes(tmp_path).scenes} == {
        "Third case": "videos",
        "a": "a",
        "b": "b",
    }


def test_a_renamed_video_is_known_by_its_length_and_another_is_refused(folder):
    write_cvat_video(folder / "a.xml", TRACKS, 200, video="recording.mov")
    assert read_scenes(folder).sequences == ("case1",)
    write_cvat_video(folder / "a.xml", TRACKS, 150, video="recording.mov")
    with pytest.raises(SurgscribeError, match=r"labels 'recording.mov', and .* has case1.mp4"):
        read_scenes(folder)
    write_cvat_video(folder / "a.xml", TRACKS, 300)
    with pytest.raises(SurgscribeError, match=r"up to frame 299, but .* has 200 frames"):
        read_scenes(folder)


def test_without_its_video_an_export_is_timed_at_25_frames_and_says_so(tmp_path):
    data = read_scenes(write_cvat_video(tmp_path / "a.xml", TRACKS, 200))
    assert [scene.time for scene in data.scenes if not scene.has_picture] == list(range(6))
    assert "25 frames count as a second" in data.problems[0]


def test_the_zip_is_read_as_downloaded_but_not_its_images(folder, tmp_path):
    file = write_cvat_video(folder / "annotations.xml", TRACKS, 200)
    clean = read_scenes(folder).scenes
    with zipfile.ZipFile(folder / "task_1.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(file, "annotations.xml")
        archive.writestr("__MACOSX/._annotations.xml", "<annotations><meta>")
        archive.writestr("images/frame_000000.PNG", "")
    assert read_scenes(folder).scenes == clean
    file.unlink()
    assert read_scenes(folder).scenes == read_scenes(folder / "task_1.zip").scenes == clean
    (folder / "case1.mp4").unlink()
    with pytest.raises(SurgscribeError, match=r"inside .*task_1.zip. Unzip it"):
        read_scenes(folder)


def test_boxes_on_some_frames_leave_the_others_unlabelled_and_tags_give_phases(folder):
    images = {f"frame_{frame:06d}": [] for frame in range(200)}
    images["frame_000010"] = [HOOK]
    images["frame_000040"] = [("preparation", None, {})]
    images["frame_000060"] = [HOOK]
    images["frame_000130"] = [("Empty", None, {}), ("dissection", None, {})]
    write_cvat_images(folder / "a.xml", images, video="case1.mp4")
    assert [(s.time, len(s.instruments), s.phase) for s in read_scenes(folder).scenes] == [
        (0.4, 1, None),
        (2.4, 1, "preparation"),
        (5.2, 0, "dissection"),
    ]


def test_a_track_named_phase_is_no_instrument_and_nor_is_a_target(folder):
    phases = ("Phase", {0: (LEFT, {"name": "first"}), 70: (LEFT, {"name": "second"})})
    write_cvat_video(folder / "a.xml", [*TRACKS, phases, ("Liver", {0: (LEFT, {})})], 200)
    data = read_scenes(folder)
    assert [scene.phase for scene in data.scenes] == ["first"] * 3 + ["second"] * 5
    assert [scene.labelled.instruments for scene in data.scenes] == [True] * 6 + [False] * 2
    assert data.scenes[0].instruments == (AT_WORK,)
    assert "shapes of Liver count as anatomy" in data.problems[0]


def test_scenes_written_as_an_export_read_back(folder, tmp_path):
    scenes = read_scenes(write_cvat_video(folder / "a.xml", TRACKS, 200)).scenes
    write_cvat_scenes(folder / "a.xml", scenes, video="case1.mp4", rate=25, size=(WIDTH, HEIGHT))
    assert read_scenes(folder).scenes == scenes


@pytest.mark.parametrize(
    ("shape", "pixels"),
    [
        ('<polygon points="24,8;48,16;30,32"', (24, 8, 48, 32)),
        ('<box xtl="32" ytl="24" xbr="64" ybr="40" rotation="90"', (40, 16, 56, 48)),
        ('<ellipse cx="48" cy="32" rx="16" ry="8" rotation="270"', (40, 16, 56, 48)),
        ('<mask rle="1, 2" left="24" top="8" width="24" height="24"', (24, 8, 48, 32)),
        ('<box xtl="-10" ytl="8" xbr="200" ybr="32"', (0, 8, 96, 32)),
    ],
)
def test_any_shape_becomes_its_bounding_box(tmp_path, shape, pixels):
    (tmp_path / "a.xml").write_text(
        f'<annotations><image id="0" name="1.png" width="96" height="64">{shape} label="hook"/>'
        "</image></annotations>"
    )
    (tool,) = read_scenes(tmp_path).scenes[0].instruments
    assert tool.box == pytest.approx(
        [at / side for at, side in zip(pixels, (96, 64) * 2, strict=True)]
    )


def test_images_without_a_rate_are_a_second_apart_at_their_usual_step(tmp_path):
    names = [f"{case}/{n:05d}.jpg" for case in ("op 2", "op 10") for n in (0, 30, 60, 300)]
    touch_images(tmp_path / "images", names)
    write_cvat_images(tmp_path / "annotations.xml", dict.fromkeys(names, (HOOK,)))
    data = read_scenes(tmp_path)
    assert data.sequences == ("op 2", "op 10")
    assert [scene.time for scene in data.scenes] == [0, 1, 2, 10] * 2
    assert [scene.image for scene in data.scenes] == [tmp_path / "images" / n for n in names]
    shutil.rmtree(tmp_path / "images/op 2")
    assert [scene.has_picture for scene in read_scenes(tmp_path).scenes] == [False] * 4 + [True] * 4


@pytest.mark.parametrize(
    ("names", "places"),
    [
        (["frame_000007.PNG", "frame_000008.PNG"], [("", 7), ("", 8)]),
        (["v1_0005_1080p.jpg", "v2_0006_1080p.jpg"], [("v1", 5), ("v2", 6)]),
        (["op_1_mp4-12_jpg.rf.0a1b2c.jpg"], [("op_1", 12)]),
        (["images\\cb0618f6-op_frame_3.png"], [("op", 3)]),
        (["..\\..\\media\\upload\\4\\cb0618f6-op_3.png"], [("op", 3)]),
        (["20240101-5.png", "20240102-6.png"], [("20240101", 5), ("20240102", 6)]),
        (["images/train/op1/op1_4.png", "x/b.png", "x/a.png"], [("op1", 4), ("x", 1), ("x", 0)]),
    ],
)
def test_an_images_name_gives_its_video_and_frame(names, places):
    assert place_images(names) == places


def test_cvats_coco_is_its_xml(folder):
    expected = read_scenes(
        write_cvat_video(folder / "a.xml", [("hook", {10: (LEFT, DISSECTS), 60: None})], 200)
    )
    (folder / "a.xml").unlink()
    images = {f"frame_{n:06d}.PNG": [HOOK] * (10 <= n < 60) for n in range(200)}
    file = write_json(folder / "annotations/instances_default.json", coco(images, occluded=False))
    assert read_scenes(folder).scenes == read_scenes(file).scenes == expected.scenes


def test_numbers_that_may_not_be_the_videos_frames_need_their_images(folder):
    names = [f"frame_{n:06d}.png" for n in range(1, 9)]
    write_json(folder / "labels.json", coco(dict.fromkeys(names, (HOOK,))))
    with pytest.raises(SurgscribeError, match="may not be its frame numbers"):
        read_scenes(folder)
    touch_images(folder / "images", names)
    scenes = read_scenes(folder).scenes
    assert [(s.time, s.image.name, s.video) for s in scenes] == [
        (time, name, None) for time, name in enumerate(names, start=1)
    ]


def test_roboflows_splits_never_divide_a_video_and_a_class_may_be_a_triplet(tmp_path, caplog):
    shape = ("hook,dissect,gallbladder", LEFT, {})
    for split, stems in {"train": ["a_mp4-0", "a_mp4-2"], "valid": ["a_mp4-1", "b_mp4-0"]}.items():
        images = {f"{stem}_jpg.rf.9f{split}.jpg": [shape] * (stem != "a_mp4-2") for stem in stems}
        touch_images(tmp_path / split, images)
        write_json(tmp_path / split / "_annotations.coco.json", coco(images))
    data = read_scenes(tmp_path)
    assert data.splits == {"train": ("a/000000", "a/000001", "a/000002"), "val": ("b/000000",)}
    assert [scene.instruments for scene in data.scenes[1:3]] == [(AT_WORK,), ()]
    assert [scene.image.parent.name for scene in data.scenes] == ["train", "valid"] * 2
    assert "a has frames in train and val" in caplog.text


def test_video_and_frame_ids_come_before_names(folder):
    document = coco({"x.jpg": [HOOK], "y.jpg": [HOOK]})
    document["videos"] = [{"id": 7, "name": "case1.mp4"}]
    for image, frame in zip(document["images"], (150, 50), strict=True):
        image |= {"video_id": 7, "frame_id": frame, "phase": "Dissection"}
    scenes = read_scenes(write_json(folder / "labels.json", document)).scenes
    assert [(s.id, shown(s), s.phase) for s in scenes] == [
        ("case1/000050", 50, "Dissection"),
        ("case1/000150", 150, "Dissection"),
    ]


def test_a_listed_rate_times_images_and_an_absurd_one_is_refused(tmp_path):
    document = coco({f"{n}.jpg": [HOOK] for n in (0, 2, 5)}) | {"videos": [{"id": 1, "fps": 5}]}
    document["images"] = [image | {"video_id": 1} for image in document["images"]]
    assert [s.time for s in read_scenes(write_json(tmp_path / "a.json", document)).scenes] == [0, 1]
    document["videos"][0]["fps"] = 1e-320
    with pytest.raises(SurgscribeError, match=r"a\.json.*has the fps 1e-320"):
        read_scenes(write_json(tmp_path / "a.json", document))


def test_a_name_never_leads_out_of_the_folder(tmp_path):
    touch_images(tmp_path, ["private/1.png", "private/2.png"])
    names = ["../private/1.png", str(tmp_path / "private/2.png")]
    write_json(tmp_path / "data/labels.json", coco(dict.fromkeys(names, (HOOK,))))
    assert [scene.image for scene in read_scenes(tmp_path / "data").scenes] == [None, None]


def test_a_vocabulary_beside_the_export_words_it_and_checks_its_names(folder):
    (folder / "Vocabulary.toml").write_text(
        '[instruments]\nhook = ["the L-hook"]\n[actions]\ndissect = ["freeing"]\n'
        '[targets]\ngallbladder = ["the organ"]\n'
    )
    write_cvat_video(folder / "a.xml", [("hook", {0: (LEFT, DISSECTS)})], 200)
    assert read_scenes(folder).scenes[0].caption == "The L-hook is freeing the organ"
    write_cvat_video(folder / "a.xml", TRACKS, 200)
    with pytest.raises(SurgscribeError, match=r"a\.xml, at case1/000025, .* instrument 'grasper'"):
        read_scenes(folder)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("</annotations>", "", "no element found"),
        ("<annotations>", '<!DOCTYPE a [<!ENTITY e "x">]><annotations>', "DTDForbidden"),
        ('xtl="0.00"', 'xtl="nan"', "a shape at nan"),
        ('xtl="0.00"', "", "lacks 'xtl'"),
        ('frame="7"', 'frame="700"', "frame 700, which its task does not have"),
        ("<stop_frame>199", "<stop_frame>99999999999", "the limit is 10,000,000"),
        ("<width>96</width>", "", 'export it as "CVAT for images 1.1"'),
        ("<meta>", "<a>" * 40 + "</a>" * 40 + "<meta>", "nested more than 32"),
        ('label="Hook"', 'label=" "', "classes has no name"),
        ("box", "cuboid", "no box or polygon"),
    ],
)
def test_a_bad_export_is_refused_by_name(tmp_path, old, new, cause):
    file = write_cvat_video(tmp_path / "a.xml", TRACKS, 200)
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(SurgscribeError, match=rf"a\.xml.*{cause}"):
        read_scenes(tmp_path)


def test_a_benchmarks_labels_and_a_detectors_output_are_not_scenes(tmp_path):
    document = coco({"1.png": [("hook", LEFT, {})]})
    assert holds_scenes(write_json(tmp_path / "a.json", document))
    assert not holds_scenes(write_json(tmp_path / "a.json", document | {"steps_categories": []}))
    document["annotations"][0]["score"] = 0.9
    assert not holds_scenes(write_json(tmp_path / "a.json", document))


def test_a_broken_zip_is_refused_among_exports_and_passed_over_elsewhere(tmp_path):
    (tmp_path / "task_2.zip").write_text("cut off")
    assert not holds_scenes(tmp_path)
    write_cvat_video(tmp_path / "a.xml", TRACKS, 200)
    with pytest.raises(SurgscribeError, match=r"Cannot unpack .*task_2\.zip"):
        read_scenes(tmp_path)


def test_real_psi_ava_in_grasps_format_is_not_scenes(real_labels):
    assert not holds_scenes(real_labels("psi_ava"))


def test_inspect_counts_an_exports_frames_and_phases(folder, cli):
    write_cvat_video(folder / "a.xml", [*TRACKS, ("phase", {30: (LEFT, {"is": "Late"})})], 200)
    summary = cli("inspect", folder, "--json").json["scenes"]
    assert (summary["found"]["video_frames"], summary["phases"]) == (6, {"Late": 4})
    assert summary["missing"] == ["2 of 6 scenes have no phase (case1/000000, case1/000025)"]


def test_saved_frames_stand_in_for_the_video_but_others_of_those_names_do_not(folder):
    write_cvat_video(folder / "a.xml", [("hook", {0: (LEFT, DISSECTS)})], range(0, 200, 50))
    touch_images(folder, [f"images/frame_{n:06d}.PNG" for n in (0, 50, 100)])
    assert {(s.image, s.video.name) for s in read_scenes(folder).scenes} == {(None, "case1.mp4")}
    (folder / "case1.mp4").unlink()
    assert not any(scene.has_picture for scene in read_scenes(folder).scenes)
    touch_images(folder, ["images/frame_000150.PNG"])
    assert [s.image.stem[-3:] for s in read_scenes(folder).scenes] == ["000", "050", "100", "150"]


@pytest.mark.parametrize("name", ["b/annotations.xml", "b/annotations/instances_default.json"])
def test_an_empty_export_among_others_is_refused(tmp_path, name):
    write_cvat_video(tmp_path / "a.xml", TRACKS, 200)
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).touch()
    with pytest.raises(SurgscribeError, match=name):
        read_scenes(tmp_path)


def test_inspect_takes_the_zip_itself(folder, cli):
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(write_cvat_video(folder / "a.xml", TRACKS, 200), "annotations.xml")
    assert cli("inspect", folder / "a.zip", "--json").json["scenes"]["found"]["scenes"] == 6


@pytest.mark.parametrize("name", ["annotations.xml", "export.zip"])
def test_an_export_serves_as_references_by_its_file(folder, tmp_path, cli, name):
    write_cvat_video(labels := folder / "annotations.xml", TRACKS, 200)
    said = {scene.id: scene.caption for scene in read_scenes(folder).scenes}
    write_json(predictions := tmp_path / "said.json", said)
    if name.endswith(".zip"):
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.write(labels, labels.name)
        labels.unlink()
    scores = cli("score", predictions, folder / name, "--metrics", "exact_set", "--json").json
    assert (scores["frames"], scores["exact_set"]) == (6, 1)


def test_a_phase_goes_on_into_the_next_job(folder):
    for first, tagged, phase in ((0, 0, "Dissection"), (100, 150, "Clipping")):
        tag = ("phase", {tagged: (LEFT, {"name": phase}), tagged + 1: None})
        tracks, frames = [("hook", {first: HOOK[1:]}), tag], range(first, first + 100)
        write_cvat_video(folder / f"job{first}.xml", tracks, frames, kind="job")
    assert [s.phase for s in read_scenes(folder).scenes] == ["Dissection"] * 6 + ["Clipping"] * 2


def test_anatomy_is_left_out_where_classes_are_named_as_triplets(tmp_path):
    shapes = [("hook,dissect,gallbladder", LEFT, {}), ("gallbladder", RIGHT, {})]
    write_json(tmp_path / "instances.json", coco({"a_1.jpg": shapes}))
    assert read_scenes(tmp_path).scenes[0].instruments == (AT_WORK,)


def test_an_export_of_a_copy_at_another_rate_is_refused(folder):
    tracks = [("hook", {0: (LEFT, {"action": "cut"})})]
    write_cvat_video(folder / "case1.xml", tracks, 80)
    with pytest.raises(SurgscribeError, match="would at 10 a second, but it has 200"):
        read_scenes(folder)
    write_cvat_video(folder / "case1.xml", tracks, 60)
    ends_early, no_target = read_scenes(folder).problems
    assert "ends after 60 of its 200 frames" in ends_early
    assert "`target`" in no_target
