import errno
import multiprocessing
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from surgscribe.core import staging
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.writing import (
    CONTENTS,
    changed_files,
    check_folder,
    files_written,
    is_whole,
    refuse_overwrite,
    staged_file,
    staged_folder,
    verify,
    write_text,
)
from tests.cluster import wait_until


def fill_the_disk(writing):
    with writing as staged:
        (staged / "marker" if staged.is_dir() else staged).write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_leaves_the_old_file_and_folder_whole(tmp_path):
    with staged_folder(tmp_path) as staged:
        (staged / "marker").write_text("old")
    for writing in (staged_file(tmp_path / "marker"), staged_folder(tmp_path)):
        with pytest.raises(SurgscribeError, match="No space left"):
            fill_the_disk(writing)
    assert [(file.name, file.read_text()) for file in tmp_path.glob("[!.]*")] == [("marker", "old")]
    assert not [*tmp_path.glob(".partial-*"), *tmp_path.parent.glob(".partial-*")]


@pytest.mark.parametrize("was_a_result", [False, True])
def test_a_folder_with_the_users_own_files_is_never_replaced(tmp_path, was_a_result):
    if was_a_result:
        with staged_folder(tmp_path) as staged:
            (staged / "marker").write_text("old")
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(SurgscribeError, match=r"would delete thesis\.tex"):
        fill_the_disk(staged_folder(tmp_path))
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def write(path, text):
    with staged_folder(path) as staged:
        for name in ("a", "b"):
            write_text(staged / name, text)


def texts(folder):
    return [(folder / name).read_text() for name in ("a", "b")]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(params=["one step", "two renames"])
def file_system(request, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(staging, "_exchange", lambda *_: False)
    return request.param


def is_killed(work, at):
    """Do `work` in a process that is killed at its `at`th change to the disk, if it has one."""
    changes = count(1)

    def die(event, _):
        is_change = event in ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        if is_change and next(changes) == at:
            os.kill(os.getpid(), signal.SIGKILL)

    def watched():
        sys.addaudithook(die)
        work()

    process = multiprocessing.get_context("fork").Process(target=watched)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def test_a_kill_at_any_moment_loses_nothing_and_the_next_run_cleans_up(tmp_path, file_system):
    out, seen = tmp_path / "out", set()
    for moment in count(1):
        write(out, "old")
        assert names(tmp_path) == ["out"]
        if not is_killed(lambda: write(out, "new"), moment):
            break
        if not out.exists():
            (visible,) = tmp_path.glob("out*")
            assert texts(visible) == ["old", "old"]
            seen.add("set aside")
        with pytest.raises(SurgscribeError, match="already exists"):
            check_folder(out, force=False)
        seen.add(" ".join(texts(out)))
    assert seen - {"set aside"} == {"old old", "new new"}
    if sys.platform == "linux":
        assert ("set aside" in seen) == (file_system == "two renames")


def test_leftovers_of_other_targets_go_but_work_in_progress_stays(tmp_path):
    (tmp_path / ".partial-0123abcd-frames").mkdir()
    (tmp_path / ".partial-0123abcd-frames" / "0.png").touch()
    kept = [".partial-0123abcd-model.previous", ".partial-notes"]
    for name in kept:
        (tmp_path / name).touch()
    with staged_file(tmp_path / "slow") as staged:
        staged.write_text("slow")
        staging._sweep.cache_clear()
        write_text(tmp_path / "quick", "quick")
    assert names(tmp_path) == [*kept, "quick", "slow"]


def test_work_cleared_by_a_machine_that_saw_no_lock_is_not_published(tmp_path):
    def cleared_midway():
        with staged_folder(tmp_path / "out") as staged:
            shutil.rmtree(tmp_path)
            write_text(staged / "b", "only half")

    with pytest.raises(SurgscribeError, match="file locks"):
        cleared_midway()
    assert names(tmp_path) == []


def test_the_second_of_two_writers_does_not_replace_the_firsts_result(tmp_path, caplog):
    caplog.set_level("INFO", "surgscribe")
    with ThreadPoolExecutor(1) as pool, staged_folder(tmp_path / "out") as staged:
        (staged / "a").write_text("first")
        second = pool.submit(write, tmp_path / "out", "second")
        wait_until(lambda: "Waiting for another process" in caplog.text)
    assert "Another process has just written" in str(second.exception())
    assert (tmp_path / "out/a").read_text() == "first"


def test_writers_that_replace_one_folder_never_mix(tmp_path):
    write(tmp_path / "out", "old")

    def rewrite(text):
        for _ in range(10):
            write(tmp_path / "out", text)

    context = multiprocessing.get_context("fork")
    writers = [context.Process(target=rewrite, args=[text]) for text in "xyz"]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0, 0, 0]
    assert texts(tmp_path / "out") in (["x", "x"], ["y", "y"], ["z", "z"])
    assert names(tmp_path) == ["out"]


@pytest.mark.parametrize("target", ["video.mp4", "frames", "moved.mp4"])
def test_a_link_is_written_and_replaced_without_touching_its_target(tmp_path, target, file_system):
    (tmp_path / "frames").mkdir()
    for file in ("video.mp4", "frames/0.png"):
        (tmp_path / file).write_text("patient")
    for _ in range(2):
        with staged_folder(tmp_path / "out") as staged:
            (staged / "link").symlink_to(tmp_path / target)
        assert (tmp_path / "out/link").readlink() == tmp_path / target
        assert files_written(tmp_path / "out") == {"link/": ""}
    write(tmp_path / "out", "no link")
    assert names(tmp_path) == ["frames", "out", "video.mp4"]
    assert (tmp_path / "frames/0.png").read_text() == "patient"

    (tmp_path / "out/mine").symlink_to(tmp_path / target)
    with pytest.raises(SurgscribeError, match="would delete mine"):
        write(tmp_path / "out", "again")


def test_a_file_put_in_place_of_a_link_is_the_users(tmp_path):
    with staged_folder(tmp_path / "out") as staged:
        (staged / "link").symlink_to(tmp_path / "video.mp4")
    (tmp_path / "video.mp4").write_text("the only copy")
    (tmp_path / "video.mp4").replace(tmp_path / "out/link")
    assert is_whole(tmp_path / "out")
    with pytest.raises(SurgscribeError, match="would delete link"):
        write(tmp_path / "out", "again")


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(SurgscribeError, match="a device or a pipe"):
        write_text(pipe, "text")
    assert pipe.is_fifo()


def test_the_longest_name_can_be_written(tmp_path, file_system):
    for text in ("old", "new"):
        write(tmp_path / ("é" * 127), text)
    assert texts(tmp_path / ("é" * 127)) == ["new", "new"]


def test_changed_and_missing_files_are_told_apart(tmp_path):
    write(out := tmp_path / "out", "old")
    (out / "mine").write_text("never listed")
    assert (changed_files(out), is_whole(out)) == ([], True)
    (out / "a").write_text("by the user")
    (out / "b").unlink()
    assert (changed_files(out), is_whole(out)) == (["a"], False)
    with pytest.raises(SurgscribeError, match=r"out/a is incomplete or damaged. Mend it\."):
        verify(out, "Mend it.")
    with pytest.raises(SurgscribeError, match="out/b is missing"):
        verify(out, "Mend it.", only=["b"])


@pytest.mark.parametrize("text", ["", "{", "7", '{"format_version": 2, "files": 3}', "{}"])
def test_with_a_damaged_list_every_file_may_be_the_users(tmp_path, text):
    write(out := tmp_path / "out", "old")
    (out / CONTENTS).write_text(text)
    assert (changed_files(out), is_whole(out)) == ([], False)
    with pytest.raises(SurgscribeError, match="would delete a, b"):
        check_folder(out, force=True)


@pytest.mark.parametrize("check", [check_folder, refuse_overwrite])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("file/new/out", "file is not a folder"),
        ("loop/out", "loop is not a folder"),
        ("x" * 300, "too long"),
        (f"new/{'x' * 300}/out", "too long"),
    ],
)
def test_a_place_that_cannot_be_written_is_found_before_the_work(tmp_path, check, name, cause):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(SurgscribeError, match=f"Cannot write {tmp_path / name}: .*{cause}"):
        check(tmp_path / name, True)
    check(tmp_path / "new/deep/out", False)
    assert names(tmp_path) == ["file", "loop"]


@pytest.mark.parametrize("check", [check_folder, refuse_overwrite])
def test_so_is_a_read_only_disk(tmp_path, monkeypatch, check):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(os, "open", read_only)  # Permissions do not bind every user.
    with pytest.raises(SurgscribeError, match=f"Cannot write {tmp_path}/out: Read-only"):
        check(tmp_path / "out", False)


def test_so_are_a_folder_for_a_file_and_the_top_of_a_disk(tmp_path, monkeypatch):
    with pytest.raises(SurgscribeError, match="is a folder"):
        refuse_overwrite(tmp_path, force=False)
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path)
    with pytest.raises(SurgscribeError, match="the top of a disk"):
        check_folder(tmp_path, force=True)
