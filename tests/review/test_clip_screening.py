"""The recordings are described as if every sample were surgery, as a misled model would."""

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from surgscribe.datasets.synthetic_film import draw
from surgscribe.review.clips import cut_clips
from surgscribe.review.library import Library
from surgscribe.review.links import link
from surgscribe.video.sources import VideoFile
from tests.photographs import WARM, filmed, photograph, portrait
from tests.review.libraries import digest_of, segment, write_recording
from tests.video.clips import write_video

SIZE, RATE, FRAMES = (320, 180), 10, 51
ANATOMY, BARS = draw([[], "bars"], seed=0)
FACE = filmed(portrait("astronaut", 0.8, size=SIZE), tint=WARM)


def surgery(number):
    return ANATOMY.crop((number, number // 2, number + 560, number // 2 + 315)).resize(SIZE)


def clip_of(tmp_path, picture, parts=1, **fields):
    """The frames of a clip of 5 s."""
    files = [tmp_path / f"a{part}.mp4" for part in range(parts)]
    for part, file in enumerate(files):
        write_video(
            file, 60 // parts, rate=RATE, first=part * 60 // parts, options={"preset": "veryfast"},
            picture=lambda number: np.asarray(picture(number)),
        )  # fmt: skip
    hook = segment("hook dissect liver 0.9")
    fields |= {"seconds": 6, "digest": digest_of(files), "source": ""}
    folder = write_recording(tmp_path / "library", "a", [hook], **fields)
    link(folder, VideoFile(files[0], more=tuple(files[1:])))
    [clip] = cut_clips(Library(folder.parent).search("hook"), tmp_path / "clips")
    with av.open(str(clip)) as file:
        return [frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)][:FRAMES]


def black(frames):
    return {number for number, frame in enumerate(frames) if frame.max() < 16}


def test_surgery_is_shown_whole_across_the_parts_of_a_recording(tmp_path):
    frames = clip_of(tmp_path, surgery, parts=2)
    assert len(frames) == FRAMES
    for number, frame in enumerate(frames):
        assert np.abs(frame - np.asarray(surgery(number), int)).mean() < 5


@pytest.mark.parametrize(
    ("intruder", "frames"),
    [
        (BARS, range(21, 30)),
        (FACE, [24]),
        (photograph("grace_hopper"), range(18, 33)),
        (ImageOps.flip(ANATOMY), range(23, 27)),  # Only the cuts give it away.
    ],
)
def test_what_comes_and_goes_between_samples_is_black(tmp_path, intruder, frames):
    other = ImageOps.fit(intruder, SIZE)
    found = black(clip_of(tmp_path, lambda number: other if number in frames else surgery(number)))
    assert set(frames) <= found <= set(range(frames[0] - 2, frames[-1] + 3))


def test_a_face_that_fades_in_and_out_is_black_while_it_shows_through(tmp_path):
    def opacity(number):
        return max(0, 1 - abs(number - 25) / 15)

    found = black(clip_of(tmp_path, lambda n: Image.blend(surgery(n), FACE, opacity(n))))
    assert {n for n in range(FRAMES) if opacity(n) > 0.05} <= found <= set(range(7, 44))


def test_without_screening_only_faces_are_black(tmp_path):
    def picture(number):
        grey = (FACE if 19 <= number <= 31 else surgery(number)).convert("L")
        return ImageOps.colorize(grey, "black", "lime")

    assert black(clip_of(tmp_path, picture, screened=False)) == set(range(17, 34))


def test_a_clip_with_nothing_to_show_is_black_and_says_so(tmp_path, caplog):
    assert len(black(clip_of(tmp_path, lambda _: FACE))) == FRAMES
    assert "all black" in caplog.text


@pytest.mark.parametrize("frames", [range(60), range(22, 28)])
def test_an_inset_is_masked(tmp_path, frames):
    def picture(number):
        image = surgery(number)
        if number in frames:
            image.paste(portrait("grace_hopper", 0.5, size=(80, 60)), (230, 10))
        return image

    clip = clip_of(tmp_path, picture)
    assert all(clip[n][13:67, 233:307].max() < 24 for n in frames if n < FRAMES)
    assert len(black(clip)) <= 10


def test_a_panel_that_opens_late_is_masked(tmp_path):
    panel = filmed(portrait("astronaut", 0.5, size=(90, 180)))

    def picture(number):
        image = surgery(number)
        if number >= 40:
            image.paste(panel, (230, 0))
        return image

    clip = clip_of(tmp_path, picture)
    assert all(frame[:, 234:].max() < 24 for frame in clip[40:])
    assert clip[30][:, 234:].mean() > 24
    assert len(black(clip)) <= 5
