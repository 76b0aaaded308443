import logging
from pathlib import Path

import pytest

from surgscribe.video.footage import open_footage
from surgscribe.video.sources import find_recordings, group_videos
from tests.video.clips import write_video


def touch(root, names):
    paths = [root / name for name in names.split("|")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def found(inputs):
    return {video.name: list(video.paths) for video in find_recordings(inputs)}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("opA", "opA_001.mp4|opA_002.mp4"),
        ("opA", "opA/opA_001.mp4|opA/opA_002.mp4"),
        ("case7", "case7-1.avi|case7-2.avi|case7-3.avi"),
        ("hernia", "hernia_part2.mp4|hernia_part10.mp4"),
        ("Hernia", "Hernia (Part 1 of 2).mov|Hernia (Part 2 of 2).mov"),
        ("smith", "smith/part1.mp4|smith/part2.mp4"),
        ("20240301_101500", "20240301_101500_000.mp4|20240301_101500_001.mp4"),
        ("case2", "case2/video_001.mp4|case2/video_002.mp4"),
        ("hernia3", "hernia3_001.mp4|hernia3_002.mp4"),
        ("4711203", "4711203/M2U00001.MPG|4711203/M2U00002.MPG"),
        ("GH010123", "GH010123.MP4|GH020123.MP4"),
        ("GOPR0123", "GOPR0123.MP4|GP010123.MP4"),
        ("monday", "monday/AVCHD/BDMV/STREAM/00000.MTS|monday/AVCHD/BDMV/STREAM/00001.MTS"),
        ("disc", "disc/VIDEO_TS/VTS_01_1.VOB|disc/VIDEO_TS/VTS_01_2.VOB"),
    ],
)
def test_parts_are_joined_in_order_from_their_folder_or_as_files(tmp_path, caplog, name, files):
    caplog.set_level(logging.INFO, "surgscribe")
    paths = touch(tmp_path / "videos", files)
    assert found([tmp_path]) == found(paths[::-1]) == {name: paths}
    assert f"Joined {', '.join(path.name for path in paths)} as {name}." in caplog.text


@pytest.mark.parametrize(
    "stems",
    [
        "case1 case2", "case_01 case_02", "video01 video02", "VID01 VID02", "01 02", "pt1 pt2",
        "synthetic_1 synthetic_2", "op_001 op_002", "patient_001 patient_002",
        "VID25_324 VID25_471", "video_001 video_002", "cholec80_01 cholec80_02",
        "2024_001 2024_002",
        "site2_001 site2_002", "hernia_001 hernia_002",
        "site1_case_001 site1_case_002", "GH010123 GH010124",
        "counterpart1 counterpart2", "case1_cam1 case1_cam2", "case1_clip_1 case1_clip_2",
        "a/x_part1 b/x_part2", "20240301_video01 20240301_video02",
    ],
)  # fmt: skip
def test_different_operations_stay_apart_under_their_own_names(tmp_path, stems):
    paths = touch(tmp_path / "ward", "|".join(f"{stem}.mp4" for stem in stems.split()))
    videos = find_recordings([tmp_path])
    assert [video.paths for video in videos] == [(path,) for path in paths]
    assert all(video.name in video.path.stem for video in videos)


def test_files_named_by_the_clock_are_joined_where_one_ends_as_the_next_begins(tmp_path):
    stems = ["2024-03-01_10-59-00", "2024-03-01_11-00-40", "2024-03-01_11-30-00"]
    paths = [
        write_video(tmp_path / f"{stem}.mp4", 10, rate=1, times=range(0, 100, 10)) for stem in stems
    ]
    assert found([tmp_path]) == {stems[0]: paths[:2], stems[2]: paths[2:]}


def test_a_part_that_is_given_alone_keeps_its_own_name(tmp_path):
    paths = touch(tmp_path, "opA_001.mp4|opA_002.mp4")
    assert found(paths[1:]) == {"opA_002": paths[1:]}


@pytest.mark.parametrize(
    ("names", "files"),
    [
        ("case1 case2", "case1/video_001.mp4|case2/video_001.mp4"),
        ("smith", "smith/video_001.mp4"),
        ("case3", "case3/video/capture.avi"),
        ("case1 case2", "case1/laparoscope.mp4|case2/laparoscope.mp4"),
        ("case7 case7", "Smith_1961/case7.mp4|Jones_1950/case7.mp4"),
        ("hernia", "case1/hernia.mp4"),
        ("2024-03-01_10-00-01", "case1/2024-03-01_10-00-01.mp4"),
        ("video01", "Smith_1961/video01.mp4"),
        ("video_001", "Downloads/video_001.mp4"),
    ],
)
def test_a_folder_names_only_a_file_without_a_name_of_its_own(tmp_path, monkeypatch, names, files):
    for name, path in zip(names.split(), touch(tmp_path, files), strict=True):
        monkeypatch.chdir(path.parent)
        assert [video.name for video in group_videos([Path(path.name)])] == [name]


def test_files_called_video_take_their_folders_names_only_if_they_clash(tmp_path):
    paths = touch(tmp_path, "a/video.mp4|b/video.mp4")
    assert (list(found(paths)), list(found(paths[:1]))) == (["a", "b"], ["video"])


@pytest.mark.parametrize(
    "files", ["a_part1.mp4|a_part2.mp4|a_part4.mp4", "opA_001.mp4|opA_002.mp4|opA_004.mp4"]
)
def test_a_missing_part_is_reported(tmp_path, caplog, files):
    paths = [write_video(path, 2) for path in touch(tmp_path, files)]
    [video] = find_recordings([tmp_path])
    assert f"{video.name}: A file seems to be missing after number 2" in caplog.text
    footage = open_footage(video)
    assert "missing after number 2" in footage.warnings(footage.sample(1), {0})[0]
    caplog.clear()
    assert len(find_recordings(paths[:2])) == 1
    assert "missing" not in caplog.text
