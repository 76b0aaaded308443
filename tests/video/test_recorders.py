from fractions import Fraction

import numpy as np
import pytest
from PIL import Image
from pydicom.uid import HEVCMP51, MPEG2MPML, MPEG4HP41F, JPEGBaseline8Bit

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.scenes import read_scenes
from surgscribe.video.decoding import Video
from surgscribe.video.extraction import extract_frames
from surgscribe.video.footage import open_footage, unclear_rate
from surgscribe.video.sources import ImageSequence, find_recordings
from tests.datasets.exports import write_cvat_images
from tests.video.clips import cut, number_in, numbered, write_video
from tests.video.recorders import wrap_in_dicom, write_fields


def numbers(video):
    return [number_in(image) for _, image in video.sample(1)]


@pytest.mark.parametrize("suffix", [".mts", ".mp4", ".mkv", ".h264"])
@pytest.mark.parametrize("is_split", [lambda n: True, lambda n: n % 3 != 1], ids=["all", "some"])
def test_two_fields_are_one_frame(tmp_path, suffix, is_split):
    video = Video(write_fields(tmp_path / f"a{suffix}", 350, is_split))
    assert video.frame_times.starts == pytest.approx(np.arange(350) / 25)
    assert video.duration == pytest.approx(14)
    wanted = [0, 1, 26, 330, 349]
    greys = [np.asarray(image).mean() for _, image in video.read(wanted)]
    assert greys == pytest.approx([n % 200 * 255 / 219 for n in wanted], abs=0.6)
    assert video.warning is None


def test_interlaced_frames_in_one_packet_stay_as_they_are(tmp_path):
    video = Video(write_video(tmp_path / "a.ts", 60, x264="interlaced=1:keyint=25"))
    assert (numbers(video), video.is_regrouped) == ([0, 25, 50], False)


def wide_pixels(stream):
    stream.cctx.sample_aspect_ratio = Fraction(3, 2)


@pytest.mark.parametrize(
    ("other", "width"),
    [
        ({}, 96),
        ({"muxer": {"mpegts_start_pid": "4113"}}, 96),
        ({"muxer": {"mpegts_service_id": "9", "mpegts_pmt_start_pid": "77"}}, 96),
        ({"muxer": {"mpegts_start_pid": "300"}, "times": np.arange(50, 100) / 25}, 96),
        ({"codec": "mpeg2video"}, 96),
        ({"configure": wide_pixels}, 144),
    ],
)
def test_joined_transport_streams_are_read_whole_each_in_its_own_shape(tmp_path, other, width):
    streams = [
        write_video(tmp_path / f"{n}.ts", 50, first=50 * n, **(other if n == 1 else {}))
        for n in range(3)
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(ts.read_bytes() for ts in streams))
    video = Video(joined)
    assert numbers(video) == list(range(0, 150, 25))
    assert [image.width for _, image in video.read([49, 50, 99, 100])] == [96, width, width, 96]
    assert (video.duration, video.warning) == (pytest.approx(6), None)


def test_streams_that_begin_long_after_the_first_are_read(tmp_path):
    streams = [
        write_video(
            tmp_path / f"{n}.ts", 50, rate=5, first=50 * n, muxer={"mpegts_start_pid": f"{300 + n}"}
        )
        for n in range(8)
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(ts.read_bytes() for ts in streams))
    assert numbers(Video(joined)) == list(range(0, 400, 5))


@pytest.mark.parametrize(
    ("name", "inner", "codec", "wrapping"),
    [
        ("a.dcm", "a.mp4", "libx264", {}),
        ("IM0001", "a.ts", "libx264", {}),
        ("1.2.840.99.12345.6", "a.mp4", "libx264", {"syntax": MPEG4HP41F, "fragments": 3}),
        ("a.DCM", "a.mp4", "libx265", {"syntax": HEVCMP51}),
        ("a.dicom", "a.mpg", "mpeg2video", {"syntax": MPEG2MPML}),
    ],
)
def test_video_in_dicom_is_found_and_read(tmp_path, name, inner, codec, wrapping):
    (folder := tmp_path / "pacs").mkdir()
    data = write_video(tmp_path / inner, 75, codec=codec).read_bytes()
    (recording,) = find_recordings([wrap_in_dicom(folder / name, data, **wrapping).parent])
    video = Video(recording.path)
    assert (numbers(video), video.warning) == ([0, 25, 50], None)
    assert recording.name in ("a", name)


def test_other_dicom_and_damaged_dicom_get_a_message(tmp_path):
    still = wrap_in_dicom(tmp_path / "IM0001", b"\xff\xd8", JPEGBaseline8Bit)
    with pytest.raises(SurgscribeError, match=r"IM0001 is a DICOM file without H\.264"):
        Video(still)
    data = write_video(tmp_path / "a.mp4", muxer={"movflags": "faststart"}).read_bytes()
    assert "is cut off" in Video(cut(wrap_in_dicom(tmp_path / "a.dcm", data), 0.7)).problem
    with pytest.raises(SurgscribeError, match=r"a\.dcm is a damaged DICOM file"):
        Video(cut(tmp_path / "a.dcm", 0.03))


def test_files_that_are_passed_over_are_counted_and_named_once(tmp_path, caplog):
    for name in ("a.mp4", "a.jpg", "a.srt", "phases.csv", "DICOMDIR", "b.xyz", "snapshot.png"):
        (tmp_path / name).touch()
    wrap_in_dicom(tmp_path / "IM0001", b"\xff\xd8", JPEGBaseline8Bit)
    assert len(find_recordings([tmp_path, tmp_path])) == 1
    (warning,) = caplog.messages
    assert "passed over 3 files" in warning
    assert all(name in warning for name in ("b.xyz", "snapshot.png", "IM0001"))


@pytest.mark.parametrize(
    ("stems", "times"),
    [
        ("case1-00.00.58.000|case1-00.01.00.060|case1-01.00.00.000", (58, 60.06, 3600)),
        ("a_00-00-30|a_00-01-00|a_00-01-30", (30, 60, 90)),
        ("0h00m59s|0h01m02s", (59, 62)),
        ("op 00_00_59_960|op 00_01_00_000|op 00_01_00_040", (59.96, 60, 60.04)),
        ("vlcsnap-2024-02-29-23h59m58s500|vlcsnap-2024-03-01-00h00m01s000", (0, 2.5)),
        ("IMG_20240301_105959_0007|IMG_20240301_110004_0008", (0, 5)),
        ("Shot 2024-03-01 at 12.59.59 PM|Shot 2024-03-01 at 1.00.01 PM", (0, 2)),
        ("14.59.59|15.00.09", (0, 10)),
        ("20240301_101500_003|20240301_101500_004", (3, 4)),  # The video's start, then a frame.
        ("2024-03-01-07|2024-03-01-08", (7, 8)),
        ("000059|000100", (59, 100)),
    ],
)
def test_stills_are_timed_by_the_clock_in_their_names(tmp_path, stems, times):
    for stem in stems.split("|"):
        (tmp_path / f"{stem}.png").touch()
    sequence = ImageSequence.from_folder(tmp_path)
    assert ("|".join(path.stem for path in sequence.paths), sequence.times) == (stems, times)
    assert unclear_rate(sequence) is None


def test_an_image_past_the_limit_is_not_taken_for_a_damaged_one(tmp_path):
    Image.new("1", (9000, 9000)).save(tmp_path / "0.png")
    Image.fromarray(numbered(1)).save(tmp_path / "1.png")
    with pytest.raises(SurgscribeError, match="past the limit of 64 megapixels"):
        list(open_footage(ImageSequence.from_folder(tmp_path)).read([0, 1], skip_unreadable=True))


def test_frames_are_extracted_across_parts_but_not_across_operations(tmp_path):
    parts = [write_video(tmp_path / f"op_part{n + 1}.mp4", 40, first=40 * n) for n in range(2)]
    assert extract_frames(parts, tmp_path / "out").duration == pytest.approx(3.2)
    images = sorted((tmp_path / "out").glob("*.jpg"))
    assert [number_in(Image.open(path)) for path in images] == [0, 25, 50, 75]
    with pytest.raises(SurgscribeError, match="Expected one video"):
        extract_frames([parts[0], write_video(tmp_path / "b.mp4", 5)], tmp_path / "other")


def test_an_export_of_clock_named_stills_is_one_sequence_at_those_times(tmp_path):
    names = ["op-00.01.00.060.png", "op-00.00.58.000.png", "op-00.01.30.500.png"]
    for name in names:
        Image.fromarray(numbered(0)).save(tmp_path / name)
    hook = [("hook", (1, 1, 9, 9), {"action": "dissect"})]
    write_cvat_images(tmp_path / "annotations.xml", dict.fromkeys(names, hook))
    write_video(tmp_path / "op.mp4", 5)
    places = [(scene.sequence, scene.time) for scene in read_scenes(tmp_path).scenes]
    assert places == [("op", 58), ("op", 60.06), ("op", 90.5)]
