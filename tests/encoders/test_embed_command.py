import shutil
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest

from surgscribe.core import plugins
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.store import Store
from surgscribe.encoders import embed_windows, load_encoder, register_encoder, registry
from surgscribe.video.sources import VideoFile
from tests.encoders.toys import FrameNumber, MeanColour, coloured
from tests.video.clips import write_video


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "ENCODERS", dict(registry.ENCODERS))
    shutil.copy(Path(__file__).with_name("plugin.py"), tmp_path)  # Each file is run only once.
    monkeypatch.setenv("SURGSCRIBE_PLUGINS", str(tmp_path / "plugin.py"))


@pytest.fixture
def videos(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    write_video(folder / "a.mp4", 100)
    write_video(folder / "b.mp4", 50, first=500)
    return folder


@pytest.mark.parametrize("name", ["number", "ends"])
def test_a_second_run_encodes_nothing(cli, videos, name):
    first = cli("embed", videos, "--encoder", name, "--json").json
    assert (first["frames"], first["encoded"]) == ({"a": 4, "b": 2}, 6)
    assert "6 frames are in the cache, 0 of them newly" in (
        cli("embed", videos, "--encoder", name).out
    )


def test_an_export_reads_back_as_precomputed(cli, videos, tmp_path):
    command = ["embed", videos, "--encoder", "number", "--fps", 5, "--out", tmp_path / "out"]
    assert cli(*command).code == 0
    exported, direct = (
        embed_windows(encoder, VideoFile(videos / "b.mp4"), [0, 1.2], spacing=0.2)[16]
        for encoder in (load_encoder(f"precomputed:{tmp_path / 'out'}"), FrameNumber())
    )
    assert np.array_equal(exported, direct)
    assert "--force" in cli(*command).err
    (videos / "a.mp4").write_bytes(b"")
    assert cli(*command, "--force").code == 2
    assert (tmp_path / "out" / "a.npz").exists()


def test_one_bad_file_does_not_stop_the_rest(cli, videos):
    (videos / "a.mp4").write_bytes(b"")
    outcome = cli("embed", videos, "--encoder", "number")
    assert outcome.code == 2
    assert "a.mp4 is not a video" in outcome.err
    assert "2 frames are in the cache" in outcome.out


def test_recordings_with_one_name_are_not_exported_over_each_other(cli, videos, tmp_path):
    coloured(tmp_path / "A", ["red"])
    outcome = cli("embed", videos, tmp_path / "A", "--encoder", "number", "--out", tmp_path / "o")
    assert "Several recordings are called a" in outcome.err


def exported(folder):
    arrays = {file.name: np.load(file) for file in folder.glob("*.npz")}
    about = (folder / "embeddings.json").read_text()
    return about, {(name, key): one[key].tolist() for name, one in arrays.items() for key in one}


def test_two_workers_give_the_local_result_though_one_is_killed(
    cli, cluster, videos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_video(videos / "c.mp4", 100, first=200)
    command = ["embed", "videos", "--encoder", "slow", "--fps", 5, "--json", "--out"]
    with cluster.losing_a_worker(once=lambda: len(list(tmp_path.glob(".cache/*/*.sqlite"))) > 3):
        there = cli(*command, "there", "--scheduler", cluster.address).json
    assert cli(*command, "again").json["encoded"] == 0
    monkeypatch.setenv("SURGSCRIBE_CACHE", str(tmp_path / "other"))
    here = cli(*command, "here").json
    assert list(there["frames"].items()) == list(here["frames"].items())
    assert exported(tmp_path / "there") == exported(tmp_path / "here")


def test_workers_carry_on_past_a_bad_file_and_the_client_loads_nothing(
    cli, cluster, videos, monkeypatch
):
    monkeypatch.delenv("SURGSCRIBE_PLUGINS")
    (videos / "empty.mp4").touch()
    outcome = cli("embed", videos, "--encoder", "ends", "--scheduler", cluster.address)
    assert outcome.code == 2
    assert "empty.mp4 is not a video" in outcome.err
    assert "6 frames are in the cache, 6 of them newly" in outcome.out


@pytest.mark.parametrize(("hardware", "precision"), [("alike", "bfloat16"), ("unlike", "float32")])
def test_workers_agree_on_a_precision(cli, cluster, videos, hardware, precision):
    encoder = f"fast-on:{'all' if hardware == 'alike' else cluster.workers[0].pid}"
    report = cli("embed", videos, "--encoder", encoder, "--scheduler", cluster.address, "--json")
    assert report.json["precision"] == precision
    again = cli("embed", videos, "--encoder", encoder, "--precision", precision, "--json")
    assert again.json["encoded"] == 0


def test_an_encoders_relative_path_reaches_the_workers(cli, cluster, videos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("embed", videos, "--encoder", "number", "--out", "made").code == 0
    options = ["--encoder", "precomputed:made", "--scheduler", cluster.address, "--json"]
    assert cli("embed", videos, *options).json["frames"] == {"a": 4, "b": 2}


def test_a_cache_that_workers_do_not_share_is_refused(cli, cluster, videos, monkeypatch):
    monkeypatch.setattr(Store, "write", lambda *_: None)  # Nothing written here reaches them.
    outcome = cli("embed", videos, "--encoder", "number", "--scheduler", cluster.address)
    assert outcome.code == 2
    assert "SURGSCRIBE_CACHE to a folder on the shared disk" in outcome.err


def test_installed_packages_may_add_encoders(monkeypatch):
    entry = EntryPoint("lab", f"{__name__}:lab_encoder", "surgscribe.encoders")
    monkeypatch.setattr(plugins, "entry_points", lambda **query: [entry] * entry.matches(**query))
    assert load_encoder("lab:large", device="cpu").request == ("large", "cpu", "auto")


def test_registering_again_replaces():
    register_encoder("lab", lambda request: load_encoder("colours"))
    register_encoder("lab", lab_encoder)
    assert load_encoder("lab:small").request.argument == "small"


def lab_encoder(request):
    encoder = MeanColour()
    encoder.request = request
    return encoder


def test_a_name_never_runs_code(tmp_path):
    (script := tmp_path / "script.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in (str(script), f"{script}:encoder", "os:getcwd"):
        with pytest.raises(SurgscribeError):
            load_encoder(name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--encoder", "surgclp"], "Did you mean 'surgclip'"),
        (["--encoder", "number", "--precision", "half"], "Unknown precision"),
        (["--encoder", "number", "--window", 0], "A window holds"),
        (["--encoder", "number", "--fps", -1], "A rate of -1"),
    ],
)
def test_mistakes_are_explained(cli, videos, options, message):
    outcome = cli("embed", videos, *options)
    assert (outcome.code, outcome.err.count(message)) == (2, 1)
