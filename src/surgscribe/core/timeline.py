"""What happens in a recording, and when. Times are seconds from its first frame."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import quote, unquote

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from surgscribe.core.file_names import TIMELINE_FILE
from surgscribe.core.migrations import current_version
from surgscribe.core.reading import read_document
from surgscribe.core.scene import UNSPECIFIED, Claim, Evidence, Instrument
from surgscribe.core.version import __version__

Status = Literal["described", "blank", "unfamiliar"]
"""`blank` is black or censored. `unfamiliar` is unlike anything in training."""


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
    evidence: tuple[_Evidence, ...] = ()
    """Both of the key frame."""

    @property
    def described(self) -> bool:
        return self.status == "described"

    @property
    def idle(self) -> bool:
        """A caption may state no triplet that can be read, though an instrument is at work."""
        return self.described and not (self.triplets or any(s.active for s in self.instruments))


class Origin(Record):
    """What made a timeline. Nothing here is a path."""

    kind: Literal["captioner", "probe", "zero-shot"]
    model: str
    encoder: str
    space: str
    """Names the embeddings: only those of one space can be compared."""
    training_videos: int = 0
    held_out: bool = True
    """False if a training video has this recording's name."""
    accuracy: str | None = None
    """What is known of how often it is right, in a sentence or two."""


class Totals(Record):
    """Seconds. Overlapping instruments count once for each name."""

    described: float
    not_described: float
    idle: float | None
    """Described, with no instrument active. None where only phases are recognised."""
    phases: dict[str, float]
    instruments: dict[str, float]
    actions: dict[str, float]
    targets: dict[str, float]


class Timeline(Record):
    format_version: int = current_version("timeline")
    version: str = __version__
    name: str
    source: str
    """The video or image folder, relative to the timeline's folder. See `as_source`."""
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

        sees_instruments = self.origin.kind == "captioner"
        return Totals(
            described=seconds(lambda s: s.described),
            not_described=seconds(lambda s: not s.described),
            idle=seconds(lambda s: s.idle) if sees_instruments else None,
            phases=_summed((span.name, span.end - span.start) for span in self.phases),
            instruments=_summed((span.name, span.end - span.start) for span in self.instruments),
            actions=by_role("action"),
            targets=by_role("target"),
        )

    def to_json(self) -> str:
        return _Stored(**dict(self), totals=self.totals()).model_dump_json(indent=1, by_alias=True)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        remedy = "Describe the recording again."
        stored = dict(read_document(Path(folder, TIMELINE_FILE), _Stored, "timeline", remedy))
        del stored["time"]
        return cls(**stored)


def as_source(path: str) -> str:
    """JSON cannot hold the bytes of a name that is not UTF-8, so they are escaped as in a URL."""
    return re.sub("[%\udc80-\udcff]", lambda found: quote(os.fsencode(found[0])), path)


class _Stored(Timeline):
    """The file repeats the totals, for other programs."""

    time: Totals = Field(alias="totals")


def _summed(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for name, seconds in pairs:
        sums[name] += seconds
    ranked = sorted(sums.items(), key=lambda pair: (-pair[1], pair[0]))
    return {name: round(seconds, 3) for name, seconds in ranked}
