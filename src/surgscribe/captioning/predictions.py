"""What a model says of some scenes, with what is needed to score that fairly."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from surgscribe.captioning.caption import Caption
from surgscribe.core.scene import Scene, listed
from surgscribe.core.table import Cell, Table
from surgscribe.core.tabular import Listing
from surgscribe.core.writing import refuse_overwrite, write_text

T = TypeVar("T")


class _Run(Listing[T]):
    @abstractmethod
    def records(self) -> list[dict[str, Any]]: ...

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write JSON Lines, one scene a line."""
        refuse_overwrite(Path(path), force)
        write_text(Path(path), "".join(json.dumps(record) + "\n" for record in self.records()))


@dataclass(frozen=True, repr=False)
class Predictions(_Run[Caption]):
    captions: tuple[Caption, ...]
    sequences: tuple[str, ...]
    """Of each caption's scene."""
    trained_on: frozenset[str]
    run: dict[str, Any]
    """The model, input kind, encoder, seed, data and split."""

    def records(self) -> list[dict[str, Any]]:
        return [
            caption.to_dict()
            | {"sequence": sequence, "held_out": sequence not in self.trained_on, "run": self.run}
            for caption, sequence in zip(self.captions, self.sequences, strict=True)
        ]

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [caption.id, caption.text, sequence, listed(caption.triplets)]
            for caption, sequence in zip(self.captions, self.sequences, strict=True)
        ]
        return Table("Captions", ["id", "caption", "sequence", "triplets"], rows)

    def _items(self) -> Sequence[Caption]:
        return self.captions


@dataclass(frozen=True, repr=False)
class Scenes(_Run[Scene]):
    """What `predict` gives."""

    scenes: tuple[Scene, ...]
    trained_on: frozenset[str]
    run: dict[str, Any]

    def records(self) -> list[dict[str, Any]]:
        """As the lines of frames.jsonl."""
        return [record_of(s, s.sequence not in self.trained_on, self.run) for s in self.scenes]

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [s.id, s.caption, s.sequence, s.time, s.status, s.phase, listed(s.triplets)]
            for s in self.scenes
        ]
        columns = ["id", "caption", "sequence", "time", "status", "phase", "triplets"]
        return Table("Predicted scenes", columns, rows, digits=1)

    def _items(self) -> Sequence[Scene]:
        return self.scenes


def record_of(scene: Scene, held_out: bool, run: dict[str, Any]) -> dict[str, Any]:
    caption = Caption(scene.id, scene.caption or "", scene.triplets, scene.evidence, scene.unread)
    anatomy = {
        "anatomy": [region.to_dict() for region in scene.anatomy],
        "anatomy_classes": sorted(scene.labelled.anatomy),
    }
    return caption.to_dict() | {
        "instruments": [tool.to_dict() for tool in scene.instruments],
        **(anatomy if scene.anatomy or scene.labelled.anatomy else {}),
        "time": scene.time,
        "status": scene.status,
        "may_show": scene.may_show,
        "phase": scene.phase,
        "phase_confidence": scene.phase_confidence,
        "sequence": scene.sequence,
        "held_out": held_out,
        "candidates": [tool.to_dict() for tool in scene.candidates],
        "alternatives": [claim._asdict() for claim in scene.alternatives],
        "run": run,
    }
