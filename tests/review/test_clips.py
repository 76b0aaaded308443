import av
import numpy as np
import pytest
from PIL import Image

from surgscribe import SurgscribeError
from surgscribe.datasets.synthetic_film import write_film
from surgscribe.review import clips
from surgscribe.review.clips import cut_clips
from surgscribe.review.library import Library
from surgscribe.video.endoscope import FieldOfView
from tests.review.libraries import BLANK, digest_of, segment, write_recording, write_samples
from tests.video.clips import number_in, numbered, write_video

HOOK, CUT = segment("hook dissect liver 0.9"), segment("scissors cut gut 0.9")


@pytest.fixture(autouse=True)
def unscreened(monkeypatch):
    """Frames that show their own number are no surgery. See test_clip_screening.py."""
    monkeypatch.setattr(clips, "view_of", lambda _: FieldOfView())
    monkeypatch.setattr(clips, "screen", lambda _, view, wanted: dict.fromkeys(wanted, view))


def hits(tmp_path, segments, sampled=None, rate=1, withheld=(), **fields):
    files = [tmp_path / "a.mp4"]
    if "source" in fields:
        files = [tmp_path / "frames" / f"{number:03}.png" for number in sampled]
    fields = {"seconds": 2, "digest": digest_of(files)} | fields
    folder = write_recording(tmp_path / "library", "a", segments, **fields)
    if sampled:
        write_samples(folder, {f"{number:03}": number / rate for number in sampled}, withheld)
    return Library(tmp_path / "library").search("hook")


def shown(path):
    """Each frame's time, and its number in the source or None if it is black."""
    with av.open(str(path)) as file:
        frames = [(round(frame.time, 3), frame.to_image()) for frame in file.decode(video=0)]
    return [(time, number_in(im) if np.asarray(im).max() > 16 else None) for time, im in frames]


def numbers(path):
    return [number for _, number in shown(path)]


def seconds(path):
    with av.open(str(path)) as file:
        return file.duration / av.time_base


def write_images(folder, frames):
    folder.mkdir()
    for number in frames:
        Image.fromarray(numbered(number)).save(folder / f"{number:03}.png")


def test_a_clip_holds_the_frames_of_its_hit(tmp_path):
    write_video(tmp_path / "a.mp4", 150)
    [clip] = cut_clips(hits(tmp_path, [CUT, HOOK, CUT]), tmp_path / "clips: é")
    assert clip.name == "a_00002.000.mp4"
    assert shown(clip) == [(round(at / 25, 3), 50 + at) for at in range(50)]
    assert seconds(clip) == 2
    content = clip.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    with av.open(str(clip)) as file:
        [stream] = file.streams
        assert (stream.cctx.name, stream.cctx.pix_fmt, stream.cctx.profile) == (
            "h264",
            "yuv420p",
            "High",
        )


@pytest.mark.parametrize("between", [[BLANK], [{"status": "unfamiliar"}], []])
def test_all_after_the_last_described_sample_is_blank(tmp_path, between):
    write_video(tmp_path / "a.mp4", 150)
    found = hits(tmp_path, [HOOK, *between, CUT | {"start": 4, "end": 6}])
    [clip] = cut_clips(found, tmp_path, padding=60)
    assert numbers(clip) == [*range(26), *[None] * 74, *range(100, 126), *[None] * 24]


@pytest.mark.parametrize(("fps", "first", "last"), [(3, 8, 16), (0.5, 50, 100), (25, 1, 2)])
def test_blanking_follows_the_sampling_rate(tmp_path, fps, first, last):
    write_video(tmp_path / "a.mp4", 200)
    edges = [0, round(1 / fps, 3), round(3 / fps, 3), 8]
    parts = zip([BLANK, HOOK, BLANK], edges, edges[1:], strict=False)
    segments = [own | {"start": start, "end": end} for own, start, end in parts]
    [clip] = cut_clips(hits(tmp_path, segments, fps=fps), tmp_path, padding=8)
    assert numbers(clip) == [n if first <= n <= last else None for n in range(200)]


def test_rotation_is_applied_and_sound_and_metadata_are_left_behind(tmp_path):
    def configure(stream):
        stream.container.metadata["title"] = stream.metadata["handler_name"] = "Patient X"
        stream.container.add_stream("aac", 8000)
        stream.set_display_rotation(90)

    source = write_video(tmp_path / "a.mp4", 100, configure=configure)
    [clip] = cut_clips(hits(tmp_path, [HOOK, CUT]), tmp_path / "clips")
    assert b"Patient X" in source.read_bytes()
    assert b"Patient X" not in clip.read_bytes()
    with av.open(str(clip)) as file:
        assert len(file.streams) == 1
        frame = list(file.decode(video=0))[5]
        assert (frame.width, frame.height, frame.rotation) == (64, 96, 0)
        assert number_in(frame.to_image().rotate(-90, expand=True)) == 5


def test_images_keep_their_times_and_a_gap_is_black(tmp_path):
    write_images(tmp_path / "frames", [0, 1, 2, 3, 8, 9])
    segments = [BLANK, HOOK, CUT | {"start": 8, "end": 10}]
    found = hits(tmp_path, segments, [0, 1, 2, 3, 8, 9], source="../../frames")
    [clip] = cut_clips(found, tmp_path, padding=7)
    assert shown(clip) == [(0, None), (1, None), (2, 2), (3, 3), (4, None), (8, 8), (9, 9)]
    assert seconds(clip) == 10


def test_images_between_samples_are_shown_unless_unreadable_or_after_the_last(tmp_path):
    write_images(tmp_path / "frames", range(24))
    (tmp_path / "frames" / "010.png").write_text("damaged")
    found = hits(tmp_path, [BLANK, HOOK, BLANK], range(0, 24, 4), 4, source="../../frames")
    [clip] = cut_clips(found, tmp_path)
    expected = [8, 9, None, 11, 12, None, None, None]
    assert shown(clip) == [(at / 4, number) for at, number in enumerate(expected)]


def test_a_sample_that_was_not_read_vouches_for_nothing(tmp_path):
    write_video(tmp_path / "a.mp4", 150)
    [clip] = cut_clips(hits(tmp_path, [HOOK, BLANK], [0, 1, 3, 4, 5], seconds=3), tmp_path)
    assert numbers(clip) == [*range(26), *[None] * 49]


def test_odd_and_mixed_image_sizes_keep_their_colour(tmp_path):
    (tmp_path / "frames").mkdir()
    for number, size in enumerate([(33, 21), (70, 40)]):
        Image.new("RGB", size, (200, 40, 60)).save(tmp_path / "frames" / f"{number:03}.png")
    [clip] = cut_clips(hits(tmp_path, [HOOK], [0, 1], source="../../frames"), tmp_path)
    with av.open(str(clip)) as file:
        images = [frame.to_image() for frame in file.decode(video=0)]
    assert [image.size for image in images] == [(32, 20)] * 2
    for image in images:
        assert image.getpixel((16, 10)) == pytest.approx((200, 40, 60), abs=5)


def test_nothing_is_overwritten_without_force(tmp_path):
    write_video(tmp_path / "a.mp4", 100)
    found = hits(tmp_path, [HOOK, HOOK])
    (taken := tmp_path / "a_00002.000.mp4").write_text("mine")
    with pytest.raises(SurgscribeError, match="already exists"):
        cut_clips(found, tmp_path)
    assert [path.read_text() for path in tmp_path.glob("a_*")] == ["mine"]
    cut_clips(found, tmp_path, force=True)
    assert numbers(taken)[0] == 50


def test_a_single_sample_at_a_rounded_time_gives_its_frame(tmp_path):
    write_video(tmp_path / "a.mp4", 30, rate=30)
    segments = [HOOK | {"start": 0.333, "end": 0.667}, BLANK | {"start": 0.667, "end": 1}]
    [clip] = cut_clips(hits(tmp_path, segments, fps=3), tmp_path)
    assert numbers(clip) == [10, *[None] * (len(numbers(clip)) - 1)]


def test_a_described_frame_that_could_be_a_face_is_blank(tmp_path):
    write_video(tmp_path / "a.mp4", 150)
    [clip] = cut_clips(hits(tmp_path, [HOOK], range(6), withheld=[2], seconds=6), tmp_path)
    assert numbers(clip) == [*range(26), *[None] * 49, *range(75, 126), *[None] * 24]
    found = hits(tmp_path, [HOOK, HOOK], range(4), withheld=[2, 3])
    with pytest.raises(SurgscribeError, match="at 2 s would be all black"):
        cut_clips(found, tmp_path / "clips")
    assert not (tmp_path / "clips").exists()


def test_a_moved_or_changed_source_is_refused(tmp_path):
    source = write_video(tmp_path / "a.mp4", 100)
    found = hits(tmp_path, [HOOK, BLANK])
    source.unlink()
    with pytest.raises(SurgscribeError, match=r"a\.mp4, which is no longer there"):
        cut_clips(found, tmp_path / "clips")
    write_film(source, ["bars"] * 4, 0, 25)  # It is just as long.
    with pytest.raises(SurgscribeError, match="has changed"):
        cut_clips(found, tmp_path / "clips")
    write_images(tmp_path / "frames", range(4))
    found = hits(tmp_path, [HOOK, BLANK], range(4), source="../../frames")
    Image.new("RGB", (96, 64), "tan").save(tmp_path / "frames" / "001.png")
    with pytest.raises(SurgscribeError, match="has changed"):
        cut_clips(found, tmp_path / "clips")
    (found[0].folder / "frames.jsonl").write_text("[]")
    with pytest.raises(SurgscribeError, match="which frames may be shown"):
        cut_clips(found, tmp_path / "clips")
    with pytest.raises(SurgscribeError, match="padding"):
        cut_clips(found, tmp_path / "clips", padding=-1)
    assert not (tmp_path / "clips").exists()
