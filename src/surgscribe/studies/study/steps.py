"""One training of a study. Its results are filed under a key of all that they depend on."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Selection
from surgscribe.captioning.corpus import digest_graphs
from surgscribe.captioning.neighbours import with_neighbours
from surgscribe.captioning.training import Job
from surgscribe.core.cache import fingerprint
from surgscribe.core.reading import read_json
from surgscribe.core.writing import write_text
from surgscribe.graphs import Graph

FORMAT_VERSION = 1
_LIKELY_EPOCHS = 8


@dataclass(frozen=True)
class Step:
    job: Job
    runs: Path
    epochs: int | None
    test_on: str | None
    """None to stop after choosing the duration."""

    @cached_property
    def folder(self) -> Path:
        return self.runs / f"{self.job.name}-seed{self.job.seed}-{self.job.key}"

    @property
    def selects(self) -> bool:
        return self.job.trains_in_epochs and self.epochs is None

    @property
    def is_done(self) -> bool:
        return self._captions_file.exists() if self.test_on else self._selection_file.exists()

    def run(self) -> None:
        if self.selects and not self._selection_file.exists():
            self._record(self._selection_file, lambda: self.job.select(self.folder).to_dict())
        if self.test_on and not self.is_done:
            self._record(self._captions_file, self._train_and_caption)
        for checkpoint in self.folder.glob("*.safetensors"):
            if self.test_on or "selection" in checkpoint.name:
                checkpoint.unlink()

    def selection(self) -> Selection | None:
        return (
            Selection.from_dict(_stored(self._selection_file)["result"]) if self.selects else None
        )

    def captions(self) -> list[Caption]:
        return [Caption.from_dict(record) for record in _stored(self._captions_file)["result"]]

    def processor_seconds(self) -> dict[Path, float]:
        """By file, so that work which steps share counts once."""
        files = [self._selection_file] * self.selects + (
            [self._captions_file] if self.test_on else []
        )
        return {file: _stored(file)["processor_seconds"] for file in files}

    def epochs_left(self) -> float:
        """A guess, where the duration has yet to be chosen."""
        if self.is_done:
            return 0
        if not self.selects:
            return self.epochs or 1
        if self._selection_file.exists():
            return Selection.from_dict(_stored(self._selection_file)["result"]).epochs
        patience: int = self.job.settings.model_dump()["patience"]
        return _LIKELY_EPOCHS + patience + _LIKELY_EPOCHS * bool(self.test_on)

    @property
    def _selection_file(self) -> Path:
        return self.folder / "selection.json"

    @cached_property
    def _captions_file(self) -> Path:
        queries, frames = self._graphs
        key = fingerprint([self.epochs, len(queries), digest_graphs(frames)])
        return self.folder / f"captions-{key}.json"

    @cached_property
    def _graphs(self) -> tuple[list[Graph], list[Graph]]:
        job = self.job
        scenes = job.data.captioned(str(self.test_on))
        around = with_neighbours(scenes, filter(job.recipe.can_build, job.data.scenes), job.reach)
        frames = job.recipe.build(around, job.data.vocabulary, job.device)
        return frames[: len(scenes)], frames

    def _train_and_caption(self) -> list[dict[str, Any]]:
        model = self.job.fit(self.folder, self.selection() or self.epochs)
        return [caption.to_dict() for caption in model.captioner.caption(*self._graphs)]

    def _record(self, file: Path, work: Callable[[], object]) -> None:
        start = time.process_time()
        record = {"format_version": FORMAT_VERSION, "result": work()}
        write_text(file, json.dumps(record | {"processor_seconds": time.process_time() - start}))


def _stored(file: Path) -> Mapping[str, Any]:
    record: Mapping[str, Any] = read_json(file)
    return record
