"""What happens in a recording, and when. Times are seconds from its first frame."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.migrations import current_version
from surgscribe.core.reading import read_document
from surgscribe.core.scene import UNSPECIFIED, Claim, Evidence, Instrument, Region, Status, listed
from surgscribe.core.table import Cell, Table
from surgscribe.core.version import __version__
from surgscribe.core.vocabulary import NOTHING_SURE

if TYPE_CHECKING:
    import pandas


def _with_name(tool: object) -> object:
    """In files, an instrument's name has the key that it has in a triplet."""
    if isinstance(tool, dict):
        return {"name" if key == "instrument" else key: value for key, value in tool.items()}
    return tool


# Left to itself, pydantic would write a named tuple as a list.
_Claim = Annotated[Claim, PlainSerializer(Claim._asdict)]
_Evidence = Annotated[Evidence, PlainSerializer(Evidence._asdict)]
_Instrument = Annotated[
    Instrument,
    PlainSerializer(Instrument.to_dict),
    BeforeValidator(_with_name),
]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Span(Record):
    """A stretch in which a phase lasts, or an instrument is in view."""

    name: str
    start: float
    end: float
    confidence: float


class Segment(Record):
    """A stretch with one caption. One that is not described has only its times and status."""

    start: float
    end: float
    status: Status = "described"
    caption: str = ""
    confidence: float | None = None
    key_frame: float | None = None
    """The time of the frame that shows it best."""
    phase: str | None = None
    triplets: tuple[_Claim, ...] = ()
    alternatives: tuple[_Claim, ...] = ()
    """Triplets that the caption does not state, but that have some chance."""
    instruments: tuple[_Instrument, ...] = ()
    anatomy: tuple[Region, ...] = ()
    evidence: tuple[_Evidence, ...] = ()
    """All three of the key frame."""

    def __repr__(self) -> str:
        return f"<Segment {self.start:g} to {self.end:g} s: {self.caption or self.status:.200}>"

    @property
    def described(self) -> bool:
        return self.status == "described"

    @property
    def idle(self) -> bool:
        """A caption may state no triplet that can be read, though an instrument is at work."""
        acts = any(claim.action != UNSPECIFIED for claim in self.triplets)
        is_busy = acts or any(tool.active for tool in self.instruments)
        return self.described and not is_busy and self.caption != NOTHING_SURE


class Origin(Record):
    """What made a timeline. Nothing here is a path."""

    kind: Literal["captioner", "probe", "zero-shot"]
    model: str
    encoder: str
    space: str
    """Names the embeddings: only those of one space can be compared."""
    training_videos: int = 0
    held_out: bool = True
    """False if a training video has this recording's name or content."""
    accuracy: str | None = None
    """What is known of how often it is right, in a sentence or two."""


class Totals(Record):
    """Seconds. Overlapping instruments count once for each name."""

    described: float
    not_described: float
    idle: float | None
    """Described, with no instrument active. None where the model knows no actions."""
    phases: dict[str, float]
    instruments: dict[str, float]
    actions: dict[str, float]
    targets: dict[str, float]


class Timeline(Record):
    format_version: int = current_version("timeline")
    version: str = __version__
    name: str
    source: str = ""
    """Only up to version 0.2: the way from its folder to the recording, escaped as in a URL."""
    digest: str = ""
    """Of the files that were looked at, so that clips are never cut from other footage."""
    duration: float
    parts: tuple[float, ...] = ()
    """Where it was joined from several files: when each starts."""
    fps: float
    origin: Origin
    phrases: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    """For `instruments`, `actions`, `targets` and `phases`: the words for each class."""
    segments: tuple[Segment, ...]
    """In order of time. They leave out only what has no frames."""
    phases: tuple[Span, ...] = ()
    instruments: tuple[Span, ...] = ()
    warnings: tuple[str, ...] = ()
    screened: bool = True
    """False if frames that do not look like surgery were described too."""
    key: str = ""
    """Covers the recording, the model and the options, so that finished work is recognised."""

    @property
    def source_path(self) -> Path:
        return Path(unquote(self.source, errors="surrogateescape"))

    def totals(self) -> Totals:
        def seconds(wanted: Callable[[Segment], object]) -> float:
            return round(sum(s.end - s.start for s in self.segments if wanted(s)), 3)

        def by_role(role: str) -> dict[str, float]:
            return _summed(
                (name, segment.end - segment.start)
                for segment in self.segments
                for name in {getattr(fact, role) for fact in segment.triplets} - {UNSPECIFIED}
            )

        sees_actions = self.origin.kind == "captioner" and self.phrases.get("actions") != {}
        return Totals(
            described=seconds(lambda s: s.described),
            not_described=seconds(lambda s: not s.described),
            idle=seconds(lambda s: s.idle) if sees_actions else None,
            phases=_summed((span.name, span.end - span.start) for span in self.phases),
            instruments=_summed((span.name, span.end - span.start) for span in self.instruments),
            actions=by_role("action"),
            targets=by_role("target"),
        )

    def __repr__(self) -> str:
        return f"<Timeline {self.name}: {self.duration:g} s in {len(self)} segments>"

    __str__ = __repr__

    def __len__(self) -> int:
        return len(self.segments)

    def __getitem__(self, index: int) -> Segment:
        return self.segments[index]

    def table(self) -> Table:
        """A row for each segment. Times are seconds."""
        columns = ["start", "end", "status", "phase", "caption", "confidence", "key_frame"]
        rows: list[list[Cell]] = []
        for segment in self.segments:
            cells = (getattr(segment, column) for column in columns)
            names = {tool.name for tool in segment.instruments} | {c[0] for c in segment.triplets}
            rounded = (round(cell, 3) if isinstance(cell, float) else cell for cell in cells)
            rows.append([self.name, *rounded, " | ".join(sorted(names)), listed(segment.triplets)])
        return Table("Segments", ["recording", *columns, "instruments", "triplets"], rows)

    def to_pandas(self) -> "pandas.DataFrame":
        return self.table().to_pandas()

    def to_json(self) -> str:
        return _Stored(**dict(self), totals=self.totals()).model_dump_json(indent=1, by_alias=True)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        remedy = "Describe the recording again."
        stored = dict(read_document(Path(folder, TIMELINE_FILE), _Stored, "timeline", remedy))
        del stored["time"]
        return cls(**stored)


class _Stored(Timeline):
    """The file repeats the totals, for other programs."""

    time: Totals = Field(alias="totals")


def _summed(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for name, seconds in pairs:
        sums[name] += seconds
    ranked = sorted(sums.items(), key=lambda pair: (-pair[1], pair[0]))
    return {name: round(seconds, 3) for name, seconds in ranked}
