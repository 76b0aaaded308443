import pytest

from tests.recognition import shades


@pytest.fixture(autouse=True)
def shades_encoder(monkeypatch):
    shades.register(monkeypatch)
