import json
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Box
from surgscribe.encoders import load_encoder, unit_length
from surgscribe.encoders.crops import embed_crops
from tests.encoders.tiny import FAMILIES, TEXTS, pictures, save_model, tokenizer

SIGLIP = "google/siglip-base-patch16-224"


def exact(folder):
    return load_encoder(str(folder), precision="float32")


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_vectors_are_those_of_the_model_with_its_own_processor(tiny, family):
    folder, model, processor = tiny(family)
    encoder, inputs = exact(folder), processor(images=pictures(5), return_tensors="pt")
    vectors = encoder.embed_images(pictures(5))
    if encoder.has_text:
        tokens = tokenizer(family)(TEXTS, padding="max_length", truncation=True, max_length=12)
        output = model(**inputs, **tokens.convert_to_tensors("pt"))
        texts = unit_length(encoder.embed_texts(TEXTS))
        np.testing.assert_allclose(texts, output.text_embeds, atol=1e-5)
        np.testing.assert_allclose(unit_length(vectors), output.image_embeds, atol=1e-5)
    else:
        output = model.base_model(**inputs)
        pooled = output.last_hidden_state[:, 0] if family == "vit" else output.pooler_output
        np.testing.assert_allclose(vectors, pooled.flatten(1), atol=1e-5)


@pytest.mark.parametrize("family", ["clip", "siglip", "dinov2", "vit", "resnet"])
def test_patches_lie_where_they_are_in_the_picture(tiny, family):
    plain = Image.new("RGB", (200, 100), "grey")
    marked = plain.copy()
    marked.paste("red", (180, 0, 200, 20))
    pooled, grid = exact(tiny(family)[0]).embed_patches([plain, marked, plain], (80, 40))
    assert (len(pooled), grid.shape[:3]) == (3, (3, 5, 10))
    change = np.linalg.norm(grid[1] - grid[0], axis=-1)
    assert np.unravel_index(change.argmax(), change.shape) == (0, 9)


@pytest.mark.parametrize("family", ["clip", "siglip", "dinov2", "vit", "resnet"])
def test_a_copy_of_the_network_gives_the_same_features_and_can_be_tuned(tiny, family):
    encoder, images, size = exact(tiny(family)[0]), pictures(5), (48, 32)
    frozen = encoder.embed_for_detector(images, size)
    pixels = torch.from_numpy(encoder.prepare_batch(images, size)["pixel_values"])
    for row, image in zip(pixels, images, strict=True):
        assert np.array_equal(row, encoder.prepare_whole(image.resize(size))["pixel_values"][0])
    network = encoder.trainable_network()
    for features, expected in zip(network(pixels), frozen, strict=True):
        np.testing.assert_allclose(features.detach(), expected, atol=1e-4)

    def loss():
        return sum(features[..., 0].square().mean() for features in network(pixels))

    (before := loss()).backward()
    torch.optim.SGD(network.parameters(), lr=1e-5).step()
    assert loss() < before
    assert np.array_equal(encoder.embed_for_detector(images, size).grid, frozen.grid)


def test_the_key_follows_content_and_not_place(tiny, tmp_path):
    folder = shutil.copytree(tiny("siglip")[0], tmp_path / "copy")
    keys = [exact(folder).key, load_encoder(str(folder), precision="bfloat16").key]
    assert keys[0] == exact(tiny("siglip")[0]).key
    save_model("siglip", folder, seed=1)
    keys.append(exact(folder).key)
    settings = folder / "preprocessor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"resample": 0}))
    keys.append(exact(folder).key)
    assert len(set(keys)) == 4

    before = exact(folder).embed_texts(["hook"])
    words = folder / "tokenizer.json"
    words.write_text(words.read_text().replace('"hook"', '"loop"'))
    assert not np.allclose(exact(folder).embed_texts(["hook"]), before)


def test_a_cached_job_imports_no_pytorch(tiny, tmp_path, cli):
    pictures(1)[0].save(tmp_path / "0.png")
    arguments = ["embed", str(tmp_path), "--encoder", str(tiny("siglip")[0]), "--json"]
    assert cli(*arguments).json["encoded"] == 1
    code = "import sys; sys.modules['torch'] = None; from surgscribe.cli import main; main()"
    output = subprocess.check_output([sys.executable, "-c", code, *arguments])
    assert json.loads(output)["encoded"] == 0


def test_a_downloaded_model_loads_without_the_network(tiny, tmp_path, monkeypatch):
    repository = tmp_path / "models--lab--model"
    shutil.copytree(tiny("siglip")[0], repository / "snapshots" / "abc")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)

    def offline(*_, **__):
        assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
        raise OSError("no network")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    assert exact("lab/model").embed_images(pictures(1)).shape == (1, 32)
    with pytest.raises(SurgscribeError, match=r"lab/other is not on disk.*no network"):
        exact("lab/other")


def drop_a_weight(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["layernorm.bias"]
    save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (drop_a_weight, "lacks the weights layernorm.bias"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "Cannot load"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "preprocessor_config"),
        (lambda folder: (folder / "config.json").write_text("{"), "not valid JSON"),
        (shutil.rmtree, "is not a folder"),
    ],
)
def test_a_broken_model_is_named(tiny, tmp_path, harm, message):
    harm(folder := shutil.copytree(tiny("dinov2")[0], tmp_path / "model"))
    with pytest.raises(SurgscribeError, match=message):
        exact(folder).embed_images(pictures(1))


@torch.no_grad()
def test_real_siglip_matches_its_processor_and_tokenizer(real_data):
    image = Image.open(next((real_data / "cholect50").rglob("*.jpg")))
    processor = transformers.AutoProcessor.from_pretrained(SIGLIP, backend="pil")
    inputs = processor(text=TEXTS, images=image, padding="max_length", truncation=True)
    output = transformers.AutoModel.from_pretrained(SIGLIP)(**inputs.convert_to_tensors("pt"))
    encoder = exact(SIGLIP)
    vectors = np.vstack([encoder.embed_images([image]), encoder.embed_texts(TEXTS)])
    expected = torch.cat([output.image_embeds, output.text_embeds])
    np.testing.assert_allclose(unit_length(vectors), expected, atol=1e-5)


@torch.no_grad()
def test_real_resnet_sees_the_whole_crop(real_data):
    path = real_data / "cholect50" / "videos" / "VID68" / "000016.jpg"
    crop = Image.open(path).crop((387, 0, 774, 217)).resize((224, 224), Image.Resampling.BILINEAR)
    pixels = (np.asarray(crop) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = transformers.AutoModel.from_pretrained("microsoft/resnet-18")
    expected = model(torch.tensor(pixels).float().permute(2, 0, 1)[None]).pooler_output.flatten(1)
    (vectors,) = embed_crops(exact("microsoft/resnet-18"), [(path, [Box(0.5, 0, 1, 0.5)])])
    np.testing.assert_allclose(vectors, expected, atol=1e-4)
