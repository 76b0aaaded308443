import numpy as np
import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box
from surgscribe.encoders import POOLING, embed_windows, unit_length
from surgscribe.encoders.crops import embed_crops
from surgscribe.video import decoding
from surgscribe.video.sources import VideoFile
from tests.encoders.toys import FrameNumber, MeanColour, WindowEnds, coloured
from tests.video.clips import cut, wipe, write_video


@pytest.fixture
def video(tmp_path):
    return VideoFile(write_video(tmp_path / "a.mp4", 150, muxer={"movflags": "faststart"}))


def test_a_clip_is_pooled_by_averaging_similarities(tmp_path):
    encoder = MeanColour()
    recording = coloured(tmp_path / "clip", [(200, 0, 0), (0, 50, 0)])
    (clip,) = embed_windows(encoder, recording, [1], [2])[2]
    (text,) = unit_length(encoder.embed_texts(["r"]))
    assert clip @ text == pytest.approx(0.5)
    assert unit_length(clip) @ text == pytest.approx(0.7071, abs=1e-4)
    assert POOLING == "mean-similarity"
    assert embed_windows(encoder, recording, [1], [2], unit=False)[2].tolist() == [[100, 25, 0]]


def test_each_image_is_encoded_once_for_all_windows_and_tasks(tmp_path):
    encoder = MeanColour()
    recording = coloured(tmp_path / "clip", [(n, 9, 9) for n in range(40)])
    embed_windows(encoder, recording, recording.times, [1, 8, 16])
    embed_windows(encoder, recording, [3, 30], [32], unit=False)
    moved = coloured(tmp_path / "moved", [(n, 9, 9) for n in range(40)])
    embed_windows(encoder, moved, moved.times)
    assert encoder.encoded == 40


def test_only_frames_in_a_window_are_read_and_gaps_stop_it(tmp_path):
    times = [0, 1, 2, 10, 11, 12]
    recording = coloured(tmp_path / "clip", [(time, 0, 0) for time in times], times)
    recording.paths[0].write_bytes(b"damaged")
    rows = embed_windows(MeanColour(), recording, [10], [8], unit=False)[8]
    assert rows[0, 0] == (5 * 10 + 11 + 2 * 12) / 8
    with pytest.raises(SurgscribeError, match=r"0\.png cannot be read"):
        embed_windows(MeanColour(), recording, [1])


def test_video_windows_follow_the_spacing(video):
    rows = embed_windows(FrameNumber(), video, [5, 0], [1, 4], unit=False)
    assert rows[1][:, 0].tolist() == [125, 0]
    assert rows[4][:, 0].tolist() == [(75 + 100 + 125 + 125) / 4, 25 / 4]
    rows = embed_windows(FrameNumber(), video, [1], [4], spacing=0.1, unit=False)
    assert rows[4][0, 0] == (20 + 22 + 25 + 27) / 4


def test_a_cached_video_is_not_opened_and_a_changed_one_is(video, monkeypatch):
    embed_windows(FrameNumber(), video, [1])
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "index_packets", None)
        assert embed_windows(FrameNumber(), video, [1], [1], unit=False)[1][0, 0] == 25
    write_video(video.path, first=1000)
    assert embed_windows(FrameNumber(), video, [1], [1], unit=False)[1][0, 0] == 1025


def test_a_window_encoder_is_cached_by_window(video):
    encoder = WindowEnds()
    rows = embed_windows(encoder, video, [5, 0, 2], [1, 4], unit=False)
    assert rows[4].tolist() == [[75, 125, 106.25], [0, 25, 6.25], [0, 75, 37.5]]
    assert rows[1][:, 2].tolist() == [125, 0, 50]
    (unit,) = embed_windows(encoder, video, [0], [4])[4]
    assert unit == pytest.approx([0, (3 + 0.5**0.5) / 4, 0.5**0.5 / 4])
    assert encoder.encoded == 6


@pytest.mark.parametrize("encoder", [FrameNumber, WindowEnds])
def test_frames_that_do_not_decode_are_a_gap(video, encoder):
    wipe(video.path, 55, 100)
    row = embed_windows(encoder(), video, [4], [4], unit=False)[4][0]
    assert row[0 if encoder is FrameNumber else 2] == (100 * 3 + 125) / 4
    with pytest.raises(SurgscribeError, match="no readable frame at 3 s"):
        embed_windows(encoder(), video, [3])


def test_a_cut_video_warns_even_from_the_cache(video, caplog):
    cut(video.path, 0.7)
    embed_windows(FrameNumber(), video, [0])
    caplog.clear()
    embed_windows(FrameNumber(), video, [0])
    assert caplog.text.count("is cut off") == 1
    with pytest.raises(SurgscribeError, match="no readable frame at 5 s"):
        embed_windows(FrameNumber(), video, [5])


def test_crops_are_cached_and_may_be_odd(tmp_path):
    image = Image.new("RGB", (40, 20), (9, 0, 0))
    image.paste((0, 0, 99), (20, 0, 40, 20))
    image.save(path := tmp_path / "a.png")
    boxes = [Box(-0.1, 0, 0.5, 1.2), Box(1, 1, 1, 1), Box(0.9, 0.9, 0.6, 0.1), Box(2, 2, 3, 3)]
    encoder = MeanColour()
    for _ in range(2):
        rows, none = embed_crops(encoder, [(path, boxes), (path, [])])
        assert rows.tolist() == [[9, 0, 0]] + [[0, 0, 99]] * 3
        assert none.shape == (0, 3)
    assert encoder.encoded == 3
    with pytest.raises(SurgscribeError, match=r"a\.png has a side that is not a number"):
        embed_crops(encoder, [(path, [Box(0, 0, np.nan, 1)])])
