"""What commands do when the disk fills, the output closes, or they are told to stop."""

import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from surgscribe.encoders import load_encoder
from tests.cluster import ROOT, wait_until
from tests.recognition.test_probe import noisy
from tests.video.clips import write_video

WRITERS = {
    "train": "train {scenes} --model lookup --inputs layout --out out/model --force",
    "caption": "caption {given}/model {scenes} --out out/captions.jsonl --force",
    "remember": "remember {given}/model {scenes} --split test --out out/model --force",
    "score": "score {given}/captions.jsonl {scenes} --metrics bleu4 --out out/scores.csv --force",
    "study": "study {given}/plan.toml {scenes} --out out",
    "frames": "frames {given}/v0.mp4 --out out/frames --force",
    "embed": "embed {given}/v0.mp4 --encoder precomputed:{given}/labels --out out/vectors --force",
    "probe": "probe {given}/labels --task phase --encoder precomputed:{given}/labels "
    "--percent 100 --out out/result --save out/probe --force",
    "describe": "describe {film.model} {film.video} --fps 0.5 --out out --force",
    "search": "search {library} clipping --limit 1 --clips out --force",
}


@pytest.fixture(scope="module")
def given(synthetic, tmp_path_factory):
    from surgscribe import train

    folder = tmp_path_factory.mktemp("given")
    model = train(synthetic, folder / "model", model="lookup", inputs="layout")
    model.caption(synthetic).save(folder / "captions.jsonl")
    (folder / "plan.toml").write_text(
        'inputs = "layout"\nseeds = [1]\nmethods.lookup = {}\n'
        'report = [{kind = "scores", title = "Scores"}]'
    )
    write_video(folder / "v0.mp4", 100)
    noisy(folder / "labels")
    return folder


@pytest.fixture(scope="module")
def library(film, tmp_path_factory):
    from surgscribe import describe

    return describe(film.model, film.video, tmp_path_factory.mktemp("library")).out


@contextmanager
def full_disk(room=16):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_explained_and_loses_nothing(
    name, cli, given, synthetic, film, library, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    places = {"given": given, "scenes": synthetic.path, "film": film, "library": library}
    command = [word.format(**places) for word in WRITERS[name].split()]
    assert (first := cli(*command)).code == 0, first.err
    if name == "describe":  # Or it would find its work done.
        command[command.index("0.5")] = "0.25"
    before = contents(tmp_path)
    with full_disk():
        outcome = cli(*command)
    assert outcome.code == 2
    assert "space" in outcome.err.splitlines()[-1]
    assert ".partial-" not in outcome.err
    assert contents(tmp_path) == before
    assert cli(*command).code == 0


def start(*arguments, environment=(), **options):
    inherited = {k: v for k, v in os.environ.items() if k != "PYTHONUNBUFFERED"}
    return subprocess.Popen(
        [sys.executable, "-m", "surgscribe", *map(str, arguments)],
        env=inherited | {"PYTHONPATH": str(ROOT), **dict(environment)},
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def ending(process):
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


@pytest.mark.parametrize("command", ["--help", "inspect"])
def test_a_closed_pipe_ends_quietly(command, synthetic):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(command, synthetic.path, stdout=writing)
    os.close(writing)
    assert ending(process) == (1, "")


def test_output_redirected_to_a_full_disk_is_an_error(tmp_path):
    with (tmp_path / "version").open("w") as file:
        file.write("x" * 16)
        file.flush()
        with full_disk():
            process = start("--version", stdout=file, environment={"PYTHONDONTWRITEBYTECODE": "1"})
    assert ending(process) == (2, "Error: Cannot read or write: File too large.\n")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_that_the_next_does_not_clear(stop, cli, tmp_path):
    video, out = tmp_path / "video.mp4", tmp_path / "out" / "vectors"
    write_video(video, 1000)
    process = start(
        *("embed", video, "--encoder", "slow", "--fps", 25, "--out", out),
        environment={"SURGSCRIBE_PLUGINS": str(ROOT / "tests/encoders/plugin.py")},
        # A shell that starts the tests in the background has them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: any(out.parent.glob(".partial-*-new")))
    process.send_signal(stop)
    is_killed = stop == signal.SIGKILL
    assert ending(process) == (-stop if is_killed else 128 + stop, "")
    assert any(out.parent.iterdir()) == is_killed
    assert cli("frames", video, "--fps", 0.1, "--out", out).code == 0
    assert list(out.parent.iterdir()) == [out]


def test_a_scheduler_that_cannot_be_used_gives_one_line(given):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{closed.getsockname()[1]}"
        process = start("embed", given / "v0.mp4", "--encoder", "any", "--scheduler", address)
        code, errors = ending(process)
    assert (code, len(errors.splitlines())) == (2, 1)
    assert f"Cannot reach a Dask scheduler at {address!r}" in errors


def test_a_hub_that_cannot_be_reached_is_explained(given, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        process = start(
            "embed", given / "v0.mp4", "--encoder", "lab/model", environment=environment
        )
        code, errors = ending(process)
    assert code == 2
    assert "lab/model is not on disk, and cannot be had from Hugging Face" in errors


def test_a_downloaded_model_asks_nothing_of_the_network(cli, given, tmp_path, monkeypatch):
    from tests.encoders.tiny import save_model

    repository, asked = tmp_path / "models--lab--model", []
    for folder in ("snapshots/abc", "refs"):
        (repository / folder).mkdir(parents=True)
    save_model("siglip", repository / "snapshots/abc")
    (repository / "refs/main").write_text("abc")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))

    def refuse(*arguments, **_):
        asked.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    assert cli("embed", given / "v0.mp4", "--encoder", "lab/model", "--json").json["encoded"] == 4
    assert load_encoder("lab/model").embed_texts(["a clip"]).shape == (1, 32)
    assert asked == []
