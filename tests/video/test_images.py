import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.video import images
from surgscribe.video.images import open_image

GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(GREY)),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("deep.tif", Image.fromarray((GREY.astype(np.uint16) * 257).astype(">u2"))),
        ("alpha.png", Image.fromarray(GREY).convert("RGBA")),
        ("grey alpha é.PNG", Image.fromarray(GREY).convert("LA")),
        ("palette.bmp", Image.fromarray(GREY).convert("P")),
    ],
)
def test_every_kind_gives_the_same_rgb(tmp_path, name, image):
    image.save(tmp_path / name)
    assert np.array_equal(open_image(tmp_path / name), np.dstack([GREY] * 3))


def test_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(GREY).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(np.asarray(open_image(tmp_path / "a.png"))[..., 0], np.rot90(GREY, -1))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_image_is_named(tmp_path, suffix, share):
    path = tmp_path / f"a.{suffix}"
    Image.effect_noise((200, 200), 50).save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(SurgscribeError, match=f"a.{suffix} cannot be read"):
        open_image(path)


def test_missing_huge_and_floating_point_images(tmp_path, monkeypatch):
    with pytest.raises(SurgscribeError, match="No such file"):
        open_image(tmp_path / "a.tif")
    Image.fromarray(GREY.astype(np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(SurgscribeError, match=r"a\.tif.*32-bit"):
        open_image(tmp_path / "a.tif")
    monkeypatch.setattr(images, "MAX_PIXELS", 10)
    with pytest.raises(SurgscribeError, match="past the limit"):
        open_image(tmp_path / "a.tif")


def test_data_set_readers_do_not_pay_for_the_decoder():
    code = "import sys, surgscribe.video.sources; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
