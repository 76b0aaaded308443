import json
import os
import tarfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

from surgscribe.cli import main
from surgscribe.datasets.scenes import read_scenes

# The tests' models are too small to gain from threads. This reaches PyTorch, which loads later.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SURGSCRIBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not (folder := os.environ.get("SURGSCRIBE_TEST_DATA")):
        pytest.skip("SURGSCRIBE_TEST_DATA is not set")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def real_labels(real_data, tmp_path_factory):
    """Unpack `labels/<name>.tar.xz` once, and return its folder."""

    @cache
    def unpack(name):
        folder = tmp_path_factory.mktemp("labels")
        with tarfile.open(real_data / "labels" / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder / name

    return unpack


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process, as `surgscribe` would."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def _cluster(tmp_path_factory):
    from tests.cluster import Cluster

    plugin = Path(__file__).with_name("encoders") / "plugin.py"
    with Cluster(
        tmp_path_factory.mktemp("cluster"), {"SURGSCRIBE_PLUGINS": str(plugin)}
    ) as started:
        yield started


@pytest.fixture
def cluster(_cluster):
    """A scheduler at `cluster.address`, and two worker processes of one thread each.

    The workers know the encoders of `tests/encoders/plugin.py`.
    """
    _cluster.scale(2)
    return _cluster


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """Four short synthetic cases; the last is the test split."""
    from tests.scenes import procedure

    return procedure(tmp_path_factory.mktemp("procedure"))


@pytest.fixture(scope="session")
def endovis(real_data):
    return read_scenes(real_data / "endovis18")


@pytest.fixture(scope="session")
def film(tmp_path_factory):
    """Drawn videos, a model with a detector that trained on them, and a new operation."""
    from tests.films import Film

    return Film(tmp_path_factory.mktemp("film"))
