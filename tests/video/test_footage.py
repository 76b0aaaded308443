import numpy as np
import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Scene
from surgscribe.video import decoding, writing
from surgscribe.video.footage import open_footage
from surgscribe.video.scene_pictures import picture_keys, read_pictures
from surgscribe.video.sources import ImageSequence, VideoFile
from tests.video.clips import cut, number_in, numbered, write_video


@pytest.fixture
def parts(tmp_path):
    second = write_video(tmp_path / "b.mp4", 25, first=50, muxer={"movflags": "faststart"})
    return VideoFile(write_video(tmp_path / "a.mp4", 50), "op", (second,))


def test_parts_are_one_timeline(parts):
    footage = open_footage(parts)
    samples = footage.sample(2)
    assert (footage.part_starts, samples.duration) == ((0, 2), 3)
    assert samples.numbers.tolist() == [0, 12, 25, 37, 50, 62]
    assert list(footage.read([0, 49, 50, 50, 74], number_in)) == [(n, n) for n in (0, 49, 50, 74)]
    assert footage.keys([51]) == open_footage(VideoFile(parts.more[0])).keys([1])
    assert footage.keys([]) == []


def test_a_listed_video_is_not_listed_again_and_still_warns(parts, monkeypatch, caplog):
    cut(parts.more[0], 0.8)
    problem = open_footage(parts).problem
    assert problem.startswith("of part 2 is cut off")
    monkeypatch.delattr(decoding, "index_packets")
    assert open_footage(parts).problem == problem
    assert caplog.text.count("b.mp4 is cut off") == 2


def test_a_damaged_image_is_an_error_unless_skipped(tmp_path):
    for number in range(3):
        Image.fromarray(numbered(number)).save(tmp_path / f"{number}.png")
    cut(tmp_path / "1.png", 0.5)
    footage = open_footage(ImageSequence.from_folder(tmp_path))
    assert dict(footage.read(range(3), number_in, skip_unreadable=True)) == {0: 0, 2: 2}
    assert "the frames 1.png." in footage.warnings(footage.sample(1), {0, 2})[0]
    with pytest.raises(SurgscribeError, match=r"1\.png cannot be read"):
        list(footage.read(range(3)))


def test_scenes_get_their_pictures_from_images_and_parts(parts, tmp_path):
    Image.fromarray(numbered(900)).save(image := tmp_path / "a.png")
    scenes = [
        Scene("a", "op", 2.4, video=parts.more[0], video_start=2),
        Scene("b", "op", 1, video=parts.path),
        Scene("c", "op", 0, image=image),
        Scene("d", "op", 1.01, video=parts.path),
    ]
    read = dict(read_pictures(scenes, lambda scene, image: (scene.id, number_in(image))))
    assert read == {0: ("a", 60), 1: ("b", 25), 2: ("c", 900), 3: ("d", 25)}
    keys = picture_keys(scenes)
    assert [keys[0], keys[1], keys[3]] == open_footage(parts).keys([60, 25, 25])
    with pytest.raises(SurgscribeError, match="has no frame at 7 s"):
        picture_keys([Scene("e", "op", 7, video=parts.path)])


def test_the_writer_keeps_uneven_times_and_blanks(tmp_path):
    first, last = (Image.fromarray(numbered(number)) for number in (5, 9))
    path = tmp_path / "a.mp4"
    writing.write_video(path, [first, None, last], [10, 10.1, 10.7], 11, first.size)
    video = decoding.Video(path)
    assert [*video.frame_times.starts, video.duration] == pytest.approx([0, 0.1, 0.7, 1])
    images = [image for _, image in video.read([0, 1, 2])]
    assert list(map(number_in, images)) == [5, 0, 9]
    assert np.asarray(images[1]).max() < 5
