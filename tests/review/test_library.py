import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import product

import pytest

from surgscribe import SurgscribeError
from surgscribe.core.writing import staged_folder
from surgscribe.review.library import Library, Request, indexing
from surgscribe.review.library import library as module
from tests.review.libraries import BLANK, places, segment, write_recording

HOOK, CLIP = segment("hook dissect liver 0.9"), segment("clip dissect liver 0.9")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "50% #1? é"
    for name in "ab":
        write_recording(folder, name, [HOOK, CLIP])
        Library(folder).add(name)
    return folder


@pytest.fixture
def parsed(folder, monkeypatch):
    """The recordings that are read from here on."""
    names, read = [], indexing.read_recording
    monkeypatch.setattr(
        indexing, "read_recording", lambda path: names.append(path.name) or read(path)
    )
    return names


def hooks(folder):
    return places(Library(folder).search("hook"))


def execute(folder, statement):
    with closing(sqlite3.connect(folder / "library.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def test_adding_again_replaces_and_is_otherwise_no_work(folder, parsed):
    before = (folder / "library.sqlite").read_bytes()
    Library(folder).add("a")
    assert (folder / "library.sqlite").read_bytes() == before
    write_recording(folder, "a", [BLANK, CLIP, HOOK])
    Library(folder).add("a")
    assert parsed == ["a"]
    assert hooks(folder) == "a2 b0"
    assert parsed == ["a"]


def test_folders_that_change_behind_its_back_are_noticed(folder):
    library = Library(folder)
    shutil.copytree(folder / "a", folder / "copy")
    shutil.copytree(folder / "a", folder / ".partial")
    (folder / "notes").mkdir()
    assert places(library.search("hook")) == "a0 b0 copy0"
    (folder / "a").rename(folder / "z")
    assert places(library.search("hook")) == "b0 copy0 z0"
    shutil.rmtree(folder / "copy")
    assert places(library.search("hook")) == "b0 z0"


def test_a_replacement_of_the_same_size_and_date_is_noticed(folder, tmp_path):
    new = write_recording(tmp_path, "a", [CLIP, HOOK])
    for file in new.iterdir():
        old = (folder / "a" / file.name).stat()
        assert file.stat().st_size == old.st_size
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    shutil.rmtree(folder / "a")
    new.rename(folder / "a")
    assert hooks(folder) == "a1 b0"


def test_a_deleted_recording_leaves_nothing_behind(folder):
    secret = segment("laser burn gut 1", caption="Zanzibar")
    write_recording(folder, "c", [secret], phrases={"instruments": {"laser": ["beam"]}})
    assert places(Library(folder).search("zanzibar beam")) == "c0"
    shutil.rmtree(folder / "c")
    assert Library(folder).find(Request("zanzibar beam")).not_understood == ("zanzibar", "beam")
    assert b"anzibar" not in (folder / "library.sqlite").read_bytes()


def test_a_copied_library_is_not_parsed_again(folder, tmp_path, parsed):
    moved = shutil.copytree(folder, tmp_path / "elsewhere")
    shutil.rmtree(folder)
    hit = Library(moved).search(like="a@0")[0]
    assert hit.url == f"{moved.as_uri()}/b/report.html#t=0"
    assert parsed == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.unlink(),
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(b"not a database" * 99),
        lambda file: file.write_bytes(file.read_bytes()[:70_000]),
        lambda file: file.write_bytes(file.read_bytes()[:40_000].ljust(file.stat().st_size, b"\0")),
        lambda file: execute(file.parent, "PRAGMA user_version = 99"),
        lambda file: execute(file.parent, "DROP TABLE postings"),
        lambda file: execute(file.parent, "DELETE FROM postings WHERE key LIKE '%/1'"),
        lambda file: execute(file.parent, "UPDATE postings SET value = x'ffffffffffffffff'"),
    ],
)
def test_a_damaged_database_is_rebuilt(folder, parsed, damage):
    damage(folder / "library.sqlite")
    assert hooks(folder) == hooks(folder) == "a0 b0"
    assert parsed == ["a", "b"]


def test_no_damaged_block_of_the_index_changes_an_answer(folder):
    def answers():
        queries = [{"query": "hook liver"}, {"query": "dissect"}, {"like": "b@10"}]
        return [Library(folder).search(**query) for query in queries]

    expected, sound = answers(), (file := folder / "library.sqlite").read_bytes()
    rng = random.Random(0)
    used = [at for at in range(0, len(sound), 256) if any(sound[at : at + 256])]
    for at, fill in product(used, [bytes(256), None]):
        flipped = bytes(byte ^ (rng.random() < 0.02) for byte in sound[at : at + 256])
        file.write_bytes(sound[:at] + (fill or flipped) + sound[at + 256 :])
        assert answers() == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda timeline: timeline.unlink(),
        lambda timeline: (timeline.unlink(), timeline.symlink_to("nowhere")),
        lambda timeline: (shutil.rmtree(timeline.parent), timeline.parent.symlink_to("nowhere")),
    ],
)
def test_every_search_warns_of_a_recording_that_cannot_be_read(folder, caplog, damage):
    damage(folder / "a" / "timeline.json")
    (folder / "notes").mkdir()
    assert hooks(folder) == hooks(folder) == "b0"
    assert [message.count("a/timeline.json") for message in caplog.messages] == [1, 1]


def test_damaged_embeddings_are_not_compared(folder, caplog):
    with staged_folder(folder / "c") as staged:
        shutil.copytree(folder / "a", staged, dirs_exist_ok=True)
    file = folder / "c/segments.safetensors"
    file.write_bytes(file.read_bytes()[:-8] + bytes(8))
    for _ in range(2):
        caplog.clear()
        assert {hit.recording for hit in Library(folder).search(like="a@0")} == {"a", "b"}
        assert "Left out c" in caplog.text
    assert hooks(folder) == "a0 b0 c0"


def test_another_programs_database_is_left_alone(folder):
    (folder / "library.sqlite").unlink()
    execute(folder, "CREATE TABLE books AS SELECT 'Emma' AS title")
    assert hooks(folder) == "a0 b0"
    assert execute(folder, "SELECT * FROM books") == [("Emma",)]


def test_a_broken_timeline_gives_no_stale_hits(folder, caplog):
    (folder / "a" / "timeline.json").write_text("{")
    assert hooks(folder) == hooks(folder) == "b0"
    assert caplog.text.count("timeline.json is not a timeline") == 2
    with pytest.raises(SurgscribeError, match="is not a timeline"):
        Library(folder).add("a")


@pytest.mark.parametrize("has_database", [True, False])
def test_a_read_only_library_is_searched_in_memory(folder, parsed, monkeypatch, has_database):
    """SQLite is told to refuse writing, as file permissions do not bind every user."""
    connect = module._connect

    def read_only(path):
        return connect(path if isinstance(path, str) else f"{path.as_uri()}?mode=ro")

    monkeypatch.setattr(module, "_connect", read_only)
    if not has_database:
        (folder / "library.sqlite").unlink()
    write_recording(folder, "a", [CLIP, HOOK])
    library = Library(folder)
    assert places(library.search("hook")) == places(library.search("hook")) == "a1 b0"
    assert parsed.count("b") == (not has_database)
    assert (folder / "library.sqlite").exists() == has_database


def test_processes_add_at_once(tmp_path):
    for number in range(20):
        write_recording(tmp_path, f"{number:02}", [HOOK])
    script = (
        "import sys; from surgscribe.review.library import Library, indexing\n"
        "print(flush=True); input()\n"
        "for number in sys.argv[2:]: Library(sys.argv[1]).add(number.zfill(2))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, tmp_path, *map(str, numbers)], **pipes)
        for numbers in (range(14), range(19, 5, -1))
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [(b"", 0)] * 2
    assert execute(tmp_path, "SELECT count(*) FROM segments") == [(20,)]
    [(catalogue,)] = execute(tmp_path, "SELECT value FROM catalogue")
    assert len(json.loads(catalogue)[1]) == 20


def test_wrong_folders_and_names_are_refused(folder, tmp_path):
    for wrong, message in [
        (tmp_path / "absent", "Cannot read"),
        (tmp_path, "holds no folders of described"),
        (folder / "a", "the folder above it"),
    ]:
        with pytest.raises(SurgscribeError, match=message):
            Library(wrong).search("hook")
        assert not (wrong / "library.sqlite").exists()
    for name in ("absent", f"../{folder.name}/a"):
        with pytest.raises(SurgscribeError, match="has no recording"):
            Library(folder).add(name)


def test_a_recording_with_nothing_described(tmp_path):
    write_recording(tmp_path, "a", [BLANK])
    assert Library(tmp_path).search(recording="a") == []
