"""One table across models and tasks, from saved results, with published figures beside them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from surgscribe.core.errors import SurgscribeError, suggest
from surgscribe.core.names import Names, listed, natural_order
from surgscribe.core.table import Cell, Spread, Table
from surgscribe.core.tabular import Listing
from surgscribe.core.writing import refuse_overwrite
from surgscribe.recognition.published import SOURCE, published_figures
from surgscribe.recognition.results import Result
from surgscribe.studies.saved_results import SavedResult, SavedRun, read_results

METRICS = ("accuracy", "f1", "f1_all_classes", "map")
_SETTINGS = {"window": "window {}", "percent": "{}% of videos", "shots": "{} a class"}
_NOT_OWN = "not own"


class Benchmark(NamedTuple):
    """Scores compare only where all of this is equal."""

    dataset: str
    task: str
    split: str
    data: str
    null_triplets: str | None = None


class Row(NamedTuple):
    model: str
    method: str
    setting: str = ""
    prompts: str = ""
    source: str = "measured"


class Measured(NamedTuple):
    benchmark: Benchmark
    result: SavedResult
    run: SavedRun

    def __repr__(self) -> str:
        return f"<{self.result.model}, {self.result.method}: {self.run.signature}>"


@dataclass(frozen=True, repr=False)
class Overview(Listing[Measured]):
    entries: Sequence[Measured]
    metrics: Sequence[str] = METRICS
    quote: bool = True

    def _items(self) -> Sequence[Measured]:
        return self.entries

    def table(self) -> Table:
        cells: dict[Row, dict[tuple[Benchmark, str], Cell]] = {}
        floors: dict[tuple[Benchmark, str], Cell] = {}
        for row, (benchmark, _, run) in zip(self._rows(), self.entries, strict=True):
            for metric in self.metrics:
                if (score := run.score(metric)) is not None:
                    sd = run.sd.get(metric)
                    cell = score if sd is None else Spread(score, sd)
                    cells.setdefault(row, {})[benchmark, metric] = cell
                    floors[benchmark, metric] = run.floor.get(metric)
        cells[Row("constant answer", "floor")] = floors
        quoted = self._quoted() if self.quote else {}
        cells |= quoted
        names = _names(column[0] for row in cells.values() for column in row)
        filled = {column for row in cells.values() for column in row}
        columns = [(b, metric) for b in names for metric in self.metrics if (b, metric) in filled]
        return Table(
            "Recognition results",
            [*Row._fields, *(f"{names[benchmark]} {metric}" for benchmark, metric in columns)],
            [[*row, *map(found.get, columns)] for row, found in cells.items()],
            self._notes(bool(quoted)),
        )

    def to_dict(self) -> dict[str, Any]:
        """The table, and for each of its measured rows the intervals and the signature."""
        runs = [
            row._asdict()
            | benchmark._asdict()
            | {metric: run.score(metric) for metric in self.metrics if metric in run.floor}
            | {"intervals": run.intervals, "signature": run.signature}
            for row, (benchmark, _, run) in zip(self._rows(), self.entries, strict=True)
        ]
        return self.table().to_dict() | {"runs": runs}

    def plot(self, folder: Path | str, force: bool = False) -> list[Path]:
        """For each benchmark, every model's score against the window and the training data."""
        from surgscribe.recognition.plots import Point, plot_curves

        names = _names(entry.benchmark for entry in self.entries)
        figures = {}
        for benchmark, title in names.items():
            for setting in _SETTINGS:
                lines: dict[str, list[Point]] = {}
                for row, (owner, _, run) in zip(self._rows(setting), self.entries, strict=True):
                    metric = "map" if "map" in run.floor else "f1"
                    x, score = getattr(run, setting), run.score(metric)
                    if owner == benchmark and x is not None and score is not None:
                        label = ", ".join(filter(None, row[:3]))
                        label += f" ({row.prompts})" * bool(row.prompts)
                        lines.setdefault(label, []).append(Point(x, score, run.interval(metric)))
                        axes = (setting, metric, run.floor[metric] or 0.0, title)
                if lines := {label: points for label, points in lines.items() if len(points) > 1}:
                    stem = re.sub(r"\W+", "-", f"{title[:100]} {setting}").lower()
                    figures[Path(folder, f"{stem}.png")] = (lines, *axes)
        for path in figures:
            refuse_overwrite(path, force)
        for path, arguments in figures.items():
            plot_curves(*arguments, path)
        return list(figures)

    def _rows(self, varying: str | None = None) -> list[Row]:
        """Each entry's row. Runs that would share a cell are told apart by their signatures."""
        rows = [_row(entry, varying) for entry in self.entries]
        rivals: dict[object, list[int]] = {}
        for at, (row, entry) in enumerate(zip(rows, self.entries, strict=True)):
            x = getattr(entry.run, varying) if varying else None
            rivals.setdefault((row, entry.benchmark, x), []).append(at)
        for group in (group for group in rivals.values() if len(group) > 1):
            fields = [self.entries[at].run.signature.split("|") for at in group]
            for number, (at, own) in enumerate(zip(group, fields, strict=True), start=1):
                apart = [part for part in own if not all(part in other for other in fields)]
                apart += [f"run {number}"] * (fields.count(own) > 1)
                rows[at] = rows[at]._replace(setting=" ".join([rows[at].setting, *apart]).strip())
        return rows

    def _quoted(self) -> dict[Row, dict[tuple[Benchmark, str], Cell]]:
        """Published rows for the tasks and methods here, in a column of their own unless the
        whole test split was scored."""
        methods = {entry.result.method for entry in self.entries}
        cells: dict[Row, dict[tuple[Benchmark, str], Cell]] = {}
        for figure in published_figures():
            same = [e for e in self.entries if e.benchmark[:2] == (figure.dataset, figure.task)]
            if not same or (figure.method not in methods and methods != {"predictions"}):
                continue
            whole = (e.benchmark for e in same if _is_standard(e))
            benchmark = next(whole, Benchmark(figure.dataset, figure.task, "published test", ""))
            setting = _SETTINGS["percent"].format(figure.percent) if figure.percent else ""
            row = Row(figure.model, figure.method, setting, source="quoted")
            for metric in set(self.metrics) & set(figure.metrics):
                cells.setdefault(row, {})[benchmark, metric] = figure.metrics[metric]
        return cells

    def _notes(self, quoted: bool) -> list[str]:
        notes = []
        borrowed = (e.result.model for e in self.entries if _row(e).prompts == _NOT_OWN)
        if models := ", ".join(dict.fromkeys(borrowed)):
            notes.append(
                f"Not a fair comparison: {models} did not use prompts declared as their own. "
                "Give each model its authors' prompts with --prompts and --own-prompts."
            )
        claims: dict[str, set[str]] = {}
        for _, result, _ in self.entries:
            if result.prompts and result.prompts.own:
                claims.setdefault(result.prompts.hash, set()).add(result.model)
        notes += [
            f"{' and '.join(sorted(owners))} claim the same prompts as their own."
            for owners in claims.values()
            if len(owners) > 1
        ]
        if any(entry.run.sd for entry in self.entries):
            notes.append("± is the standard deviation over seeds.")
        if quoted:
            notes.append(
                f"Quoted rows are from {SOURCE} and were not measured here. It does not publish "
                "its Cholec80 test videos, its bypass fold, or its mAP rule."
            )
        return notes


def collect_results(
    paths: Iterable[Path | str | Result] | Path | str | Result,
    *,
    metrics: Names = METRICS,
    quote: bool = True,
) -> Overview:
    """Gather results, saved or not. `quote` adds the published figures for the same tasks."""
    entries = [
        Measured(_benchmark(result, run), result, run)
        for result in read_results([paths] if isinstance(paths, str | Path | Result) else paths)
        for run in result.runs
    ]
    entries.sort(key=lambda entry: natural_order("|".join(_row(entry)[:3])))
    known = list(dict.fromkeys(metric for entry in entries for metric in entry.run.floor))
    for metric in (wanted := listed(metrics)):
        if metric not in (*known, *METRICS):
            raise SurgscribeError(f"No result has the metric {metric!r}. {suggest(metric, known)}")
    return Overview(entries, wanted, quote)


def _benchmark(result: SavedResult, run: SavedRun) -> Benchmark:
    centres = {"bern": "BernBypass70", "stras": "StrasBypass70"}
    centre, _, part = result.split.partition("-")
    dataset, split = result.dataset, result.split
    if dataset == "MultiBypass140" and centre in centres:
        dataset, split = centres[centre], part
    return Benchmark(dataset, result.task, split, result.data, run.variant.get("null-triplets"))


def _is_standard(entry: Measured) -> bool:
    benchmark = entry.benchmark
    is_test = benchmark.split == "test" and entry.result.whole_split
    return is_test and benchmark.null_triplets != "left-out"


def _row(entry: Measured, varying: str | None = None) -> Row:
    _, result, run = entry
    values = {name: getattr(run, name) for name in _SETTINGS if name != varying}
    setting = ", ".join(_SETTINGS[name].format(v) for name, v in values.items() if v is not None)
    prompts = "" if result.prompts is None else "own" if result.prompts.own else _NOT_OWN
    return Row(result.model, result.method, setting, prompts)


def _names(benchmarks: Iterable[Benchmark]) -> dict[Benchmark, str]:
    """Column titles, with the labels' fingerprint where two would otherwise read the same."""
    names = {
        b: f"{b.dataset} {b.task}"
        + f" ({b.split})" * (b.split != "test")
        + " without null triplets" * (b.null_triplets == "left-out")
        for b in benchmarks
    }
    uses = Counter(names.values())
    return {b: f"{name} [{b.data[:8]}]" if uses[name] > 1 else name for b, name in names.items()}
