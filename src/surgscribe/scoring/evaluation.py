"""A model's scores on labelled scenes, each beside its floor."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from surgscribe.core.table import Cell, Table, save_tables, show_tables
from surgscribe.core.tabular import Keyed

Scores = dict[str, float]
_BY_VIDEO = (
    *("statement_precision", "statement_coverage", "triplet_f1", "instrument_f1"),
    *("detection_ap50", "anatomy_miou", "phase_accuracy"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Keyed[float]):
    """A metric is there only if the data has the labels for it. All run from 0 to 1."""

    scores: Scores
    floor: Scores
    """Of always giving the commonest answer."""
    by_video: dict[str, Scores]
    by_class: list[dict[str, Any]]
    """Each has `kind`, `name`, its labelled `frames` and `videos`, and `f1`, `ap` or `iou`."""
    frames: int
    held_out: bool
    notes: list[str]

    def _entries(self) -> Mapping[str, float]:
        return self.scores

    def __str__(self) -> str:
        return show_tables(self.tables()[:2])

    def table(self) -> Table:
        rows: list[list[Cell]] = [[n, v, self.floor.get(n)] for n, v in self.scores.items()]
        videos = f"{len(self.by_video)} video{'s' * (len(self.by_video) > 1)}"
        title = f"Scores on {self.frames:,} labelled frames of {videos}"
        title += " (NOT HELD OUT)" * (not self.held_out)
        notes = [*self.notes, "The floor always gives the commonest answer."]
        return Table(title, ["metric", "score", "floor"], rows, notes, digits=3)

    def tables(self) -> list[Table]:
        metrics = [name for name in _BY_VIDEO if name in self.scores]
        videos: list[list[Cell]] = [[v, *map(s.get, metrics)] for v, s in self.by_video.items()]
        keys = ["kind", "name", "frames", "videos", "f1", "ap"]
        keys += ["iou"] * ("anatomy_miou" in self.scores)
        classes: list[list[Cell]] = [list(map(row.get, keys)) for row in self.by_class]
        return [
            self.table(),
            Table("By video", ["video", *metrics], videos, digits=3),
            Table("By class", keys, classes, digits=3),
        ]

    def save(self, path: str | Path, force: bool = False) -> None:
        save_tables(self.tables(), path, force)

    def to_dict(self) -> dict[str, Any]:
        """With the metrics at the top."""
        rest = asdict(self)
        return dict(rest.pop("scores") | rest)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        rest = {key: record[key] for key in cls.__dataclass_fields__ if key != "scores"}
        return cls({key: record[key] for key in record if key not in rest}, **rest)
