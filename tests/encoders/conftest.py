import importlib.util
from functools import cache

import pytest


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SURGSCRIBE_CACHE", str(tmp_path / ".cache"))


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A family's folder, with the model and processor that were saved there."""
    from tests.encoders.tiny import save_model

    @cache
    def build(family):
        folder = tmp_path_factory.mktemp(family)
        return folder, *save_model(family, folder)

    return build


@pytest.fixture
def surgclip_weights(tmp_path, monkeypatch):
    """A checkpoint with random weights for the real package's network, made small."""
    if not importlib.util.find_spec("surgclip"):
        pytest.skip("needs the surgclip package")
    import torch

    from surgscribe.encoders import surgclip
    from tests.encoders.tiny import shrink_surgclip

    folder = tmp_path / "surgclip-weights"
    folder.mkdir()
    config = surgclip.package_module("config")
    settings = shrink_surgclip(folder, config._MODEL_DEFAULTS[surgclip.MODEL])
    monkeypatch.setitem(config._MODEL_DEFAULTS, surgclip.MODEL, settings)
    monkeypatch.setattr(surgclip, "hub_file", lambda _, file: folder / file)
    torch.manual_seed(0)
    state = surgclip.untrained_model(config.get_config(surgclip.MODEL)).state_dict()
    for values in state.values():  # The temporal layers start at zero, which would hide them.
        values.add_(torch.randn_like(values) * 0.1)
    torch.save(state, folder / "SurgCLIP-B.pth")
    return folder / "SurgCLIP-B.pth"
