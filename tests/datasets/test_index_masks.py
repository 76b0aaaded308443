import numpy as np
import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.regions import coverage
from surgscribe.core.scene import Box
from surgscribe.datasets.scenes import read_scenes
from tests.masks import NAMES, indices, mask_set


@pytest.mark.parametrize("palette", [False, True])
def test_masks_give_their_classes_and_leave_unnamed_pixels_unknown(tmp_path, palette):
    data = read_scenes(mask_set(tmp_path, palette=palette))
    assert data.splits == {"train": ("1/000025", "1/000050"), "val": ("2/000025",)}
    scene = data.scenes[0]
    assert scene.labelled.anatomy == set(NAMES[1:])
    assert not scene.labelled.instruments
    expected = np.where(indices() > 3, np.nan, indices() == np.arange(1, 4)[:, None, None])
    np.testing.assert_array_equal(coverage(scene, NAMES[1:], (32, 24)), expected)
    part = coverage(scene, NAMES[1:], (16, 12), Box(0.25, 0.5, 0.75, 1))
    np.testing.assert_array_equal(part, expected[:, 12:, 8:24])


def test_split_folders_are_optional_and_one_can_be_given_alone(tmp_path):
    assert read_scenes(mask_set(tmp_path / "a", ["1_25", "1_50", "2_75"])).sequences == ("1", "2")
    assert read_scenes(mask_set(tmp_path / "b") / "val").sequences == ("2",)


def test_an_operation_in_two_splits_is_all_training_data(tmp_path):
    data = read_scenes(mask_set(tmp_path, ["train/1_25", "val/1_50"]))
    assert list(data.splits) == ["train"]
    assert "near copies" in data.problems[0]


@pytest.mark.parametrize(
    ("mask", "message"),
    [(Image.new("RGB", (32, 24)), "RGB colours"), (Image.new("L", (24, 24)), "24 x 24 pixels")],
)
def test_a_wrong_mask_is_refused_when_it_is_used_or_if_it_is_the_first(tmp_path, mask, message):
    mask.save(mask_set(tmp_path) / "train/masks/1_50.png")
    scene = read_scenes(tmp_path).scenes[1]
    with pytest.raises(SurgscribeError, match=message):
        coverage(scene, NAMES[1:], (8, 8))
    mask.save(tmp_path / "train/masks/1_25.png")
    with pytest.raises(SurgscribeError, match=message):
        read_scenes(tmp_path)


@pytest.mark.parametrize(
    ("file", "message"),
    [("classes.txt", "nothing names their classes"), ("val/images/2_25.jpg", "no image for")],
)
def test_missing_files_are_named(tmp_path, file, message):
    (mask_set(tmp_path / "set") / file).unlink()
    with pytest.raises(SurgscribeError, match=message):
        read_scenes(tmp_path / "set")
