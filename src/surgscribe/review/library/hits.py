"""What a search finds, as values and as JSON."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from surgscribe.core.file_names import REPORT_FILE
from surgscribe.core.scene import Triplet

Match = Literal["stated", "related", "possible", "near"]


@dataclass(frozen=True)
class Hit:
    """A described segment. Times are seconds."""

    recording: str
    start: float
    end: float
    key_frame: float | None
    caption: str
    phase: str | None
    score: float
    """The confidence of what matched or, in a search by likeness, the cosine similarity."""
    match: Match
    """`related` is an instrument merely in view, or a less likely meaning of the words.
    `possible` is a triplet that the caption does not state. `near` has the asked
    triplet's instrument and action."""
    triplet: Triplet | None
    """The one that matched."""
    folder: Path
    """The recording's folder."""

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
        fields = {name: value for name, value in asdict(self).items() if name != "folder"}
        triplet = self.triplet and self.triplet._asdict()
        extra = {"triplet": triplet, "stated": self.stated, "link": self.link, "url": self.url}
        return fields | extra


@dataclass(frozen=True)
class Results:
    query: str
    read_as: tuple[str, ...]
    """Each meaning that was searched for."""
    not_understood: tuple[str, ...]
    """Words that no vocabulary or caption has. The search went on without them."""
    corrected: dict[str, str]
    """Each typo, and the word it was read as."""
    total: int
    """How many segments match, of which `hits` are the best."""
    hits: list[Hit]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"hits": [hit.to_dict() for hit in self.hits]}

    def notes(self) -> list[str]:
        """What was changed or left out of the query."""
        notes = [f"Read {typo!r} as {word!r}." for typo, word in self.corrected.items()]
        if self.not_understood:
            notes.append(f"Not understood: {', '.join(map(repr, self.not_understood))}.")
        return notes
