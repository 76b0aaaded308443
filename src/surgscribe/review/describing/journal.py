"""What has been seen of a recording so far: on disk, so that memory stays flat and runs resume."""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from safetensors import numpy as tensors

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.locking import holding
from surgscribe.core.timeline import Status

logger = logging.getLogger(__name__)

Arrays = dict[str, NDArray[Any]]
_ROWS_AT_ONCE = 64
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS frames (
    number INTEGER PRIMARY KEY, key TEXT, status TEXT, arrays BLOB, picture BLOB, checksum INTEGER
);
CREATE TABLE IF NOT EXISTS notes (number INTEGER PRIMARY KEY, record TEXT, vector BLOB);
"""


class Entry(NamedTuple):
    number: int
    status: Status
    arrays: Arrays
    picture: bytes = b""
    """A small JPEG, kept only while the frame may become a key frame."""


class Journal:
    def __init__(self, database: sqlite3.Connection, key: str) -> None:
        self._database, self._key = database, key
        database.executescript(_SCHEMA)
        rows = database.execute("SELECT * FROM frames")
        if not all(row[1] == key and row[-1] == _checksum(row[:-1]) for row in rows):
            with database:
                database.execute("DELETE FROM frames")

    @property
    def next_number(self) -> int:
        return int(self._one("SELECT coalesce(max(number) + 1, 0) FROM frames"))

    def add(self, entries: Iterable[Entry]) -> None:
        """All of them or, if the process dies, none."""
        rows = [(e.number, self._key, e.status, tensors.save(e.arrays), e.picture) for e in entries]
        with self._database:
            self._database.executemany(
                "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", [(*r, _checksum(r)) for r in rows]
            )

    def entries(self) -> Iterator[Entry]:
        """In order, without their pictures."""
        query = "SELECT number, status, arrays FROM frames WHERE number > ? ORDER BY number LIMIT ?"
        last = -1
        while rows := self._database.execute(query, (last, _ROWS_AT_ONCE)).fetchall():
            yield from (Entry(number, status, tensors.load(blob)) for number, status, blob in rows)
            last = rows[-1][0]

    def picture(self, number: int) -> bytes:
        return bytes(self._one("SELECT picture FROM frames WHERE number = ?", number))

    def has_picture(self, number: int) -> bool:
        return bool(self._one("SELECT length(picture) FROM frames WHERE number = ?", number))

    def note(self, number: int, record: str, vector: bytes) -> None:
        """Set a frame's description aside until the whole recording is known."""
        statement = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?)"
        self._database.execute(statement, (number, record, vector))

    def record(self, number: int) -> str:
        return str(self._one("SELECT record FROM notes WHERE number = ?", number))

    def vector(self, number: int) -> bytes:
        return bytes(self._one("SELECT vector FROM notes WHERE number = ?", number))

    def _one(self, query: str, *values: object) -> Any:
        return self._database.execute(query, values).fetchone()[0]


@contextmanager
def turn_at(folder: Path) -> Iterator[Path]:
    """Wait until no other process works on a recording's folder, and yield its journal's path."""
    path = folder.with_name(f".{folder.name}.progress")
    lock = path.with_suffix(".lock")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with holding(lock, writing=folder):
            yield path
    except (OSError, sqlite3.Error) as error:
        raise SurgscribeError(
            f"Cannot write in {path.parent}: {getattr(error, 'strerror', None) or error}. "
            "Check that it can be written and has space, and run this again."
        ) from error


@contextmanager
def open_journal(path: Path, key: str) -> Iterator[Journal]:
    """A journal that is damaged, or was kept under another `key`, starts empty."""
    with ExitStack() as connections:

        def opened() -> Journal:
            return Journal(connections.enter_context(closing(sqlite3.connect(path))), key)

        try:
            journal = opened()
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF not in _DAMAGE:
                raise
            logger.warning("%s was damaged, so that recording starts from the beginning.", path)
            connections.close()
            discard(path)
            journal = opened()
        yield journal


def discard(path: Path) -> None:
    for file in (path.with_name(f"{path.name}-journal"), path):
        file.unlink(missing_ok=True)


def _checksum(row: tuple[Any, ...]) -> int:
    return zlib.crc32(repr(row[:3]).encode() + b"".join(v for v in row[3:] if isinstance(v, bytes)))
