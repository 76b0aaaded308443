import shutil
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surgscribe.core.errors import SurgscribeError
from surgscribe.video import decoding
from surgscribe.video.decoding import Video
from surgscribe.video.images import open_image
from tests.video.clips import B_FRAMES, cut, decode_all, number_in, numbered, wipe, write_video

HEVC = {"x265-params": "keyint=25:scenecut=0:temporal-layers=3:log-level=none:pools=none"}
WITH_B = {"g": "12", "bf": "2", "b": "2M"}
# Files whose keyframes and timestamps allow frames to be skipped.
SKIPPABLE = {
    "b-frames.mp4": {},
    "b-frames.mkv": {},
    "b-frames.ts": {},
    "b-frames.flv": {},
    "open-gop.mp4": {"x264": f"{B_FRAMES}:open-gop=1"},
    "fragmented.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "ten-bit.mp4": {"pixels": "yuv420p10le"},
    "ntsc.mkv": {"rate": Fraction(30000, 1001)},
    "layered-hevc.mp4": {"codec": "libx265", "options": HEVC},
    "vp8.webm": {"codec": "libvpx", "options": {"g": "30"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"g": "30", "cpu-used": "8"}},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": WITH_B},
    "mpeg4.mp4": {"codec": "mpeg4", "options": WITH_B},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "windows.wmv": {"codec": "wmv2"},
}
AWKWARD = {
    "b-frames.avi": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": WITH_B},
    "raw.h264": {},
    "intra-refresh.mp4": {"x264": "intra-refresh=1:keyint=20:bframes=0:scenecut=0"},
}


@pytest.fixture
def no_full_decode(monkeypatch):
    monkeypatch.setattr(decoding, "decode_all", None)


def numbers(frames):
    return [number_in(frame.image) for frame in frames]


@pytest.mark.parametrize("name", SKIPPABLE | AWKWARD)
def test_seeking_gives_the_pictures_of_sequential_decoding(tmp_path, name, request):
    settings = (SKIPPABLE | AWKWARD)[name]
    if name in SKIPPABLE:
        request.getfixturevalue("no_full_decode")
    path = write_video(tmp_path / name, **settings)
    rate, expected, video = float(settings.get("rate", 25)), decode_all(path), Video(path)
    asked = [73, 5, 73, 99, *range(0, 100, 7), 24, 24, 49, 50, *range(100)]
    frames = list(video.frames_at(number / rate for number in asked))
    assert numbers(frames) == asked
    assert all(np.array_equal(f.image, expected[n]) for f, n in zip(frames, asked, strict=True))
    assert video.duration == pytest.approx(100 / rate, abs=0.002)
    assert video.warning is None


@pytest.fixture(scope="module", params=["mp4", "mkv", "ts"])
def long_video(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / f"long.{request.param}"
    write_video(path, 900, x264=f"{B_FRAMES}:open-gop=1", options={"preset": "veryfast"})
    return Video(path), decode_all(path)


@given(asked=st.lists(st.integers(0, 899), max_size=6), late=st.floats(0, 0.98))
def test_any_times_give_the_frames_on_screen(long_video, asked, late):
    video, expected = long_video
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "decode_all", None)
        frames = list(video.frames_at((number + late) / 25 for number in asked))
    assert all(np.array_equal(f.image, expected[n]) for f, n in zip(frames, asked, strict=True))


def test_only_needed_frames_are_decoded(tmp_path, monkeypatch):
    decoded, original = [], decoding.decode_needed
    monkeypatch.setattr(
        decoding, "decode_needed", lambda *a: (decoded.append(d[0]) or d for d in original(*a))
    )
    video = Video(write_video(tmp_path / "a.mp4", 200, x264=B_FRAMES.replace("25", "50")))
    assert numbers(video.sample()) == list(range(0, 200, 25))
    assert len(decoded) < 70


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_variable_frame_rate(tmp_path, suffix):
    times = [n / 25 for n in range(50)] + [2 + n / 5 for n in range(10)]
    video = Video(write_video(tmp_path / f"a.{suffix}", times=times))
    assert numbers(video.sample(1)) == [0, 25, 50, 55]
    assert video.warning is None


def test_time_zero_is_the_first_frame_of_a_late_stream(tmp_path):
    times = [1.48 + n / 25 for n in range(100)]
    video = Video(write_video(tmp_path / "a.ts", times=times, x264="keyint=13:scenecut=0"))
    assert numbers(video.frames_at([0, 2, 1, 3.96])) == [0, 50, 25, 99]


@pytest.mark.parametrize("second_clock", [0, 500])
def test_joined_streams_run_on_one_clock(tmp_path, second_clock):
    first = write_video(tmp_path / "a.ts", 50)
    times = [second_clock + n / 25 for n in range(50)]
    second = write_video(tmp_path / "b.ts", times=times, first=50)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert numbers(Video(first).sample()) == [0, 25, 50, 75]


def test_a_full_decode_of_a_stream_joined_midway_starts_at_its_first_keyframe(
    tmp_path, monkeypatch, caplog
):
    path = write_video(tmp_path / "joined.ts", 100)
    content = path.read_bytes()
    path.write_bytes(content[len(content) // 188 // 8 * 188 :])  # Within the first group.
    monkeypatch.setattr(decoding, "decode_needed", lambda *_: iter(()))
    assert numbers(Video(path).sample()) == [25, 50, 75]
    assert "damaged" not in caplog.text


def test_frames_that_an_edit_list_hides_are_not_shown(tmp_path):
    path = write_video(tmp_path / "trimmed.mp4", times=[(n - 10) / 25 for n in range(100)])
    assert len(decode_all(path)) == 90
    assert numbers(Video(path).sample()) == [10, 35, 60, 85]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {"muxer": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
    ],
)
def test_a_cut_file_ends_warns_and_reports_what_it_holds(tmp_path, caplog, name, settings):
    video = Video(cut(write_video(tmp_path / name, 430, **settings), 0.7))
    assert 9 < video.duration < 13
    assert f"{name} is cut off: read {video.duration:.2f} of 17.20 s" in caplog.text
    assert numbers(video.sample()) == list(range(0, round(video.duration * 25), 25))
    (last,) = numbers(video.frames_at([video.duration - 0.01]))
    assert last == round(video.duration * 25) - 1
    with pytest.raises(SurgscribeError, match="has no frame at 17 s"):
        list(video.frames_at([17]))


def test_a_longer_soundtrack_is_not_taken_for_a_cut(tmp_path):
    def add_sound(video):
        sound = video.container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 80000), np.int16), layout="mono")
        frame.sample_rate, frame.pts = 8000, 0
        video.container.mux(sound.encode(frame))

    video = Video(write_video(tmp_path / "a.mkv", configure=add_sound))
    assert (video.duration, video.warning) == (pytest.approx(4), None)


@pytest.mark.parametrize(
    ("wiped", "expected", "warning"),
    [
        ((50, 100), [0, 25, 49, 100, 125], "left out 1 frames, 3.00 to 3.00 s"),
        ((75, 150), [0, 25, 50, 74], "read up to 2.96 of 6.00 s"),
        ((50, 53), [0, 25, 49, 75, 100, 125], "damaged near 1.88 s"),
    ],
)
def test_damage_is_reported_and_the_rest_is_read(tmp_path, wiped, expected, warning):
    video = Video(wipe(write_video(tmp_path / "a.mp4", 150), *wiped))
    assert numbers(video.sample()) == expected
    assert warning in video.warning


def marked_corner(_):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:8, :8] = 255
    return picture


def rotated(folder, degrees, mirrored=False):
    return write_video(
        folder / "a.mp4",
        2,
        picture=marked_corner,
        configure=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )


@pytest.mark.parametrize(
    ("degrees", "size", "corner"),
    [(90, (32, 64), (2, 61)), (-90, (32, 64), (29, 2)), (180, (64, 32), (61, 29))],
)
def test_rotation_is_applied(tmp_path, degrees, size, corner):
    (frame,) = Video(rotated(tmp_path, degrees)).sample()
    assert frame.image.size == size
    assert min(frame.image.getpixel(corner)) > 200


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, -90, 180])
def test_rotation_matches_ffmpeg(tmp_path, degrees, mirrored):
    path, png = rotated(tmp_path, degrees, mirrored), tmp_path / "a.png"
    subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-frames:v", "1", png], check=True)
    (frame,) = Video(path).sample()
    np.testing.assert_allclose(np.array(frame.image, int), open_image(png), atol=3)


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_interlaced_video(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", 50, x264="interlaced=1:tff=1")
    with av.open(path) as container:
        assert next(container.decode(video=0)).interlaced_frame
    video = Video(path)
    assert video.duration == pytest.approx(2)
    assert len(video.frame_times.starts) == 50
    assert numbers(video.sample(25)) == list(range(50))


def test_wide_pixels_are_stretched(tmp_path):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(3, 2)

    (frame,) = Video(write_video(tmp_path / "a.mp4", 2, configure=widen)).sample()
    assert frame.image.size == (144, 64)


@pytest.mark.parametrize(
    ("tags", "red_weight", "blue_weight"),
    [
        ("colormatrix=smpte170m", 0.299, 0.114),
        ("colormatrix=bt709", 0.2126, 0.0722),
        ("colormatrix=bt709:fullrange=on", 0.2126, 0.0722),
    ],
)
def test_colours_follow_the_stream(tmp_path, tags, red_weight, blue_weight):
    luma, gain = (100, 1) if "fullrange" in tags else ((100 - 16) * 255 / 219, 255 / 224)
    red = luma + 2 * (1 - red_weight) * (200 - 128) * gain
    blue = luma + 2 * (1 - blue_weight) * (99 - 128) * gain
    green = (luma - red_weight * red - blue_weight * blue) / (1 - red_weight - blue_weight)
    with av.open(tmp_path / "a.h264", "w") as container:
        stream = container.add_stream("libx264", 25, options={"x264-params": f"qp=0:{tags}"})
        stream.cctx.width = stream.cctx.height = 32
        planes = np.repeat(np.uint8([100, 99, 200]), [1024, 256, 256]).reshape(48, 32)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    (frame,) = Video(tmp_path / "a.h264").sample()
    assert frame.image.getpixel((9, 9)) == pytest.approx((red, green, blue), abs=2.5)


def test_odd_names_and_sizes(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mkv", 2, codec="ffv1", picture=lambda n: numbered(n)[:33, :95])
    path.rename(tmp_path / "résumé 10:30 %d.MKV")
    monkeypatch.chdir(tmp_path)
    (frame,) = Video(type(path)("résumé 10:30 %d.MKV")).sample()
    assert frame.image.size == (95, 33)


@pytest.mark.parametrize(
    "content",
    [b"", b"Not a video.", b"ffconcat version 1.0\nfile other.mp4\n"],
    ids=["empty", "text", "playlist"],
)
def test_other_files_are_refused(tmp_path, content):
    write_video(tmp_path / "other.mp4", 2)
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(SurgscribeError, match=r"a\.mp4 is not a video"):
        Video(tmp_path / "a.mp4")


def test_unreadable_videos_are_named(tmp_path):
    with pytest.raises(SurgscribeError, match=r"Cannot read .*gone\.mp4: No such file"):
        Video(tmp_path / "gone.mp4")
    with pytest.raises(SurgscribeError, match="cut off before its index"):
        Video(cut(write_video(tmp_path / "a.mp4"), 0.5))
    with pytest.raises(SurgscribeError, match=r"b\.mp4"):
        list(Video(wipe(write_video(tmp_path / "b.mp4"), 0, 100)).sample())


def test_a_pause_holds_the_picture_and_is_reported(tmp_path):
    times = [n / 25 for n in range(25)] + [4 + n / 25 for n in range(25)]
    video = Video(write_video(tmp_path / "a.mkv", times=times))
    assert numbers(video.sample()) == [0, 24, 24, 24, 25]
    assert "no frames from 0.96 to 4.00 s" in video.warning


def test_absurd_timestamps_are_refused(tmp_path):
    with pytest.raises(SurgscribeError, match="past the limit"):
        Video(write_video(tmp_path / "a.mkv", times=[0, 1, 10**6], codec="ffv1"))


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "avi"])
def test_metadata_need_not_be_utf8(tmp_path, suffix):
    def name(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "Muller"

    path = write_video(tmp_path / f"a.{suffix}", 50, configure=name)
    assert b"Muller" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Muller", "Müller".encode("latin-1")))
    video = Video(path)
    assert (numbers(video.sample()), video.warning) == ([0, 25], None)


@pytest.mark.parametrize(("name", "codec"), [("a.ivf", "libvpx"), ("a.ts", "libx264")])
def test_a_file_may_state_no_rate_and_no_pixel_shape(tmp_path, name, codec):
    path = write_video(tmp_path / name, 1, codec=codec)
    with av.open(path) as container:
        [stream] = container.streams
        assert not any([stream.average_rate, stream.sample_aspect_ratio])
    video = Video(path)
    assert [frame.image.size for frame in video.sample()] == [(96, 64)]
    assert 0 < video.duration <= 0.04
