"""The tables of `library.sqlite`.

A term has one row for each recording, with all its segments packed into a blob. So the commonest
term of 1,000 recordings is 1,000 rows to read, and replacing a recording touches only its own.

A damaged row counts as absent, so the catalogue says how many rows there must be.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from surgscribe.core.cache import fingerprint
from surgscribe.core.store import DamagedDatabaseError, Rows
from surgscribe.review.library.lexicon import Phrases
from surgscribe.review.library.terms import Term

FORMAT_VERSION = 3
"""Raise it when the tables, the terms, the stems or the codes change."""
_APPLICATION_ID = int.from_bytes(b"Surg")
_HEADER = """
    SELECT (SELECT count(*) FROM sqlite_master), * FROM pragma_application_id, pragma_user_version
"""


class SegmentRow(NamedTuple):
    number: int
    start: float
    end: float
    key_frame: float | None
    caption: str
    phase: str | None
    triplets: Sequence[Sequence[str]]
    """Those that it states, the likeliest first."""


class Indexed(NamedTuple):
    """All that is stored of one recording."""

    size: int
    """Its segments, described or not."""
    phrases: Phrases
    segments: Sequence[SegmentRow]
    postings: dict[Term, bytes]
    space: str
    width: int
    """Of its vectors, or 0 if it has none that can be compared."""
    sketch: bytes


class Recording(NamedTuple):
    id: str
    name: str
    stamp: str
    digest: str
    size: int
    described: int
    vocabulary: str
    space: str
    width: int


class Index:
    """Use it within a `transaction`, which reads the catalogue."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._catalogue, self._segments, self._postings, self._sketches = (
            Rows(connection, name) for name in ("catalogue", "segments", "postings", "sketches")
        )
        self.recordings: dict[str, Recording] = {}
        self.vocabularies: dict[str, Phrases] = {}
        self.terms = Counter[Term]()
        """How many recordings have each."""
        self._last_id = 0
        """No id is used twice, so a row that damage has left behind belongs to nothing."""
        # Large pages make blobs quick to read. What is deleted is overwritten: it is patient data.
        connection.executescript("PRAGMA page_size = 32768; PRAGMA secure_delete = ON")
        [(tables, application, version)] = connection.execute(_HEADER)
        if not tables:
            self._create()
        elif application != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it is another program's database")
        elif version != FORMAT_VERSION:
            raise DamagedDatabaseError("it is of another version")

    def _create(self) -> None:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            for rows in (self._catalogue, self._segments, self._postings, self._sketches):
                rows.create(clustered=rows in (self._segments, self._postings))
            self._connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            if not self._catalogue.read(["all"]):  # Another process may have been first.
                self._save_catalogue()

    @contextmanager
    def transaction(self, writes: bool = False) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        with self._connection:
            catalogue = json.loads(_one(self._catalogue, "all"))
            self._last_id, recordings, terms, self.vocabularies = catalogue
            self.recordings = {row[1]: Recording._make(row) for row in recordings}
            self.terms = Counter({Term._make(term): count for term, count in terms})
            yield
            if writes:
                self._save_catalogue()

    def _save_catalogue(self) -> None:
        recordings = list(self.recordings.values())
        vocabularies = {r.vocabulary: self.vocabularies[r.vocabulary] for r in recordings}
        catalogue = [self._last_id, recordings, list(self.terms.items()), vocabularies]
        self._catalogue.write({"all": json.dumps(catalogue).encode()})

    def postings(self, term: Term) -> dict[str, bytes]:
        """By recording."""
        return _complete(self._postings.below(fingerprint(term)), self.terms[term])

    def segment(self, recording: Recording, number: int) -> SegmentRow:
        return SegmentRow(*json.loads(_one(self._segments, f"{recording.id}/{number}")))

    def segments(self, recording: Recording) -> list[SegmentRow]:
        rows = _complete(self._segments.below(recording.id), recording.described)
        return list(map(SegmentRow._make, json.loads(b"[%s]" % b",".join(rows.values()))))

    def sketch(self, recording: Recording) -> bytes:
        return _one(self._sketches, recording.id)

    def restamp(self, name: str, stamp: str, digest: str) -> None:
        if (old := self.recordings.get(name)) and old.digest == digest:
            self.recordings[name] = old._replace(stamp=stamp)

    def remove(self, names: Iterable[str]) -> None:
        for old in [self.recordings.pop(name) for name in names if name in self.recordings]:
            self._sketches.remove(old.id)
            for number in range(old.size):
                self._segments.remove(f"{old.id}/{number}")
            self.terms -= Counter(
                {
                    term: self._postings.remove(f"{fingerprint(term)}/{old.id}")
                    for term in self.terms
                }
            )

    def replace(self, name: str, stamp: str, digest: str, new: Indexed) -> None:
        self.remove([name])
        self._last_id += 1
        own, vocabulary = str(self._last_id), fingerprint(new.phrases)
        self.vocabularies[vocabulary] = new.phrases
        self.recordings[name] = Recording(
            own, name, stamp, digest, new.size, len(new.segments), vocabulary, new.space, new.width
        )
        self.terms.update(new.postings.keys())
        self._postings.write(
            {f"{fingerprint(term)}/{own}": row for term, row in new.postings.items()}
        )
        self._segments.write({f"{own}/{s.number}": json.dumps(s).encode() for s in new.segments})
        self._sketches.write({own: new.sketch})


def _one(rows: Rows, key: str) -> bytes:
    return _complete(rows.read([key]), 1)[key]


def _complete(found: dict[str, bytes], count: int) -> dict[str, bytes]:
    if len(found) != count:
        raise DamagedDatabaseError("it is damaged")
    return found
