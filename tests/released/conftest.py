import tarfile

import pytest

from surgscribe.encoders.registry import ENCODERS
from tests.released.make import HERE, SECOND


@pytest.fixture
def commit():
    return SECOND


@pytest.fixture(autouse=True)
def unpacked(commit, tmp_path, monkeypatch):
    """Work among what `commit` wrote."""
    with tarfile.open(HERE / f"{commit}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SURGSCRIBE_PLUGINS", "plugin.py")
    yield
    ENCODERS.pop("thumbnail", None)
