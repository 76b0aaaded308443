"""The tables of `library.sqlite`.

A term has one row for each recording, with all its segments packed into a blob. So the commonest
term of 1,000 recordings is 1,000 rows to read, and replacing a recording touches only its own.

SQLite does not notice changed values or lost rows. So every value has a checksum, and the catalogue
says which rows there must be.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from surgscribe.core.cache import fingerprint
from surgscribe.review.library.lexicon import Phrases
from surgscribe.review.library.terms import Term
from surgscribe.review.library.vectors import Sketch

FORMAT_VERSION = 2
"""Raise it when the tables, the terms, the stems or the codes change."""
_APPLICATION_ID = int.from_bytes(b"Surg")
# Large pages make blobs quick to read. What is deleted is overwritten, as it is patient data.
_SETTINGS = ("page_size = 32768", "secure_delete = ON")
_SCHEMA = f"""
    CREATE TABLE catalogue (content BLOB, crc INTEGER);
    CREATE TABLE segments (
        recording INTEGER, number INTEGER, content BLOB, crc INTEGER,
        PRIMARY KEY (recording, number)) WITHOUT ROWID;
    CREATE TABLE postings (
        term INTEGER, recording INTEGER, graded BLOB, PRIMARY KEY (term, recording)) WITHOUT ROWID;
    CREATE INDEX postings_of_recording ON postings (recording);
    CREATE TABLE sketches (
        recording INTEGER PRIMARY KEY, crc INTEGER, mean BLOB, lengths BLOB, codes BLOB);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION}
"""


class ForeignDatabaseError(sqlite3.DatabaseError):
    """Another program's database, which must not be replaced."""


class SegmentRow(NamedTuple):
    number: int
    start: float
    end: float
    key_frame: float | None
    caption: str
    phase: str | None
    triplets: Sequence[Sequence[str]]
    """Those that it states, the likeliest first."""


class Vectors(NamedTuple):
    space: str
    width: int
    offset: int
    sketch: Sketch


class Indexed(NamedTuple):
    """All that is stored of one recording."""

    size: int
    """Its segments, described or not."""
    phrases: Phrases
    segments: Sequence[SegmentRow]
    postings: dict[Term, bytes]
    vectors: Vectors | None


class Recording(NamedTuple):
    id: int
    name: str
    stamp: str
    digest: str
    size: int
    described: int
    vocabulary: str
    space: str | None
    width: int
    offset: int


class Index:
    """Use it within a `transaction`, which reads the catalogue."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._run = connection.execute
        self.recordings: dict[str, Recording] = {}
        self.vocabularies: dict[str, Phrases] = {}
        self.terms: dict[Term, int] = {}
        self._sums: dict[int, int] = {}
        """For each term, the number of its rows plus their checksums."""
        self._last_id = 0
        """No id is used twice, so a row that damage has left behind belongs to nothing."""
        for setting in _SETTINGS:
            self._run(f"PRAGMA {setting}")
        self._run("BEGIN")
        with connection:
            is_new = self._is_new()
        if is_new:
            self._run("BEGIN IMMEDIATE")
            with connection:
                if self._is_new():
                    for statement in _SCHEMA.split(";"):
                        self._run(statement)
                    self._save_catalogue()

    def _is_new(self) -> bool:
        if not self._run("SELECT 1 FROM sqlite_master").fetchall():
            return True
        if self._run("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
            raise ForeignDatabaseError("it is another program's database")
        if self._run("PRAGMA user_version").fetchall() != [(FORMAT_VERSION,)]:
            raise sqlite3.DatabaseError("it is of another version")
        return False

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE" if writes else "BEGIN")
        with self.connection:
            self._load_catalogue()
            yield
            if writes:
                self._save_catalogue()

    def _load_catalogue(self) -> None:
        [(content, crc)] = self._run("SELECT * FROM catalogue").fetchall()
        _require(crc == _crc(0, content))
        self._last_id, recordings, terms, self.vocabularies = json.loads(content)
        self.recordings = {row[1]: Recording._make(row) for row in recordings}
        self.terms = {Term._make(term): number for term, number, _ in terms}
        self._sums = {number: total for _, number, total in terms}

    def _save_catalogue(self) -> None:
        recordings = list(self.recordings.values())
        terms = [(term, at, self._sums[at]) for term, at in self.terms.items() if self._sums[at]]
        vocabularies = {r.vocabulary: self.vocabularies[r.vocabulary] for r in recordings}
        content = json.dumps([self._last_id, recordings, terms, vocabularies]).encode()
        self._run("DELETE FROM catalogue")
        self._run("INSERT INTO catalogue VALUES (?, ?)", [content, _crc(0, content)])

    def postings(self, term: Term) -> dict[int, bytes]:
        """By recording."""
        query = "SELECT recording, graded FROM postings WHERE term = ?"
        found = dict(self._run(query, [self.terms[term]]))
        total = len(found) + sum(map(zlib.crc32, found.values(), found))
        _require(total == self._sums[self.terms[term]])
        return found

    def segment(self, recording: Recording, number: int) -> SegmentRow:
        query = "SELECT content, crc FROM segments WHERE recording = ? AND number = ?"
        [(content, crc)] = self._run(query, [recording.id, number]).fetchall()
        segment = SegmentRow(*json.loads(content))
        _require((crc, number) == (_crc(recording.id, content), segment.number))
        return segment

    def segments(self, recording: Recording) -> list[SegmentRow]:
        query = "SELECT content, crc FROM segments WHERE recording = ?"
        rows = dict(self._run(query, [recording.id]))
        sound = [row for row, crc in rows.items() if crc == _crc(recording.id, row)]
        _require(len(sound) == recording.described)
        return list(map(SegmentRow._make, json.loads(b"[%s]" % b",".join(sound))))

    def sketch(self, recording: Recording) -> Sketch:
        query = "SELECT crc, mean, lengths, codes FROM sketches WHERE recording = ?"
        [(crc, *parts)] = self._run(query, [recording.id]).fetchall()
        _require(crc == _crc(recording.id, *parts))
        return Sketch(*parts)

    def restamp(self, name: str, stamp: str, digest: str) -> None:
        if (old := self.recordings.get(name)) and old.digest == digest:
            self.recordings[name] = old._replace(stamp=stamp)

    def remove(self, names: Iterable[str]) -> None:
        for old in [self.recordings.pop(name) for name in names if name in self.recordings]:
            query = "SELECT term, graded FROM postings WHERE recording = ?"
            for term, graded in self._run(query, [old.id]):
                self._sums[term] -= 1 + _crc(old.id, graded)
            for table in ("segments", "postings", "sketches"):
                self._run(f"DELETE FROM {table} WHERE recording = ?", [old.id])

    def replace(self, name: str, stamp: str, digest: str, new: Indexed) -> None:
        self.remove([name])
        own, vocabulary = self._new_id(), fingerprint(new.phrases)
        self.vocabularies[vocabulary] = new.phrases
        layout = new.vectors[:3] if new.vectors else (None, 0, 0)
        self.recordings[name] = Recording(
            own, name, stamp, digest, new.size, len(new.segments), vocabulary, *layout
        )
        contents = {segment.number: json.dumps(segment).encode() for segment in new.segments}
        self.connection.executemany(
            "INSERT INTO segments VALUES (?, ?, ?, ?)",
            ((own, number, content, _crc(own, content)) for number, content in contents.items()),
        )
        for term, graded in new.postings.items():
            number = self.terms[term] = self.terms.get(term) or self._new_id()
            self._sums[number] = self._sums.get(number, 0) + 1 + _crc(own, graded)
            self._run("INSERT INTO postings VALUES (?, ?, ?)", [number, own, graded])
        if new.vectors:
            parts = new.vectors.sketch
            self._run(
                "INSERT INTO sketches VALUES (?, ?, ?, ?, ?)", [own, _crc(own, *parts), *parts]
            )

    def _new_id(self) -> int:
        self._last_id += 1
        return self._last_id


def _crc(owner: int, *parts: bytes) -> int:
    for part in parts:
        owner = zlib.crc32(part, owner)
    return owner


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise sqlite3.DatabaseError("it is damaged")
