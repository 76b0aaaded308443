import numpy as np
import pytest

from surgscribe import SurgscribeError
from surgscribe.review.library import Library, ranking
from tests.review.libraries import BLANK, places, segment, write_recording

HOOK, CUT = segment("hook dissect liver 0.9"), segment("scissors cut gut 0.9")


def turned(*degrees):
    return np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    maybe = segment(maybe=["scissors cut gut 0.2"])
    write_recording(folder, "a", [HOOK, CUT, BLANK, maybe], vectors=turned(0, 60, 0, 5))
    write_recording(folder, "b@x", [CUT, HOOK], vectors=turned(170, 20))
    write_recording(folder, "c", [HOOK] * 3, vectors=turned(0, 9, 2), space="two", seconds=1800)
    (write_recording(folder, "d", [HOOK]) / "segments.safetensors").write_text("damaged")
    return Library(folder)


def test_the_nearest_of_the_same_space_without_the_moment_itself(library, caplog):
    hits = library.search(like="a@3")
    assert places(hits) == "a3 b@x1 a1 b@x0"
    assert [hit.score for hit in hits] == pytest.approx(turned(5, 20, 60, 170)[:, 0], abs=1e-5)
    assert "Left out c, d" in caplog.text


def test_with_words_and_filters(library):
    assert places(library.search("cutting", like="a@3")) == "a1 b@x0 a3"
    assert places(library.search(like="a@3", recording="b@x", instrument="hook")) == "b@x1"
    assert places(library.search(like="b@x@0:10", limit=1)) == "a3"
    assert library.search(like="a@3", recording="c") == []


@pytest.mark.parametrize(
    "moment", ["c@3600", "c@60:00", "c@1:00:00", "c@1:29:59.9", "c@3600,5", "C@3600s", ("c", 3600)]
)
def test_ways_to_write_a_moment(library, moment):
    assert [hit.start for hit in library.search(like=moment)] == [0, 1800]


@pytest.mark.parametrize(
    ("moment", "message"),
    [
        *((bad, "is not a moment") for bad in ("a", "a@", "a@-1", "a@nan", "a@1:75", "a@1:70:00")),
        ("z@1", "Unknown recording"),
        ("a@25", "not described at 25 s"),
        ("a@40", "not described at 40 s"),
        ("d@1", "no embedding"),
    ],
)
def test_moments_that_cannot_be_used(library, moment, message):
    with pytest.raises(SurgscribeError, match=message):
        library.search(like=moment)


@pytest.mark.parametrize("width", [48, 384, 768])
def test_codes_find_what_exact_search_finds(tmp_path, monkeypatch, width):
    """Vectors that are all much alike, as those of surgical frames are, and few candidates."""
    monkeypatch.setattr(ranking, "CANDIDATES", 50)
    rng = np.random.default_rng(0)
    rows = 20 + rng.normal(size=(3, 400, 16)) @ rng.normal(size=(16, width))
    rows += rng.normal(size=(3, 1, width))
    for name, own in zip("abc", rows, strict=True):
        write_recording(tmp_path, name, [HOOK] * 400, vectors=own)
    rows = rows.reshape(-1, width) / np.linalg.norm(rows, axis=2).reshape(-1, 1)
    for at in range(10):
        exact = np.argsort(-rows @ rows[at])[1:6]
        hits = Library(tmp_path).search(like=("a", at * 10), limit=5)
        assert places(hits).split() == [f"{'abc'[n // 400]}{n % 400}" for n in exact]
