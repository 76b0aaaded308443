import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from surgscribe.core.cache import cache_folder, fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.store import Store, digest_files
from surgscribe.encoders import embed_windows
from tests.encoders.toys import MeanColour, WindowEnds, coloured

COLOURS = [[n, 2 * n, 7] for n in range(100)]
JOB = """
import os, sys
from pathlib import Path
from surgscribe.encoders import embed_windows
from surgscribe.video.sources import ImageSequence
from tests.encoders.toys import MeanColour

class Mortal(MeanColour):
    def encode(self, pixels):
        if self.encoded >= int(sys.argv[2]):
            os._exit(9)
        return super().encode(pixels)

recording = ImageSequence.from_folder(Path(sys.argv[1]))
embed_windows(Mortal(), recording, recording.times)
"""


@pytest.fixture
def recording(tmp_path):
    return coloured(tmp_path / "clip", list(map(tuple, COLOURS)))


def start_job(recording, dies_after):
    command = [sys.executable, "-c", JOB, recording.paths[0].parent, str(dies_after)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2])


def encoded_now(recording):
    """Embed, check every value, and return how many images were not in the cache."""
    encoder = MeanColour()
    assert (
        embed_windows(encoder, recording, recording.times, [1], unit=False)[1].tolist() == COLOURS
    )
    return encoder.encoded


def test_a_killed_job_resumes(recording):
    assert start_job(recording, dies_after=60).wait() == 9
    assert encoded_now(recording) == 40


def test_two_processes_fill_one_cache(recording):
    jobs = [start_job(recording, dies_after=1000) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    assert encoded_now(recording) == 0


class Weighted(MeanColour):
    weight = 1.0

    def encode(self, pixels):
        return super().encode(pixels) * self.weight

    def encode_texts(self, texts):
        return super().encode_texts(texts) * self.weight


class WeightedWindows(WindowEnds):
    weight, prepare = 1.0, MeanColour.prepare

    def encode(self, windows):
        return np.array(windows).reshape(len(windows), 8, 3) * self.weight


@pytest.mark.parametrize(
    ("kind", "embed"),
    [
        (Weighted, lambda e, clip: embed_windows(e, clip, [50], [8], unit=False)[8]),
        (WeightedWindows, lambda e, clip: embed_windows(e, clip, [50], [8], unit=False)[8]),
        (Weighted, lambda encoder, _: encoder.embed_texts(["rgb"])),
    ],
)
def test_a_changed_network_that_keeps_its_key_is_encoded_again(recording, kind, embed):
    encoder = kind()
    first, once = embed(encoder, recording), encoder.encoded
    encoder.weight = 1.001
    np.testing.assert_allclose(embed(encoder, recording), first * 1.001, rtol=1e-6)
    encoder.weight = 1.000001  # As another machine might round.
    assert np.array_equal(embed(encoder, recording), first)
    assert encoder.encoded == 2 * once


def test_damaged_entries_are_encoded_again(recording):
    encoded_now(recording)
    with closing(sqlite3.connect(Store(fingerprint(MeanColour().cache_key)).path)) as file, file:
        for row, value in enumerate([bytes(12), b"short", None, "text"], start=1):
            file.execute("UPDATE entries SET value = ? WHERE rowid = ?", (value, row))
    assert encoded_now(recording) == 4
    assert encoded_now(recording) == 0


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"rubbish" * 999,
        lambda data: data.replace(b"checksum", b"chXcksum"),
        lambda data: data.replace(b"CREATE TABLE", b"CREATE \xffABLE"),
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
)
def test_a_damaged_file_is_filled_again(recording, harm, caplog):
    encoded_now(recording)
    for path in cache_folder("embeddings").iterdir():
        path.write_bytes(harm(path.read_bytes()))
    assert encoded_now(recording) == 100
    assert "was damaged" in caplog.text
    assert encoded_now(recording) == 0


def test_a_header_that_forbids_writing_is_damage():
    store = Store("header")
    store.write({"old": b"1"})
    data = store.path.read_bytes()
    store.path.write_bytes(data[:18] + b"\x09" + data[19:])
    store.write({"new": b"2"})
    assert store.read(["new"]) == {"new": b"2"}


def test_a_file_is_hashed_again_only_after_a_change(tmp_path, monkeypatch):
    monkeypatch.setattr("surgscribe.core.store._SETTLED_NS", -(10**10))
    (path := tmp_path / "a").write_bytes(b"one")
    first, before = digest_files([path]), path.stat()
    with monkeypatch.context() as patch:
        patch.setattr("surgscribe.core.store.checksum", None)
        assert digest_files([path]) == first
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(b"two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digest_files([path]) != first


@pytest.mark.parametrize(
    ("result", "message"), [(np.full((4, 3), np.nan), "not finite"), (np.ones(4), "one row")]
)
def test_bad_vectors_never_reach_the_cache(recording, result, message):
    broken = MeanColour()
    broken.encode = lambda _: result
    with pytest.raises(SurgscribeError, match=message):
        embed_windows(broken, recording, [50])
    assert encoded_now(recording) == 100


def test_an_unusable_folder_names_the_remedy(recording, monkeypatch):
    monkeypatch.setenv("SURGSCRIBE_CACHE", str(recording.paths[0]))
    with pytest.raises(SurgscribeError, match="SURGSCRIBE_CACHE"):
        encoded_now(recording)


def test_the_manuals_key_for_a_plug_in_changes_with_its_weights(tmp_path):
    from surgscribe.encoders.cache import digest_files

    for name in "ab":
        (tmp_path / name).write_text(name)
    assert len(set(digest_files([tmp_path / "a", tmp_path / "b"]))) == 2
