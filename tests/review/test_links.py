import shutil
from pathlib import Path

import pytest

from surgscribe.core.writing import staged_folder
from surgscribe.review.links import link, linked_files
from surgscribe.video.sources import ImageSequence, VideoFile, search_recordings
from tests.review.libraries import BLANK, write_recording


@pytest.fixture
def video(tmp_path):
    (path := tmp_path / "work" / "Surname_1961" / "case7.MP4").parent.mkdir(parents=True)
    path.write_text("video")
    return path


@pytest.fixture
def folder(tmp_path):
    (path := tmp_path / "work" / "library" / "case7").mkdir(parents=True)
    return path


def test_the_link_is_private_and_outside_the_folder(folder, video):
    assert linked_files(folder) == []
    assert link(folder, VideoFile(video)) == ["../.recordings/case7/1.mp4"]
    assert (folder / "../.recordings/case7/1.mp4").samefile(video)
    assert linked_files(folder) == [video]
    assert not list(folder.iterdir())
    assert (folder.parent / ".recordings").stat().st_mode & 0o777 == 0o700
    assert search_recordings([folder.parent])[0] == []


def test_a_library_may_move_with_its_videos_or_alone(tmp_path, folder, video):
    [address] = link(folder, VideoFile(video))
    shutil.copytree(folder.parent, tmp_path / "alone", symlinks=True)
    assert linked_files(tmp_path / "alone" / "case7") == [video]
    moved = (tmp_path / "work").rename(tmp_path / "moved")
    assert linked_files(moved / "library" / "case7") == [moved / "Surname_1961" / "case7.MP4"]
    assert (moved / "library" / "case7" / address).read_text() == "video"


def test_a_new_link_replaces_the_old(folder, video):
    link(folder, VideoFile(video))
    assert link(folder, ImageSequence("case7", (video.with_name("1.png"),), (0.0,))) == []
    assert linked_files(folder) == [video.parent]
    assert not list(folder.parent.glob(".recordings/*/*.mp4"))


def test_a_disk_without_links_still_knows_the_source(folder, video, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    assert link(folder, VideoFile(video)) == []
    assert linked_files(folder) == [video]


def test_links_go_with_their_folder_but_not_while_it_is_written(folder, video):
    link(folder, VideoFile(video))
    folder.rmdir()
    with staged_folder(coming := folder.with_name("coming")):
        link(coming, VideoFile(video))
        link(folder.with_name("other"), VideoFile(video))
    assert {path.name for path in folder.parent.glob(".recordings/*")} == {"coming", "other"}
    assert video.exists()


def test_an_old_folder_names_its_source_itself(tmp_path):
    folder = write_recording(tmp_path / "library", "a", [BLANK], source="../../a%25.mp4")
    assert linked_files(folder) == [tmp_path / "a%.mp4"]
