import numpy as np
import pytest

from surgscribe.video.images import open_image
from surgscribe.video.sources import ImageSequence
from tests.video.clips import cut, decode_all, number_in, write_video


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a.mkv")


def test_images_sort_in_time_order_and_keep_their_times(cli, video, tmp_path):
    result = cli("frames", video, "--fps", 5, "--out", tmp_path / "out", "--json").json
    assert result == {"frames": 20, "duration": pytest.approx(4), "warning": None}
    paths = sorted((tmp_path / "out").glob("*.jpg"))
    assert [number_in(open_image(path)) for path in paths] == list(range(0, 100, 5))
    assert ImageSequence.from_folder(tmp_path / "out").times == tuple(np.arange(20) / 5)


def test_png_is_lossless_and_a_high_rate_repeats_frames(cli, video, tmp_path):
    cli("frames", video, "--fps", 50, "--out", tmp_path / "out", "--format", "png")
    written = [open_image(path) for path in sorted((tmp_path / "out").glob("*.png"))]
    assert np.array_equal(written, np.repeat(decode_all(video), 2, axis=0))


def test_only_earlier_frames_are_replaced_and_only_by_force(cli, video, tmp_path):
    out = tmp_path / "out"
    cli("frames", video, "--fps", 2, "--out", out)
    assert "--force" in cli("frames", video, "--out", out).err
    assert cli("frames", video, "--out", out, "--force").code == 0
    assert len(list(out.glob("*.jpg"))) == 4
    assert cli("frames", video, "--out", tmp_path, "--force").code == 2
    moved = video.rename(out / video.name)
    assert cli("frames", moved, "--out", out, "--force").code == 2
    assert moved.exists()


def test_a_cut_file_says_how_far_it_was_read(cli, video, tmp_path):
    outcome = cli("frames", cut(video, 0.7), "--out", tmp_path / "out")
    assert outcome.code == 0
    assert "is cut off: read 2." in outcome.err


@pytest.mark.parametrize("option", [("--fps", 0), ("--fps", "nan"), ("--format", "gif")])
def test_bad_options_write_nothing(cli, video, tmp_path, option):
    assert cli("frames", video, "--out", tmp_path / "out", *option).code == 2
    assert not (tmp_path / "out").exists()
