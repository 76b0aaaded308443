import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.sources import ImageSequence, VideoFile, find_recordings


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("names", "fps", "times"),
    [
        (["000016.jpg", "000023.jpg"], None, (16, 23)),
        (["video01_25.PNG", "video01_100.png"], 25, (1, 4)),
        (["v_1_cam2.png", "v_5_cam2.png"], None, (1, 5)),  # The number that varies counts.
        (["7.jpg", "8.jpg", "8 (1).jpg", "8 - Copy (2).jpg", "7 copy.jpg"], None, (7, 8)),
        (["op (1).png", "op (2).png", "op.png"], None, (1, 2)),  # As Windows renames a selection.
        (["a.png", "b.png"], 2, (0, 0.5)),
        (["9.jpg", "10.jpg", "._9.jpg", "Thumbs.db", "cover.jpg"], None, (9, 10)),
    ],
)
def test_images_are_timed_by_their_number(tmp_path, names, fps, times):
    sequence = ImageSequence.from_folder(touch(tmp_path, *names), fps)
    assert sequence.times == times
    assert [path.name for path in sequence.paths] == names[:2]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1.jpg", "1.png"], r"1\.jpg is at 1 s and .*1\.png at 1 s"),
        (["7.jpg", "9.jpg", "8 (1).jpg"], r"8 \(1\)\.jpg"),
        (["1.jpg", "frames.json"], "frames.json"),
        (["notes.txt"], "holds no images"),
    ],
)
def test_ambiguous_folders_are_refused(tmp_path, names, message):
    with pytest.raises(SurgscribeError, match=message):
        ImageSequence.from_folder(touch(tmp_path, *names))


def test_recordings_are_found_once_each(tmp_path):
    touch(tmp_path, "v10.MP4", "v2.mkv", "v2.jpg", "notes.txt", "frames/VID01/3.png")
    touch(tmp_path, "@eaDir/v2.mkv/SYNOVIDEO_1.jpg")
    (tmp_path / "frames" / "loop").symlink_to(tmp_path)
    found = find_recordings([tmp_path, tmp_path / "v2.mkv", tmp_path / "frames" / "VID01"])
    assert [recording.name for recording in found] == ["v2", "v10", "VID01"]
    assert found[0] == VideoFile(tmp_path / "v2.mkv")


def test_inputs_without_recordings_are_refused(tmp_path):
    with pytest.raises(SurgscribeError, match="holds no videos or images"):
        find_recordings([tmp_path])
    with pytest.raises(SurgscribeError, match="neither a file nor a folder"):
        find_recordings([tmp_path / "gone"])
