"""The tables of `library.sqlite`.

A term has one row for each recording, with all its segments packed into a blob. So the commonest
term of 1,000 recordings is 1,000 rows to read, and replacing a recording touches only its own.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from surgscribe.review.library.lexicon import Phrases
from surgscribe.review.library.terms import Term
from surgscribe.review.library.vectors import Sketch

FORMAT_VERSION = 1
"""Raise it when the tables, the terms, the stems or the codes change."""
_APPLICATION_ID = int.from_bytes(b"Surg")
# Large pages make blobs quick to read. What is deleted is overwritten, as it is patient data.
_SETTINGS = ("page_size = 32768", "foreign_keys = ON", "secure_delete = ON")
_OF_RECORDING = "recording INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE"
_SCHEMA = f"""
    CREATE TABLE vocabularies (id INTEGER PRIMARY KEY, phrases TEXT UNIQUE);
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY, name BLOB UNIQUE, stamp TEXT, size INTEGER,
        space TEXT, width INTEGER, vectors_at INTEGER, digest BLOB, vocabulary INTEGER);
    CREATE TABLE segments (
        {_OF_RECORDING}, number INTEGER, start REAL, stop REAL, key_frame REAL,
        caption TEXT, phase TEXT, PRIMARY KEY (recording, number)) WITHOUT ROWID;
    CREATE TABLE terms (
        id INTEGER PRIMARY KEY, kind TEXT, name TEXT, verb TEXT, target TEXT,
        UNIQUE (kind, name, verb, target));
    CREATE TABLE postings (
        term INTEGER, {_OF_RECORDING}, graded BLOB, PRIMARY KEY (term, recording)) WITHOUT ROWID;
    CREATE INDEX postings_of_recording ON postings (recording);
    CREATE TABLE sketches ({_OF_RECORDING} PRIMARY KEY, mean BLOB, lengths BLOB, codes BLOB);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION}
"""


class OtherFormatError(sqlite3.DatabaseError):
    """The index of another version."""


class ForeignDatabaseError(sqlite3.DatabaseError):
    """Another program's database, which must not be replaced."""


class SegmentRow(NamedTuple):
    number: int
    start: float
    end: float
    key_frame: float | None
    caption: str
    phase: str | None


class Vectors(NamedTuple):
    space: str
    width: int
    offset: int
    sketch: Sketch


class Entry(NamedTuple):
    """All that is stored of one recording."""

    size: int
    """Its segments, described or not."""
    phrases: str
    segments: Sequence[SegmentRow]
    postings: dict[Term, bytes]
    vectors: Vectors | None


class Recording(NamedTuple):
    id: int
    name: str
    stamp: str
    size: int
    space: str | None
    width: int
    offset: int
    digest: bytes


class Index:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._run = connection.execute
        for setting in _SETTINGS:
            self._run(f"PRAGMA {setting}")
        with self.transaction():
            is_new = self._is_new()
        if is_new:
            with self.transaction("IMMEDIATE"):
                for statement in _SCHEMA.split(";") if self._is_new() else ():
                    self._run(statement)

    def _is_new(self) -> bool:
        if not self._run("SELECT 1 FROM sqlite_master").fetchall():
            return True
        if self._run("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
            raise ForeignDatabaseError("it is another program's database")
        if self._run("PRAGMA user_version").fetchall() != [(FORMAT_VERSION,)]:
            raise OtherFormatError("it is of another version")
        return False

    @contextmanager
    def transaction(self, mode: str = "DEFERRED") -> Iterator[None]:
        self._run(f"BEGIN {mode}")
        with self.connection:
            yield

    def recordings(self, only: str | None = None) -> dict[str, Recording]:
        query = "SELECT id, name, stamp, size, space, width, vectors_at, digest FROM recordings"
        rows = (
            self._run(f"{query} WHERE name = ?", [os.fsencode(only)]) if only else self._run(query)
        )
        found = (Recording(row[0], os.fsdecode(row[1]), *row[2:]) for row in rows)
        return {recording.name: recording for recording in found}

    def vocabularies(self) -> list[Phrases]:
        return [json.loads(text) for (text,) in self._run("SELECT phrases FROM vocabularies")]

    def terms(self) -> dict[Term, int]:
        return {Term(*row[1:]): row[0] for row in self._run("SELECT * FROM terms")}

    def postings(self, term: int) -> list[tuple[int, bytes]]:
        query = "SELECT recording, graded FROM postings WHERE term = ?"
        return self._run(query, [term]).fetchall()

    def segment(self, recording: Recording, number: int) -> SegmentRow:
        query = "SELECT * FROM segments WHERE recording = ? AND number = ?"
        return SegmentRow(*self._run(query, [recording.id, number]).fetchall()[0][1:])

    def segment_at(self, recording: Recording, time: float) -> SegmentRow | None:
        query = "SELECT * FROM segments WHERE recording = ?1 AND start <= ?2 AND ?2 < stop"
        rows = self._run(query, [recording.id, time]).fetchall()
        return SegmentRow(*rows[0][1:]) if rows else None

    def sketch(self, recording: Recording) -> Sketch:
        query = "SELECT mean, lengths, codes FROM sketches WHERE recording = ?"
        return Sketch(*self._run(query, [recording.id]).fetchall()[0])

    def restamp(self, name: str, stamp: str, digest: bytes) -> None:
        query = "UPDATE recordings SET stamp = ? WHERE name = ? AND digest = ?"
        self._run(query, [stamp, os.fsencode(name), digest])

    def remove(self, names: Iterable[str]) -> None:
        rows = [[os.fsencode(name)] for name in names]
        if self.connection.executemany("DELETE FROM recordings WHERE name = ?", rows).rowcount > 0:
            self._run(
                "DELETE FROM terms WHERE NOT EXISTS (SELECT 1 FROM postings WHERE term = terms.id)"
            )
            self._run(
                "DELETE FROM vocabularies WHERE id NOT IN (SELECT vocabulary FROM recordings)"
            )

    def replace(self, name: str, stamp: str, digest: bytes, entry: Entry) -> None:
        self.remove([name])
        self._run("INSERT OR IGNORE INTO vocabularies VALUES (NULL, ?)", [entry.phrases])
        layout = entry.vectors[:3] if entry.vectors else (None, 0, 0)
        recording = self._run(
            "INSERT INTO recordings SELECT NULL, ?, ?, ?, ?, ?, ?, ?, id "
            "FROM vocabularies WHERE phrases = ?",
            [os.fsencode(name), stamp, entry.size, *layout, digest, entry.phrases],
        ).lastrowid

        def insert(statement: str, rows: Iterable[Sequence[Any]]) -> None:
            self.connection.executemany(statement, ((recording, *row) for row in rows))

        insert("INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?)", entry.segments)
        self.connection.executemany(
            "INSERT OR IGNORE INTO terms VALUES (NULL, ?, ?, ?, ?)", entry.postings
        )
        insert(
            "INSERT INTO postings SELECT id, ?, ? FROM terms "
            "WHERE (kind, name, verb, target) = (?, ?, ?, ?)",
            ((graded, *term) for term, graded in entry.postings.items()),
        )
        if entry.vectors:
            insert("INSERT INTO sketches VALUES (?, ?, ?, ?)", [entry.vectors.sketch])
