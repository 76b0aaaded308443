"""One model's captions for some scenes, with what is needed to score them fairly."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surgscribe.captioning.caption import Caption
from surgscribe.core.writing import refuse_overwrite, write_text
from surgscribe.datasets.captions import RUN_FORMAT_VERSION


@dataclass(frozen=True)
class Predictions:
    captions: tuple[Caption, ...]
    sequences: tuple[str, ...]
    """Of each caption's scene."""
    trained_on: frozenset[str]
    run: dict[str, Any]
    """The model, input kind, encoder, seed, data and split."""

    def __iter__(self) -> Iterator[Caption]:
        return iter(self.captions)

    def __len__(self) -> int:
        return len(self.captions)

    def records(self) -> list[dict[str, Any]]:
        run = {"format_version": RUN_FORMAT_VERSION, **self.run}
        return [
            caption.to_dict()
            | {"sequence": sequence, "held_out": sequence not in self.trained_on, "run": run}
            for caption, sequence in zip(self.captions, self.sequences, strict=True)
        ]

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write JSON Lines, one scene a line."""
        refuse_overwrite(Path(path), force)
        write_text(Path(path), "".join(json.dumps(record) + "\n" for record in self.records()))
