"""One training of a study. Its results are filed under a key of all that they depend on."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from surgscribe.captioning.caption import Caption
from surgscribe.captioning.captioner import Selection
from surgscribe.captioning.corpus import digest_graphs
from surgscribe.captioning.graphs import Graph
from surgscribe.captioning.job import Job, locked
from surgscribe.captioning.neighbours import with_neighbours
from surgscribe.captioning.training import train
from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.migrations import LaterVersionError, current_version
from surgscribe.core.reading import read_stored
from surgscribe.core.writing import sealed, write_text

_RECORD = "study's record"
_LIKELY_EPOCHS = 8


class StepId(NamedTuple):
    """Picks one step of a plan, in any process."""

    method: str
    train_on: tuple[str, ...]
    seed: int
    tuned: dict[str, Any]
    test_on: str | None
    """None to stop after choosing the duration."""

    def __str__(self) -> str:
        return f"{self.method}, seed {self.seed}"


@dataclass(frozen=True)
class Step:
    job: Job
    runs: Path
    epochs: int | None
    id: StepId
    changes: Mapping[str, object]
    """The settings that the plan gives."""

    @property
    def test_on(self) -> str | None:
        return self.id.test_on

    @cached_property
    def folder(self) -> Path:
        return self.runs / f"{self.job.name}-seed{self.job.seed}-{self.job.key}"

    @property
    def selects(self) -> bool:
        return self.job.trains_in_epochs and self.epochs is None

    @property
    def is_done(self) -> bool:
        return all(map(_is_sound, self._files))

    def locked(self, wait: bool = True) -> AbstractContextManager[None]:
        return locked(self.folder / "lock", wait)

    def run(self) -> None:
        if self.selects and not _is_sound(self._selection_file):
            self._record(self._selection_file, lambda: self.job.select(self.folder).to_dict())
        if self.test_on and not _is_sound(self._captions_file):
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
        return {file: _stored(file)["processor_seconds"] for file in self._files}

    def epochs_left(self) -> float:
        """A guess, where the duration has yet to be chosen."""
        if self.is_done:
            return 0
        if not self.selects:
            return self.epochs or 1
        if _is_sound(self._selection_file):
            return Selection.from_dict(_stored(self._selection_file)["result"]).epochs
        patience: int = self.job.settings.model_dump()["patience"]
        return _LIKELY_EPOCHS + patience + _LIKELY_EPOCHS * bool(self.test_on)

    @property
    def _files(self) -> list[Path]:
        captions = [self._captions_file] if self.test_on else []
        return [self._selection_file] * self.selects + captions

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
        job = self.job
        if job.needs_detector:
            model = train(
                job.data,
                inputs="pixels",
                train_on=job.corpus.sequences,
                encoder=job.recipe.encoder,
                settings=self.changes,
                measure=False,
                model=job.name,
                seed=job.seed,
                epochs=self.epochs,
                device=job.device,
            )
            wanted = {graph.id for graph in self._graphs[0]}
            captions = [
                c for c in model.caption(job.data, self.test_on, detect=True) if c.id in wanted
            ]
        else:
            captioner = job.fit(self.folder, self.selection() or self.epochs).captioner
            assert captioner
            captions = captioner.caption(*self._graphs)
        return [caption.to_dict() for caption in captions]

    def _record(self, file: Path, work: Callable[[], object]) -> None:
        start = time.process_time()
        record = {"format_version": current_version(_RECORD), "result": work()}
        record["processor_seconds"] = time.process_time() - start
        write_text(file, json.dumps(sealed(record)))


def _is_sound(file: Path) -> bool:
    """A damaged record counts as absent, so that its step is run again."""
    try:
        return {"result", "processor_seconds"} <= _stored(file).keys()
    except LaterVersionError:
        raise
    except SurgscribeError:
        return False


def _stored(file: Path) -> Mapping[str, Any]:
    return read_stored(file, _RECORD, "Run the study again.")
