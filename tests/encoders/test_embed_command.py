from importlib.metadata import EntryPoint

import numpy as np
import pytest

from surgscribe.core.errors import SurgscribeError
from surgscribe.encoders import embed_windows, load_encoder, register_encoder, registry
from surgscribe.video.sources import VideoFile
from tests.encoders.toys import FrameNumber, MeanColour, coloured
from tests.video.clips import write_video

PLUGIN = """
from surgscribe.encoders import register_encoder
from tests.encoders.toys import FrameNumber, WindowEnds

register_encoder("number", lambda request: FrameNumber())
register_encoder("ends", lambda request: WindowEnds())
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "ENCODERS", dict(registry.ENCODERS))
    (tmp_path / "plugin.py").write_text(PLUGIN)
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


def test_installed_packages_may_add_encoders(monkeypatch):
    entry = EntryPoint("lab", f"{__name__}:lab_encoder", "surgscribe.encoders")
    monkeypatch.setattr(registry, "entry_points", lambda **query: [entry] * entry.matches(**query))
    assert load_encoder("lab:large", device="cpu").request == ("large", "cpu", "auto")
    with pytest.raises(SurgscribeError, match="already an encoder"):
        register_encoder("lab", lab_encoder)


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
