"""Keep a folder's index in step with its recordings, and answer queries from it."""

import logging
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.progress import progress_bar
from surgscribe.core.store import DATABASE_ERRORS, rebuilt_if_damaged
from surgscribe.core.streams import batches
from surgscribe.review.library.folders import digest_of, stamp_all, stamp_of
from surgscribe.review.library.hits import Hits, Results
from surgscribe.review.library.index import Index, Indexed, Recording
from surgscribe.review.library.searching import Request, answer

logger = logging.getLogger(__name__)
T = TypeVar("T")

DATABASE_FILE = "library.sqlite"
_BATCH = 16
"""Recordings to a transaction when many are indexed, as each commit waits for the disk."""
_PATIENCE = 60.0
"""Seconds to wait for another process's transaction."""


class Library:
    """The recordings that were described into `folder`.

    Their folders are the truth. The database only indexes them, and each search first brings it
    up to date.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._database = self.folder / DATABASE_FILE
        self._copy: Index | None = None
        """Stands in, in memory, for a database that cannot be written."""

    def add(self, name: str) -> None:
        """Index the recording in the folder `name`, in place of its earlier rows."""
        stamp = stamp_of(f"{self.folder}/{name}")
        if not stamp or name.startswith(".") or Path(name).name != name:
            raise SurgscribeError(
                f"{self.folder} has no recording {name!r} with a {TIMELINE_FILE}. "
                "Describe it into that folder first."
            )

        def run(index: Index) -> list[SurgscribeError]:
            with index.transaction():
                indexed = index.recordings
            return self._update(index, indexed, {name: stamp})

        if faults := self._with_index(run):
            raise faults[0]

    def search(
        self,
        query: str = "",
        *,
        instrument: str | None = None,
        action: str | None = None,
        target: str | None = None,
        phase: str | None = None,
        recording: str | None = None,
        like: str | tuple[str, float] | None = None,
        limit: int = 20,
    ) -> Hits:
        """The best segments. `like` is a moment: `"NAME@12:30"` or `("NAME", 750)`.

        Words that were corrected or not understood are logged. `find` returns them.
        """
        results = self.find(
            Request(query, instrument, action, target, phase, recording, like, limit)
        )
        for note in results.notes():
            logger.warning("%s", note)
        return results.hits

    def find(self, request: Request) -> Results:
        """The hits, with how the query was read and how many segments match."""
        stamps = stamp_all(self.folder)
        if not stamps and not self._database.exists():
            is_recording = stamp_of(str(self.folder))
            raise SurgscribeError(
                f"{self.folder} holds no folders of described recordings. Give the folder "
                + ("above it." if is_recording else "that `describe --out` wrote.")
            )

        def current(indexed: Mapping[str, Recording]) -> dict[str, Recording]:
            return {name: r for name, r in indexed.items() if r.stamp == stamps.get(name)}

        def run(index: Index) -> Results:
            with index.transaction():
                indexed = index.recordings
                if len(indexed) == len(stamps) == len(current(indexed)):
                    return answer(index, self.folder, indexed, request)
            if gone := indexed.keys() - stamps.keys():
                with index.transaction(writes=True):
                    index.remove(gone)
            for fault in self._update(index, indexed, stamps):
                logger.warning("Left out of the search: %s", fault)
            with index.transaction():
                return answer(index, self.folder, current(index.recordings), request)

        return self._with_index(run)

    def _update(
        self, index: Index, indexed: Mapping[str, Recording], stamps: Mapping[str, str]
    ) -> list[SurgscribeError]:
        """Index the folders whose stamps have changed. Return why some could not be read."""
        changed = sorted(n for n in stamps if n not in indexed or indexed[n].stamp != stamps[n])
        faults: dict[str, SurgscribeError] = {}
        many = len(changed) > _BATCH
        with progress_bar("Indexing", len(changed)) if many else nullcontext(abs) as advance:
            for names in batches(changed, _BATCH):
                read = {}
                for name in names:
                    try:
                        read[name] = self._read(name, indexed.get(name))
                    except SurgscribeError as fault:
                        faults[name] = fault
                    advance(1)
                if not read and indexed.keys().isdisjoint(names):
                    continue
                with index.transaction(writes=True):
                    index.remove(name for name in names if name in faults)
                    for name, (digest, new) in read.items():
                        if new:
                            index.replace(name, stamps[name], digest, new)
                        else:
                            index.restamp(name, stamps[name], digest)
        return list(faults.values())

    def _read(self, name: str, indexed: Recording | None) -> tuple[str, Indexed | None]:
        """Nothing new is needed where the files were only copied or touched."""
        digest = digest_of(self.folder / name)
        if indexed and indexed.digest == digest:
            return digest, None
        from surgscribe.review.library.indexing import read_recording  # Loads pydantic.

        return digest, read_recording(self.folder / name)

    def _with_index(self, work: Callable[[Index], T]) -> T:
        """Run `work` on the database; if need be on a new one, or in memory."""

        def on_disk() -> T:
            with closing(_connect(self._database)) as connection:
                return work(Index(connection))

        def report(damage: Exception) -> None:
            logger.info("Rebuilding %s (%s).", self._database, damage)

        if not self._copy:
            try:
                return rebuilt_if_damaged(self._database, on_disk, report)
            except DATABASE_ERRORS as error:
                logger.info("Cannot update %s (%s), so indexing in memory.", self._database, error)
            with suppress(*DATABASE_ERRORS):
                self._copy = Index(self._loaded())
                return work(self._copy)
            self._copy = Index(_connect(":memory:"))
        return work(self._copy)

    def _loaded(self) -> sqlite3.Connection:
        copy = _connect(":memory:")
        with closing(_connect(f"{self._database.absolute().as_uri()}?mode=ro")) as stored:
            stored.execute("BEGIN")
            stored.execute("SELECT 1 FROM catalogue")  # A backup would wait for a lock forever.
            stored.backup(copy)
        return copy


def _connect(path: Path | str) -> sqlite3.Connection:
    uri = path.absolute().as_uri() if isinstance(path, Path) else path
    return sqlite3.connect(uri, _PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
