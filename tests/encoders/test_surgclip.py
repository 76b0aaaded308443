import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders import embed_windows, load_encoder, surgclip, unit_length
from surgscribe.video.sources import ImageSequence
from tests.encoders.tiny import TEXTS, pictures

LENGTHS = [1, 8, 16, 32]


@pytest.fixture
def recording(tmp_path):
    for time, picture in enumerate(pictures(12)):
        picture.save(tmp_path / f"{time}.png")
    return ImageSequence.from_folder(tmp_path)


def window_at_five(recording, length):
    return [recording.paths[n] for n in np.clip(np.arange(length) + 5 - length // 2, 0, 11)]


def our_scores(weights, recording):
    encoder = load_encoder(f"surgclip:{weights}")
    windows = embed_windows(encoder, recording, [5], LENGTHS)
    return np.vstack(list(windows.values())) @ unit_length(encoder.embed_texts(TEXTS)).T


def test_scores_equal_those_of_the_whole_package(surgclip_weights, recording):
    if not (python := os.environ.get("SURGSCRIBE_TEST_SURGCLIP_PYTHON")):
        pytest.skip("needs a Python with surgclip, torchvision and transformers 4.30")
    folder = surgclip_weights.parent
    job = {
        "settings": surgclip.package_module("config")._MODEL_DEFAULTS[surgclip.MODEL],
        "texts": TEXTS,
        "windows": [list(map(str, window_at_five(recording, length))) for length in LENGTHS],
    }
    (folder / "job.json").write_text(json.dumps(job))
    output = subprocess.check_output(
        [python, Path(__file__).with_name("surgclip_reference.py"), folder],
        env={**os.environ, "SURGCLIP_CACHE": str(folder)},
    )
    np.testing.assert_allclose(
        our_scores(surgclip_weights, recording), json.loads(output), atol=1e-5
    )


@torch.no_grad()
def test_scores_equal_the_networks_own_similarity(surgclip_weights, recording):
    from transformers import BatchEncoding

    model = surgclip.untrained_model(surgclip.package_module("config").get_config(surgclip.MODEL))
    model.load_state_dict(torch.load(surgclip_weights))
    ids = torch.tensor([[2, 5, 6] + [0] * 74])  # [CLS] a hook
    tokens = BatchEncoding({"input_ids": ids, "attention_mask": ids > 0})
    frames = np.array([picture.resize((224, 224)) for picture in pictures(12)])
    clip = torch.tensor(frames[1:9]).permute(0, 3, 1, 2)[None] / 127.5 - 1
    expected = model.eval()(clip, tokens)[0].item() * model.temp.item()
    assert our_scores(surgclip_weights, recording)[1, 0] == pytest.approx(expected, abs=1e-5)


def test_the_packages_own_download_is_found(surgclip_weights, monkeypatch):
    monkeypatch.setenv("SURGCLIP_CACHE", str(surgclip_weights.parent))
    assert load_encoder("surgclip").key == load_encoder(f"surgclip:{surgclip_weights}").key


def test_the_released_weights_are_read_where_the_hub_put_them(
    surgclip_weights, tmp_path, monkeypatch
):
    monkeypatch.setenv("SURGCLIP_CACHE", str(own := tmp_path / "package-cache"))
    on_the_hub = {("aleperez24/SurgCLIP", "surgclip_beta.pth"): surgclip_weights}
    monkeypatch.setattr(surgclip, "hub_file", lambda *place: on_the_hub[place])
    monkeypatch.setattr(surgclip.package_module("download"), "download_weights", None)
    assert load_encoder("surgclip").key == load_encoder(f"surgclip:{surgclip_weights}").key
    assert not list(own.glob("*"))


@pytest.mark.parametrize(
    ("content", "message"),
    [({"temp": torch.ones(())}, "lacks the weights"), ({"call": print}, "Cannot load")],
)
def test_partial_checkpoints_and_pickled_code_are_refused(surgclip_weights, content, message):
    torch.save(content, surgclip_weights)
    with pytest.raises(SurgscribeError, match=message):
        load_encoder(f"surgclip:{surgclip_weights}").embed_images(pictures(1))


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setattr(surgclip, "_ALIAS", "_not_yet_imported")
    monkeypatch.setattr(surgclip.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(SurgscribeError, match=r"surgscribe\[surgclip\]"):
        load_encoder("surgclip")
