import numpy as np
import pytest
import torch
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders import int8, kernels, load_encoder, networks, onednn, unit_length
from surgscribe.encoders.hardware import choose_device
from surgscribe.encoders.precision import least_cosine
from tests.encoders.tiny import pictures

SIGLIP = "google/siglip-base-patch16-224"
STRAYING = ("VID75/001775", "VID70/000914", "VID70/000196", "VID70/000175")
needs_int8 = pytest.mark.skipif(
    not onednn.can_run("int8", torch.device("cpu")), reason="needs x86 AVX2"
)


def int8_error(layer, inputs):
    with torch.no_grad():
        exact, rounded = layer(inputs), int8.Int8Linear(layer, int8.Rounder())(inputs)
    return ((rounded - exact).norm(dim=-1) / exact.norm(dim=-1)).max()


@needs_int8
def test_int8_copes_with_huge_channels_and_tokens():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 64), torch.randn(2, 9, 256)
    inputs[..., 7] *= 50
    inputs[0, 0] *= 1000
    inputs[1, 1] = 0
    layer.weight.data[:, 7] /= 50
    assert int8_error(layer, inputs) < 0.2
    assert int8_error(layer, torch.randn(2, 9, 256)) < 0.02


@needs_int8
def test_int8_does_not_overflow_on_the_largest_products():
    extreme = int8.Rounder().turn(torch.eye(32)).sum(1)  # Turned, this is all ones.
    layer = torch.nn.Linear(32, 2, bias=False)
    layer.weight.data = torch.stack([extreme, -extreme])
    assert int8_error(layer, extreme[None]) < 0.01


@pytest.mark.parametrize(
    "precision", ["bfloat16", *(pytest.param(p, marks=needs_int8) for p in ("half-int8", "int8"))]
)
@pytest.mark.parametrize("family", ["clip", "siglip", "dinov2"])
def test_lower_precisions_are_close_and_ignore_their_batch(tiny, family, precision):
    exact, fast = (
        load_encoder(str(tiny(family)[0]), device="cpu", precision=name)
        for name in ("float32", precision)
    )
    vectors, expected = fast.embed_images(pictures(4)), exact.embed_images(pictures(4))
    assert not np.array_equal(vectors, expected)
    assert least_cosine(vectors, expected) >= (0.995 if precision == "int8" else 0.999)
    assert least_cosine(fast.embed_images(pictures(1)), vectors[:1]) > 0.99999
    assert fast.key != exact.key


@pytest.mark.parametrize(
    ("family", "bfloat16", "least", "expected"),
    [
        ("siglip", True, 0.9995, "bfloat16"),
        pytest.param("siglip", False, 0.9995, "half-int8", marks=needs_int8),
        ("siglip", False, 1.1, "float32"),  # The model fails its trial.
        ("resnet", False, 0.9995, "float32"),
    ],
)
def test_auto_takes_the_fastest_faithful_precision(
    tiny, monkeypatch, family, bfloat16, least, expected
):
    monkeypatch.setattr(kernels, "has_fast_bfloat16", lambda _: bfloat16)
    monkeypatch.setattr(networks, "LEAST_COSINE", least)
    auto, named = (
        load_encoder(str(tiny(family)[0]), device="cpu", precision=name)
        for name in ("auto", expected)
    )
    assert (auto.precision, auto.key) == (expected, named.key)
    assert np.array_equal(auto.embed_images(pictures(2)), named.embed_images(pictures(2)))


@needs_int8
def test_auto_keeps_float32_where_a_model_cannot_take_int8(tiny, monkeypatch):
    monkeypatch.setattr(kernels, "has_fast_bfloat16", lambda _: False)
    monkeypatch.setattr(int8.Int8Linear, "forward", lambda layer, _: layer.weight)
    encoder = load_encoder(str(tiny("clip")[0]), device="cpu")
    assert encoder.precision == "float32"
    assert len(encoder.embed_images(pictures(1))) == 1


def test_what_cannot_run_is_refused(tiny):
    with pytest.raises(SurgscribeError, match="int8 needs a transformer"):
        load_encoder(str(tiny("resnet")[0]), precision="int8").embed_images(pictures(1))
    with pytest.raises(SurgscribeError, match="cannot be used here"):
        choose_device("abacus")


def test_real_siglip_stays_close_by_default_and_in_bfloat16(real_data):
    # Frames that stray when the early blocks, or attention's scores, are rounded too.
    videos = real_data / "cholect50" / "videos"
    images = [Image.open(videos / f"{name}.jpg") for name in STRAYING]
    exact = load_encoder(SIGLIP, precision="float32").embed_images(images)
    assert least_cosine(load_encoder(SIGLIP).embed_images(images), exact) >= 0.999
    emulated = load_encoder(SIGLIP, precision="bfloat16").embed_images(images[:2])
    assert least_cosine(emulated, exact[:2]) >= 0.999


def test_real_dinov2_keeps_its_patches_at_the_roughest(real_data):
    frames = [Image.open(real_data / f"cholect50/videos/{name}.jpg") for name in STRAYING[:2]]
    exact, rough = (
        load_encoder("facebook/dinov2-small", precision=p) for p in ("float32", "bfloat16")
    )
    rough._is_roughest = True
    grids = [
        one.embed_for_detector(frames, (336, 196))[1].reshape(-1, 768) for one in (exact, rough)
    ]
    assert np.mean((unit_length(grids[0]) * unit_length(grids[1])).sum(axis=1)) > 0.995
