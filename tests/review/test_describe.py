import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from surgscribe import Library, Timeline, cut_clips, describe, train
from surgscribe.datasets.synthetic_film import draw, write_film
from surgscribe.review.links import linked_files
from tests.films import BARS, BLACK, contents, frames_of, triplet_f1, write_operation
from tests.video.clips import cut, write_video


@pytest.fixture(scope="module")
def described(film, tmp_path_factory):
    library = tmp_path_factory.mktemp("described") / "library"
    assert describe(film.model, film.video, library).names == ["operation"]
    return library / "operation"


def save_frames(folder, script, names):
    folder.mkdir(parents=True)
    for name, picture in zip(names, draw([tools for _, tools in script], seed=7), strict=False):
        picture.save(folder / f"{name}.jpg", quality=92)
    return folder


def test_frames_say_what_was_drawn(film, described):
    frames = frames_of(described)
    assert [frame["time"] for frame in frames] == list(range(40))
    assert triplet_f1(frames, film.script) > 0.75  # A statement that stops short is a miss.
    right = [frames[time]["phase"] == phase for time, (phase, _) in film.script.items()]
    assert sum(right) > 0.65 * len(right)  # Always the commonest phase gets 0.3.
    assert all(frame["evidence"] for frame in frames if frame["triplets"])


def test_boxes_lie_on_the_instruments_and_keep_their_tracks(film, described):
    frames, tracks = frames_of(described), set()
    for time, (_, tools) in film.script.items():
        graspers = [i for i in frames[time]["instruments"] if i["instrument"] == "grasper"]
        found = max(graspers, key=lambda tool: tool["confidence"])
        assert found["box"] == pytest.approx(tools[0].box, abs=0.1)
        tracks.add(found["track"])
    assert len(tracks) == 1


def test_what_is_not_surgery_gets_no_caption_and_no_key_frame(described):
    frames, timeline = frames_of(described), Timeline.load(described)
    for times, status in ((BARS, "unfamiliar"), (BLACK, "blank")):
        for frame in map(frames.__getitem__, times):
            assert frame["status"] == status
            assert not any(frame[k] for k in ("caption", "triplets", "instruments", "phase"))
    left_out = [(s.start, s.end, s.key_frame) for s in timeline.segments if not s.described]
    assert left_out == [(0, 3, None), (20, 24, None)]
    assert (timeline.totals().described, timeline.totals().not_described) == (33, 7)


def test_segments_tile_the_recording_and_show_their_key_frames(described):
    timeline, frames = Timeline.load(described), frames_of(described)
    assert [0, *(s.end for s in timeline.segments)] == [*(s.start for s in timeline.segments), 40]
    for segment in filter(lambda s: s.described, timeline.segments):
        assert segment.start <= segment.key_frame < segment.end
        assert frames[int(segment.key_frame)]["caption"] == segment.caption


def test_search_finds_the_moment(film, described):
    hit = Library(described.parent).search("clipping the artery")[0]
    assert [tool.target for tool in film.script[hit.key_frame][1]] == ["organ", "artery"]


def test_other_patients_pictures_come_only_on_request(film, described, tmp_path):
    describe(film.model, film.video, tmp_path, evidence_from=film.footage)
    asked, plain = ((f / "report.html").stat().st_size for f in (tmp_path / "operation", described))
    assert asked > 1.3 * plain
    describe(film.model, film.video, tmp_path)
    assert (tmp_path / "operation/report.html").stat().st_size == plain


def test_a_batch_goes_on_past_bad_inputs(cli, film, tmp_path):
    videos = tmp_path / "vidéos 2026"
    for folder in ("a", "b"):
        write_operation(videos / folder / "case.mp4", seconds=6)
    (videos / "a/broken.mp4").write_bytes(b"not a video")
    (videos / "mixed").mkdir()
    for name in ("1.png", "1_2.png"):
        Image.new("RGB", (8, 8)).save(videos / "mixed" / name)
    arguments = ("describe", film.model, videos, tmp_path / "absent", "--out", videos / "out")
    for reused in (0, 2):
        outcome = cli(*arguments, "--json")
        result = json.loads(outcome.out)
        assert [outcome.code, *map(len, result.values())] == [2, 2, reused, 3]
        assert all(name in outcome.err for name in ("broken.mp4", "absent", "1_2.png"))


def test_namesakes_are_told_apart_without_their_folders_and_keep_their_names(film, tmp_path):
    archive, out = tmp_path / "archive", tmp_path / "out"
    write_operation(first := archive / "Patient One/hernia.mp4", seconds=6)
    assert describe(film.model, [archive, archive / "../archive", first], out).names == ["hernia"]
    shutil.copytree(first.parent, archive / "Patient Two")
    result = describe(film.model, archive, out)
    assert (len(result.names), result.reused) == (2, ["hernia"])
    assert b"Patient" not in result.report(result.names[1]).read_bytes()
    assert describe(film.model, archive / "Patient Two", out).reused == result.names[1:]


def test_a_name_that_is_not_utf8_is_described(film, tmp_path, caplog):
    caplog.set_level("ERROR", "surgscribe")  # pytest-xdist cannot pass such a name on.
    write_operation(tmp_path / "case.mp4", seconds=6)
    video = (tmp_path / "case.mp4").rename(tmp_path / os.fsdecode(b"caf\xe9 %41.mp4"))
    result = describe(film.model, video, tmp_path / "out")
    (name,) = result.names
    assert linked_files(result.out / name) == [video]


def test_force_never_replaces_extracted_frames_or_a_model(cli, film, tmp_path):
    cli("frames", film.video, "--out", tmp_path / "frames/operation")
    shutil.copytree(film.model, tmp_path / "models/operation")
    before = contents(tmp_path)
    for out in (tmp_path / "frames", tmp_path / "models"):
        (failure,) = describe(film.model, tmp_path / "frames", out, force=True).failures
        assert "other than a description" in failure
    assert contents(tmp_path) == before


def test_a_pause_in_a_videos_timestamps_is_a_gap(film, tmp_path):
    picture = np.asarray(next(draw([film.script[8][1]], seed=7)))
    times = [n / 5 for n in (*range(15), *range(600, 615))]
    video = write_video(tmp_path / "paused.mkv", rate=5, times=times, picture=lambda _: picture)
    timeline = describe(film.model, video, tmp_path / "out").timeline("paused")
    assert [(s.start, s.end) for s in timeline.segments] == [(0, 4), (120, 123)]


def test_another_description_is_replaced_only_with_force(cli, film, tmp_path):
    video, out = tmp_path / "case.mp4", tmp_path / "out"
    write_operation(video, seconds=12)
    describe(film.model, video, out)
    before = contents(out)
    write_operation(video, seconds=3)
    assert "--force" in cli("describe", film.model, video, "--out", out).err
    assert contents(out).keys() == before.keys()
    assert Library(out).search("grasper")
    assert cli("describe", film.model, video, "--out", out, "--force").code == 0
    assert not Library(out).search("grasper")


def test_a_deleted_file_is_made_again_and_a_users_file_is_kept(film, tmp_path):
    write_operation(video := tmp_path / "case.mp4", seconds=6)
    describe(film.model, video, tmp_path / "out")
    (tmp_path / "out/case/report.html").unlink()
    assert describe(film.model, video, tmp_path / "out").report("case").exists()
    (tmp_path / "out/case/notes.txt").write_text("mine")
    (failure,) = describe(film.model, video, tmp_path / "out", fps=2, force=True).failures
    assert "notes.txt" in failure


def test_a_recording_that_moved_is_followed_and_its_files_are_kept(film, tmp_path):
    write_operation(tmp_path / "inbox/case.mp4", seconds=6)
    describe(film.model, tmp_path / "inbox", out := tmp_path / "out")
    (out / "case/segments.csv").write_text("corrected")
    (tmp_path / "inbox").rename(tmp_path / "archive")
    assert describe(film.model, tmp_path / "archive", out, fps=1).reused == ["case"]
    assert (out / "case/segments.csv").read_text() == "corrected"
    assert linked_files(out / "case") == [tmp_path / "archive/case.mp4"]
    assert cut_clips(Library(out).search("grasper", limit=1), tmp_path / "clips")[0].exists()


def test_one_close_pair_of_images_does_not_shorten_the_others(film, tmp_path):
    folder = save_frames(tmp_path / "sparse", [film.script[8]] * 6, [0, 5, 10, 15, 20, 21])
    assert (
        describe(film.model, folder, tmp_path / "out").timeline("sparse").totals().described == 26
    )
    assert cut_clips(Library(tmp_path / "out").search("grasper"), tmp_path / "clips")[0].exists()


def test_in_a_batch_detections_go_by_name(cli, film, tmp_path):
    for name in ("smith", "jones"):
        write_operation(tmp_path / f"in/{name}.mp4", seconds=6)
    (labels := tmp_path / "jones").mkdir()
    for number in range(12):
        (labels / f"{number}.txt").write_text("1 0.5 0.5 0.2 0.2 0.9")
    result = describe(film.model, tmp_path / "in", tmp_path / "out", detections=labels)
    assert result.names == ["jones"]
    assert "no detections for smith" in result.failures[0]
    write_operation(tmp_path / "in/more/jones.mp4", seconds=6)
    options = ["--out", tmp_path / "out", "--detections", labels]
    assert (
        "2 recordings are called jones"
        in cli("describe", film.model, tmp_path / "in", *options).err
    )


def test_sparse_images_leave_gaps_that_tracks_stop_at(film, tmp_path):
    script, times = [film.script[8]] * 7, [0, 1, 2, 3, 100, 101, 102]
    folder = save_frames(tmp_path / "sparse", script, times)
    (folder / "3.jpg").write_bytes(b"damaged")
    timeline = describe(film.model, folder, tmp_path / "out").timeline("sparse")
    assert [(s.start, s.end) for s in timeline.segments] == [(0, 3), (100, 103)]
    assert "3.jpg" in timeline.warnings[0]
    frames = frames_of(tmp_path / "out/sparse")
    early, late = ({i["track"] for i in frames[at]["instruments"]} for at in (0, -1))
    assert early
    assert not early & late
    assert frames[-1]["id"] == "sparse/102"


def test_images_at_a_high_rate_are_sampled(film, tmp_path):
    folder = save_frames(tmp_path / "dense", [film.script[8]] * 12, range(12))
    describe(film.model, folder, tmp_path / "out", image_fps=5)
    assert [frame["time"] for frame in frames_of(tmp_path / "out/dense")] == [0, 1, 2]


def test_frame_numbers_need_their_rate(cli, film, tmp_path):
    folder = save_frames(tmp_path / "cvat", [film.script[8]] * 3, [0, 25, 50])
    outcome = cli("describe", film.model, folder, "--out", tmp_path / "out")
    assert (outcome.code, "--image-fps" in outcome.err) == (2, True)
    result = describe(film.model, folder, tmp_path / "out", image_fps=25)
    assert result.timeline("cvat").duration == 3


def test_inspecting_a_recording_points_to_describe(cli, film):
    assert "surgscribe describe MODEL" in cli("inspect", film.video).err


def test_a_cut_off_video_ends_where_its_frames_do(film, tmp_path):
    video = cut(write_video(tmp_path / "cut.mp4", 250, muxer={"movflags": "faststart"}), 0.7)
    timeline = describe(film.model, video, tmp_path / "out").timeline("cut")
    assert 4 < timeline.segments[-1].end == timeline.duration < 9
    assert "The file is" in timeline.warnings[0]
    assert str(tmp_path) not in str(timeline.warnings)


def test_a_training_video_is_flagged(film, tmp_path):
    shutil.copy(film.footage / "synthetic_1.mp4", tmp_path / "renamed.mp4")
    result = describe(film.model, tmp_path / "renamed.mp4", tmp_path / "out")
    assert not result.timeline("renamed").origin.held_out


@pytest.mark.parametrize(
    ("inputs", "message"), [("layout", "no detector"), ("labelled", "annotated actions")]
)
def test_a_model_that_cannot_see_says_what_is_missing(cli, film, tmp_path, inputs, message):
    train(film.data, tmp_path / "model", inputs=inputs, model="lookup")
    outcome = cli("describe", tmp_path / "model", film.video, "--out", tmp_path / "out")
    assert outcome.code == 2
    assert message in outcome.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("inputs", ["visual", "layout"])
def test_another_detectors_boxes_are_used(film, tmp_path, inputs):
    model = film.model
    if inputs == "layout":
        train(film.data, model := tmp_path / "model", inputs=inputs)
    script = dict(enumerate(film.script.values()))
    folder = save_frames(tmp_path / "case/images/default", script.values(), script)
    (labels := tmp_path / "labels").mkdir()
    (labels / "classes.txt").write_text("Scissors\nClipper\nHook\nGrasper\n")
    for time, (_, tools) in script.items():
        lines = (
            f"{['scissors', 'clipper', 'hook', 'grasper'].index(t.name)} "
            f"{t.box.left + t.box.width / 2} {t.box.top + t.box.height / 2} "
            f"{t.box.width} {t.box.height} 0.9\n"
            for t in tools
        )
        (labels / f"{time}.txt").write_text("".join(lines))
    assert not describe(model, folder, tmp_path / "out", detections=labels).failures
    frames = frames_of(tmp_path / "out/case")
    assert triplet_f1(frames, script) > 0.75
    for frame, (_, tools) in zip(frames, script.values(), strict=True):
        assert [i["instrument"] for i in frame["instruments"]] == [tool.name for tool in tools]
        assert frame["instruments"][0]["box"] == pytest.approx(tools[0].box, abs=1e-3)


def test_the_parts_of_an_operation_give_one_timeline(cli, film, tmp_path):
    shots = [tools for _, tools in film.script.values()]
    (tmp_path / "in").mkdir()
    for part, own in ((1, shots[:6]), (2, shots[-6:])):
        write_film(tmp_path / f"in/opA_00{part}.mp4", own, seed=7)
    outcome = cli("describe", film.model, tmp_path / "in", "--out", tmp_path / "out")
    assert (outcome.out.count("report.html"), "opA_002" in outcome.err) == (1, True)
    frames, timeline = frames_of(tmp_path / "out/opA"), Timeline.load(tmp_path / "out/opA")
    assert (timeline.parts, timeline.totals().described) == ((0, 6), 12)
    assert len({frame["id"] for frame in frames}) == 12
    assert triplet_f1(frames, dict(enumerate((None, s) for s in shots[:6] + shots[-6:]))) > 0.7


def test_case_folders_name_their_recordings_as_they_arrive(film, tmp_path):
    for case in (1, 2):
        write_operation(tmp_path / f"usb/case{case}/video_001.mp4", seconds=4 + case, rate=1)
        result = describe(film.model, tmp_path / "usb", tmp_path / "out")
    assert (result.names, result.reused, result.failures) == (["case1", "case2"], ["case1"], [])


def test_a_huge_image_gets_the_limit(cli, film, tmp_path):
    (tmp_path / "case").mkdir()
    Image.new("1", (9000, 9000)).save(tmp_path / "case/0.png")
    outcome = cli("describe", film.model, tmp_path / "case", "--out", tmp_path / "out")
    assert (outcome.code, "megapixels" in outcome.err) == (2, True), outcome.err
    assert "Copy it again" not in outcome.err


def test_all_files_say_the_same(described):
    timeline, texts = Timeline.load(described), contents(described)
    for name in ("captions.vtt", "segments.csv", "totals.csv"):
        assert b"unspecified" not in texts[name]
    for segment in timeline.segments:
        assert all(segment.caption.encode() in texts[n] for n in ("captions.vtt", "segments.csv"))
        assert {c.instrument for c in segment.triplets} <= {t.name for t in segment.instruments}
