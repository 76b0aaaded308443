"""The outcome of an evaluation: signed scores, and the per-frame predictions behind them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, overload

from numpy.typing import NDArray

from surgscribe.core.file_names import RESULT_FILE
from surgscribe.core.migrations import current_version
from surgscribe.core.signature import sign
from surgscribe.core.table import TABLE_SUFFIXES, Cell, Table, check_table_path, save_tables
from surgscribe.core.tabular import Tabular
from surgscribe.core.writing import check_folder, staged_folder, write_text
from surgscribe.datasets.labels import LabelSet
from surgscribe.scoring.workflow import WorkflowScores, score_workflow

Answers = Mapping[str, NDArray[Any]]
"""By video: a class for each frame, or a score for each frame and class."""


@dataclass(frozen=True, repr=False)
class Run(Tabular):
    """One setting, such as a window length or a share of the training videos."""

    settings: dict[str, int]
    predictions: Sequence[Answers]
    """One for each seed."""
    scores: WorkflowScores
    signature: str
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def scored(
        cls,
        labels: LabelSet,
        settings: dict[str, int],
        predictions: Sequence[Answers],
        signed: Mapping[str, object],
        *,
        relaxed: int = 0,
        null_triplets: bool = True,
    ) -> Self:
        """Score predictions for exactly the frames of `labels`."""
        truth = {video.name: video.labels for video in labels.videos}
        scores = score_workflow(
            labels.task, truth, predictions, relaxed=relaxed, null_triplets=null_triplets
        )
        signature = sign(
            data=labels.fingerprint,
            task=labels.task.name,
            split=labels.split,
            fold=labels.fold,
            ignored=",".join(labels.ignored.values()) or None,
            **{**signed, **settings, **scores.variant},
        )
        return cls(settings, predictions, scores, signature)

    @property
    def name(self) -> str:
        return "-".join(f"{key}-{value}" for key, value in self.settings.items()) or "predictions"

    def __getitem__(self, metric: str) -> float:
        return self.scores[metric]

    def table(self, title: str = "Scores") -> Table:
        setting = "".join(f", {key} {value}" for key, value in self.settings.items())
        return self.scores.table(title + setting, self.signature)

    def to_dict(self) -> dict[str, Any]:
        return self.settings | self.scores.to_dict() | self.details | {"signature": self.signature}


@dataclass(frozen=True, repr=False)
class Result(Tabular):
    """`result["f1"]` is a score of the principal run, and `result[0]` the first run."""

    method: str
    """`zero-shot`, `probe`, or `predictions` for a model that ran elsewhere."""
    model: str
    labels: LabelSet
    """The frames that were scored."""
    runs: Sequence[Run]
    principal: int = 0
    """The run that stands for the result: the default window, or the most training data."""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def scores(self) -> WorkflowScores:
        return self.runs[self.principal].scores

    @property
    def signature(self) -> str:
        return self.runs[self.principal].signature

    def __len__(self) -> int:
        return len(self.runs)

    @overload
    def __getitem__(self, key: str) -> float: ...
    @overload
    def __getitem__(self, key: int) -> Run: ...
    def __getitem__(self, key: str | int) -> float | Run:
        return self.scores[key] if isinstance(key, str) else self.runs[key]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def table(self) -> Table:
        """A row for each setting where there are several, else for each metric."""
        return self.tables()[0]

    def tables(self, per_class: bool = False) -> list[Table]:
        videos, run = self.labels.videos, self.runs[self.principal]
        title = f"{self._title}, {len(videos)} videos, {sum(map(len, videos))} frames"
        tables = [self._sweep()] if len(self.runs) > 1 else []
        return [*tables, run.table(title)] + [run.scores.class_table()] * per_class

    def to_dict(self) -> dict[str, Any]:
        """The principal run's figures at the top, and every run's under `runs`."""
        labels, runs = self.labels, [run.to_dict() for run in self.runs]
        expected = len(labels.dataset.splits.get(labels.split, ()))
        return {
            "format_version": current_version("result"),
            "method": self.method,
            "model": self.model,
            "dataset": labels.dataset.name,
            "task": labels.task.name,
            "split": labels.split,
            "whole_split": expected == len(labels.videos),
            "data": labels.fingerprint,
            "videos": labels.names,
            "frames": sum(map(len, labels.videos)),
            **runs[self.principal],
            "classes": labels.task.classes,
            **self.details,
            "runs": runs,
        }

    def save(self, path: Path | str, force: bool = False) -> None:
        """Write a folder with the scores, every frame's truth and predictions, and plots.

        A name that ends in .json gets the scores alone, and one in .csv, .md or .tex the tables.
        """
        check_destination(path := Path(path), force)
        if path.suffix.lower() == ".json":
            write_text(path, json.dumps(self.to_dict(), indent=1) + "\n")
        elif path.suffix.lower() in TABLE_SUFFIXES:
            save_tables(self.tables(per_class=True), path, force)
        else:
            self._save_folder(path)

    def _save_folder(self, folder: Path) -> None:
        with staged_folder(folder) as staged:
            self.save(staged / RESULT_FILE)
            self._write_frames(staged / "truth.csv", {v.name: v.labels for v in self.labels.videos})
            for run in self.runs:
                for seed, answers in enumerate(run.predictions):
                    suffix = f"-seed-{seed}" if len(run.predictions) > 1 else ""
                    self._write_frames(staged / f"{run.name}{suffix}.csv", answers)
            self._plot(staged)

    def _plot(self, folder: Path) -> None:
        from surgscribe.recognition import plots

        title, metric = self._title, self.labels.task.headline
        if self.labels.task.multi_label:
            plots.plot_precisions(self.scores, title, folder / "classes.png")
        else:
            plots.plot_confusion(self.scores, title, folder / "confusion.png")
            answers = self.runs[self.principal].predictions[0]
            plots.plot_ribbons(self.labels, answers, title, folder / "ribbons.png")
        for setting in plots.AXES:
            line = [
                plots.Point(
                    run.settings[setting], run.scores[metric], run.scores.intervals.get(metric)
                )
                for run in self.runs
                if setting in run.settings
            ]
            if len(line) > 1:
                floor, path = self.scores.floor[metric], folder / f"{setting}.png"
                plots.plot_curves({self.model: line}, setting, metric, floor, title, path)

    @property
    def _title(self) -> str:
        return f"{self.model}, {self.method}: {self.labels.dataset.name} {self.labels.task.name}"

    def _sweep(self) -> Table:
        scores = self.scores
        settings = list(dict.fromkeys(key for run in self.runs for key in run.settings))
        metrics = [m for m in ("accuracy", "f1", "f1_all_classes", "map") if m in scores.metrics]
        headline = self.labels.task.headline
        rows: list[list[Cell]] = [
            [
                *map(run.settings.get, settings),
                *map(run.scores.cell, metrics),
                run.scores.intervals.get(headline),
            ]
            for run in self.runs
        ]
        blanks = [""] * (len(settings) - 1)
        rows.append(["floor", *blanks, *(scores.floor[metric] for metric in metrics), None])
        seeded = any(run.scores.sd for run in self.runs)
        notes = ["± is the standard deviation over seeds."] * seeded
        return Table(
            "By setting", [*settings, *metrics, f"95% interval of {headline}"], rows, notes
        )

    def _write_frames(self, path: Path, answers: Answers) -> None:
        task = self.labels.task
        rows: list[list[Cell]] = []
        for video in self.labels.videos:
            values = answers[video.name]
            if task.multi_label:
                columns = (values * 1).tolist()  # Presence is written as 0 or 1.
            else:
                columns = [[task.classes[index]] for index in values]
            frames = video.frames.tolist()
            rows += [[video.name, n, *rest] for n, rest in zip(frames, columns, strict=True)]
        header = ["video", "frame", *(task.classes if task.multi_label else ["label"])]
        write_text(path, Table(path.stem, header, rows).to_csv())


def check_destination(path: Path, force: bool) -> None:
    """Stop before the work if its result could not be saved at `path`."""
    if path.suffix.lower() in TABLE_SUFFIXES:
        check_table_path(path, force)
    else:
        check_folder(path, force)
