"""What a search finds, as values, tables and JSON."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from surgscribe.core.file_names import REPORT_FILE
from surgscribe.core.scene import UNSPECIFIED, Triplet
from surgscribe.core.table import Cell, Table
from surgscribe.core.tabular import Listing, Tabular
from surgscribe.review.wording import clock

Match = Literal["stated", "related", "possible", "near"]


@dataclass(frozen=True, repr=False)
class Hit:
    """A described segment. Times are seconds."""

    recording: str
    start: float
    end: float
    key_frame: float | None
    caption: str
    phase: str | None
    score: float
    """The chance of what matched or, in a search by likeness, the cosine similarity."""
    match: Match
    """`related` is an instrument merely in view, or a less likely meaning of the words.
    `possible` is a triplet that the caption does not state. `near` has only a part of the
    triplet that was asked for."""
    triplet: Triplet | None
    """The one that matched."""
    folder: Path
    """The recording's folder."""
    chance: float
    """Of what matched, also in a search by likeness."""

    def __repr__(self) -> str:
        place = f"{self.recording} {clock(self.start)}-{clock(self.end)}"
        return f"<Hit {place} {self.score:.2f} {self.caption[:200]!r}{self.remark}>"

    @property
    def what(self) -> str:
        """The parts that `triplet` names."""
        return " ".join(part for part in self.triplet or () if part != UNSPECIFIED)

    @property
    def remark(self) -> str:
        """Follows the caption, where that is not why this is a hit."""
        if self.stated:
            return " (related)" * (self.match == "related")
        percent = f"{round(self.chance, 2):.0%}" if self.chance >= 0.01 else "under 1%"
        return f" ({self.match}: {self.what}, {percent})"

    @property
    def stated(self) -> bool:
        """False if the timeline does not say what was asked for."""
        return self.match not in ("possible", "near")

    @property
    def link(self) -> str:
        """The moment in its report, as a URL relative to the library's folder."""
        return f"{quote(os.fsencode(self.recording), safe='')}/{REPORT_FILE}{self._fragment}"

    @property
    def url(self) -> str:
        return (self.folder.absolute() / REPORT_FILE).as_uri() + self._fragment

    @property
    def _fragment(self) -> str:
        return f"#t={self.start}".removesuffix(".0")

    def to_dict(self) -> dict[str, Any]:
        left_out = ("folder", "chance") if self.chance == self.score else ("folder",)
        fields = {name: value for name, value in asdict(self).items() if name not in left_out}
        triplet = self.triplet and self.triplet._asdict()
        extra = {"triplet": triplet, "stated": self.stated, "link": self.link, "url": self.url}
        return fields | extra


class Hits(Tabular, list[Hit]):
    """A list, best first."""

    def table(self) -> Table:
        names = ("recording", "start", "end", "score", "match", "triplet", "caption", "phase")
        rows: list[list[Cell]] = [
            [hit.what or None if name == "triplet" else getattr(hit, name) for name in names]
            for hit in self
        ]
        return Table(f"{len(self):,} hit{'s' * (len(self) != 1)}", names, rows, digits=2)


@dataclass(frozen=True, repr=False)
class Results(Listing[Hit]):
    query: str
    read_as: tuple[str, ...]
    """Each meaning that was searched for."""
    not_understood: tuple[str, ...]
    """Words that no vocabulary or caption has. The search went on without them."""
    corrected: dict[str, str]
    """Each typo, and the word it was read as."""
    total: int
    """How many segments match, of which `hits` are the best."""
    hits: Hits

    def _items(self) -> Hits:
        return self.hits

    def table(self) -> Table:
        return replace(self.hits.table(), title=self.count_in_words(), notes=self.notes())

    def count_in_words(self) -> str:
        near = sum(hit.match == "near" for hit in self.hits)
        others = f", and {near} near one{'s' * (near > 1)}" if near else ""
        return f"{len(self.hits) - near} of {self.total:,} matching segments{others}"

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"hits": [hit.to_dict() for hit in self.hits]}

    def notes(self) -> list[str]:
        """What was changed or left out of the query."""
        notes = [f"Read {typo!r} as {word!r}." for typo, word in self.corrected.items()]
        if self.not_understood:
            notes.append(f"Not understood: {', '.join(map(repr, self.not_understood))}.")
        return notes
