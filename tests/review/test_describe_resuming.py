"""A run that is killed, stopped or repeated loses nothing, and leaves no picture behind."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from surgscribe import Library, describe
from surgscribe.perception.backbone import BATCH
from surgscribe.review.describing.files import ALL_FILES
from surgscribe.review.describing.journal import Journal
from tests.cli.test_faults import full_disk
from tests.cluster import wait_until
from tests.films import contents, write_operation


@pytest.fixture(scope="module")
def alone(film, tmp_path_factory):
    return describe(film.model, film.video, tmp_path_factory.mktemp("alone")).out


@pytest.fixture
def cache(tmp_path, monkeypatch):
    for name, folder in (("SURGSCRIBE_CACHE", "cache"), ("TMPDIR", "temporary")):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv(name, str(tmp_path / folder))
    return tmp_path / "cache"


def journals(cache):
    return list(cache.rglob("describing-*.sqlite"))


def assert_no_picture_and_nothing_open(folder):
    for path in filter(os.path.isfile, folder.rglob("*")):
        content = path.read_bytes()
        assert b"JFIF" not in content, path
        assert b"/9j/" not in content, path
        is_private = any(not place.stat().st_mode & 0o077 for place in (path, path.parent))
        assert is_private or not content, path


def test_a_killed_run_leaves_no_picture_and_ends_as_one_left_alone(film, cache, tmp_path_factory):
    folder, out = tmp_path_factory.mktemp("long"), cache.with_name("killed")
    write_operation(video := folder / "long.mp4", seconds=90, rate=1)

    def frames_done():
        for path in journals(cache):
            with suppress(sqlite3.Error), closing(sqlite3.connect(path)) as database:
                return database.execute("SELECT count(*) FROM entries").fetchone()[0]
        return 0

    command = [sys.executable, "-m", "surgscribe", "describe", film.model, video, "--out", out]
    with subprocess.Popen(command) as process:
        wait_until(lambda: frames_done() > BATCH)
        process.kill()
    assert not (out / "long").exists()
    assert_no_picture_and_nothing_open(cache.parent)
    describe(film.model, video, out)
    assert contents(out / "long") == contents(describe(film.model, video, folder).out / "long")
    assert not journals(cache)


def test_a_full_disk_leaves_no_picture(cli, film, cache):
    with full_disk(20_000):
        outcome = cli("describe", film.model, film.video, "--out", cache.with_name("out"))
    assert (outcome.code, "space" in outcome.err) == (2, True)
    assert_no_picture_and_nothing_open(cache.parent)


@pytest.mark.parametrize("damage", [None, slice(0, 100), slice(12_000, 30_000), "while running"])
def test_a_stopped_run_resumes_and_repeats_what_was_damaged(
    film, alone, cache, monkeypatch, damage
):
    out, add, added = cache.with_name("out"), Journal.add, []

    def counting(self, seen):
        if len(added) == stop_at:
            raise KeyboardInterrupt
        if damage == "while running" and len(added) == 32:
            journals(cache)[0].write_bytes(b"damaged" * 999)
        added.extend(seen)
        return add(self, seen)

    monkeypatch.setattr(Journal, "add", counting)
    stop_at = 16
    with pytest.raises(KeyboardInterrupt):
        describe(film.model, film.video, out)
    if isinstance(damage, slice):
        content = bytearray(journals(cache)[0].read_bytes())
        content[damage] = b"\x55" * (damage.stop - damage.start)
        journals(cache)[0].write_bytes(content)
    stop_at = None
    describe(film.model, film.video, out)
    assert (len(added) > 40) == bool(damage)
    assert contents(out / "operation") == contents(alone / "operation")


def test_a_cluster_gives_the_local_result_though_a_worker_dies(film, cluster, tmp_path):
    for seed in range(3):
        write_operation(tmp_path / f"videos/{seed}.mp4", seconds=30, seed=seed, rate=1)
    describe(film.model, tmp_path / "videos", tmp_path / "local")
    with cluster.losing_a_worker(once=lambda: list(tmp_path.glob("spread/.*.lock"))):
        result = describe(
            film.model, tmp_path / "videos", tmp_path / "spread", scheduler=cluster.address
        )
    assert result.names == ["0", "1", "2"]
    assert contents(tmp_path / "spread") == contents(tmp_path / "local")
    hits = (Library(tmp_path / name).search("hook") for name in ("local", "spread"))
    local, spread = ([replace(hit, folder=None) for hit in some] for some in hits)
    assert local == spread != []


@pytest.mark.parametrize(
    "lost", [".recordings", "operation/report.html", "operation/.surgscribe.json"]
)
def test_edits_survive_without_force(cli, film, alone, tmp_path, lost):
    out = shutil.copytree(alone, tmp_path / "out", symlinks=True)
    (out / "operation/segments.csv").write_text("corrected")
    (out / lost).rename(tmp_path / "lost")
    for more in ((), ("--evidence-from", film.footage), ("--fps", 2)):
        outcome = cli("describe", film.model, film.video, "--out", out, *more)
        assert (outcome.code == 0) == (lost == ".recordings" and not more)
        assert "--force" in outcome.err
        assert (out / "operation/segments.csv").read_text() == "corrected"


@pytest.mark.parametrize("names", [*([n] for n in ALL_FILES), [".surgscribe.json"], None], ids=str)
def test_force_repairs_what_was_cut_off(film, tmp_path, names):
    write_operation(video := tmp_path / "case.mp4", seconds=5, rate=1)
    whole = contents(folder := describe(film.model, video, tmp_path / "out").out / "case")
    for name in names or whole:
        os.truncate(folder / name, len(whole[name]) // 2)
    result = describe(film.model, video, folder.parent, force=True)
    assert (result.names, result.reused, result.failures) == (["case"], [], [])
    assert contents(folder) == whole
    assert Library(folder.parent).search("grasper")
