"""The one cache: checksummed entries in SQLite, one file for each kind of content."""

import hashlib
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from surgscribe.core.cache import cache_folder
from surgscribe.core.errors import SurgscribeError, cannot_read
from surgscribe.core.streams import batches
from surgscribe.core.writing import checksum

logger = logging.getLogger(__name__)

T = TypeVar("T")

FORMAT = 1
_KEYS_PER_QUERY = 900
# With these fixed statements, the generic error means a garbled header or schema.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_SETTLED_NS = 2 * 10**9
"""A file that changed more recently could change again without its timestamps showing it."""


class Store:
    """Bytes by key. Processes may share it, and whatever is damaged counts as absent."""

    def __init__(self, name: str) -> None:
        self.path = cache_folder("embeddings") / f"{name}.v{FORMAT}.sqlite"

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        wanted = list(keys)

        def select(database: sqlite3.Connection) -> dict[str, bytes]:
            found = {}
            for some in batches(wanted, _KEYS_PER_QUERY):
                marks = ",".join("?" * len(some))
                query = f"SELECT key, value, checksum FROM entries WHERE key IN ({marks})"
                for key, value, crc in database.execute(query, some):
                    if _is_sound(key, value, crc):
                        found[key] = value
            return found

        return self._run(select)

    def write(self, entries: Mapping[str, bytes]) -> None:
        rows = [(key, value, _checksum(key, value)) for key, value in entries.items()]
        if rows:
            statement = "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)"
            self._run(lambda database: database.executemany(statement, rows))

    def remember(self, key: str, compute: Callable[[], bytes]) -> bytes:
        if (value := self.read([key]).get(key)) is None:
            self.write({key: (value := compute())})
        return value

    def _run(self, action: Callable[[sqlite3.Connection], T], repaired: bool = False) -> T:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # The default journal, unlike WAL, also works on a cluster's shared disks.
            with closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                database.text_factory = lambda text: text.decode(errors="replace")
                database.execute(
                    "CREATE TABLE IF NOT EXISTS entries"
                    " (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)"
                )
                return action(database)
        except (OSError, sqlite3.Error, UnicodeDecodeError) as error:
            if repaired or not self._is_damage(error):
                raise SurgscribeError(
                    f"Cannot use the cache {self.path}: {error}. "
                    "Free some space, or set SURGSCRIBE_CACHE to another folder."
                ) from error
        logger.warning("The cache %s was damaged, and is being filled again.", self.path)
        with suppress(OSError):
            self.path.unlink()
        return self._run(action, repaired=True)

    def _is_damage(self, error: Exception) -> bool:
        code = getattr(error, "sqlite_errorcode", 0)
        if code == sqlite3.SQLITE_READONLY:  # A garbled header can say so, too.
            return os.access(self.path, os.W_OK)
        # SQLite's message quotes a garbled schema, which need not be text.
        return code & 0xFF in _DAMAGE or isinstance(error, UnicodeDecodeError)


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


def _is_sound(key: object, value: object, crc: object) -> bool:
    return isinstance(key, str) and isinstance(value, bytes) and crc == _checksum(key, value)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))
