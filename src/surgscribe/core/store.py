"""Checksummed rows in SQLite, and the one cache, which has a file of them for each content."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar
from zlib import crc32

from surgscribe.core.cache import cache_folder
from surgscribe.core.errors import SurgscribeError, cannot_read
from surgscribe.core.streams import batches
from surgscribe.core.writing import checksum

logger = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 1
DATABASE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
"""SQLite's message quotes a garbled schema, which need not be text."""
_KEYS_PER_QUERY = 900
# With these fixed statements, the generic error means a garbled header or schema.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_SETTLED_NS = 2 * 10**9
"""A file that changed more recently could change again without its timestamps showing it."""


class DamagedDatabaseError(sqlite3.DatabaseError):
    """It lacks rows that it must have, or cannot be used for another reason that SQLite misses."""


class Rows:
    """A table of bytes by key. SQLite does not notice a changed value, so each has a checksum, and
    a row that fails it counts as absent."""

    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def create(self, clustered: bool = False) -> None:
        """Small rows are quicker to read by prefix if they are `clustered` by key."""
        columns = "(key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)"
        layout = "WITHOUT ROWID" if clustered else ""
        self._connection.execute(f"CREATE TABLE IF NOT EXISTS {self._name} {columns} {layout}")

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for some in batches(keys, _KEYS_PER_QUERY):
            found |= self._select(f"key IN ({','.join('?' * len(some))})", some)
        return found

    def below(self, parent: str) -> dict[str, bytes]:
        """The rows `parent/CHILD`, by child."""
        return self._select("key > ? AND key < ?", [f"{parent}/", f"{parent}0"], len(parent) + 1)

    def write(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, value, crc32(value, crc32(key.encode()))) for key, value in values.items()]
        self._connection.executemany(f"INSERT OR REPLACE INTO {self._name} VALUES (?, ?, ?)", rows)

    def remove(self, key: str) -> int:
        """Returns how many rows went."""
        return self._connection.execute(f"DELETE FROM {self._name} WHERE key = ?", [key]).rowcount

    def _select(self, condition: str, keys: Sequence[str], skip: int = 0) -> dict[str, bytes]:
        # Damage may have given a cell any type.
        cells = "CAST(key AS BLOB), CAST(value AS BLOB), CAST(checksum AS INTEGER)"
        query = f"SELECT {cells} FROM {self._name} WHERE {condition}"
        return {
            key.decode()[skip:]: value
            for key, value, crc in self._connection.execute(query, keys)
            if key and value is not None and crc == crc32(value, crc32(key))
        }


def rebuilt_if_damaged(path: Path, work: Callable[[], T], report: Callable[[Exception], None]) -> T:
    """If the database at `path` proves damaged during `work`, delete it and work once more."""
    try:
        return work()
    except DATABASE_ERRORS as error:
        if not _is_damage(path, error):
            raise
        report(error)
    with suppress(OSError):
        path.unlink()
    return work()


def _is_damage(path: Path, error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    if code == sqlite3.SQLITE_READONLY:  # A garbled header can say so, by its "write version".
        with suppress(OSError), path.open("rb") as file:
            return file.read(19)[18:] > b"\x02"
    return code & 0xFF in _DAMAGE or isinstance(error, DamagedDatabaseError | UnicodeDecodeError)


class Store:
    """Bytes by key. Processes may share it, and whatever is damaged counts as absent."""

    def __init__(self, name: str) -> None:
        self.path = cache_folder("embeddings") / f"{name}.v{FORMAT}.sqlite"

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        wanted = list(keys)
        return self._run(lambda rows: rows.read(wanted))

    def write(self, entries: Mapping[str, bytes]) -> None:
        if entries:
            self._run(lambda rows: rows.write(entries))

    def remember(self, key: str, compute: Callable[[], bytes]) -> bytes:
        if (value := self.read([key]).get(key)) is None:
            self.write({key: (value := compute())})
        return value

    def _run(self, action: Callable[[Rows], T]) -> T:
        def work() -> T:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The default journal, unlike WAL, also works on a cluster's shared disks.
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                (rows := Rows(database, "entries")).create()
                return action(rows)

        def report(_: Exception) -> None:
            logger.warning("The cache %s was damaged, and is being filled again.", self.path)

        try:
            return rebuilt_if_damaged(self.path, work, report)
        except (OSError, *DATABASE_ERRORS) as error:
            raise SurgscribeError(
                f"Cannot use the cache {self.path}: {error}. "
                "Free some space, or set SURGSCRIBE_CACHE to another folder."
            ) from error


def digest_files(paths: Sequence[Path]) -> list[str]:
    """Digests of the files' contents. A file is read again only once it has changed or moved."""
    store = Store("files")
    stamps = [_stamp(path) for path in paths]
    known = store.read(stamp for stamp, _ in stamps)
    new = {
        stamp: path for (stamp, _), path in zip(stamps, paths, strict=True) if stamp not in known
    }
    with ThreadPoolExecutor(4) as pool:
        known.update(zip(new, map(bytes.fromhex, pool.map(checksum, new.values())), strict=True))
    store.write({stamp: known[stamp] for stamp, settled in stamps if settled and stamp in new})
    return [known[stamp].hex() for stamp, _ in stamps]


def _stamp(path: Path) -> tuple[str, bool]:
    try:
        status = path.stat()
    except OSError as error:
        raise cannot_read(path, error) from error
    changed = status.st_ctime_ns
    stamp = f"{path.absolute()}:{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{changed}"
    # Hashed, as file names may identify patients.
    hashed = hashlib.sha256(stamp.encode(errors="surrogateescape")).hexdigest()[:32]
    return hashed, time.time_ns() - changed > _SETTLED_NS
