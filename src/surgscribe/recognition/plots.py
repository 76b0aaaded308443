"""Figures of a result: confusions, ribbons of truth against prediction, and score curves."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from surgscribe.core.escaping import printable
from surgscribe.core.table import Interval
from surgscribe.core.writing import staged_file
from surgscribe.datasets.labels import LabelledVideo, LabelSet
from surgscribe.scoring.arrays import ratio
from surgscribe.scoring.workflow import WorkflowScores

AXES = {
    "window": "frames in the window",
    "percent": "% of the training videos",
    "shots": "examples a class",
}
_MAX_RIBBONS = 60
_MAX_NAMED_CLASSES = 100
_RIBBON_WIDTH = 1600


class Point(NamedTuple):
    x: int
    score: float
    interval: Interval | None = None


def plot_confusion(scores: WorkflowScores, title: str, path: Path) -> None:
    """Each true class's frames, as shares by predicted class."""
    counts = np.array(scores.confusion)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    names = list(map(_short, scores.task.classes))
    side = min(5 + 0.2 * len(names), 22)
    with _figure(path, side + 1, side, title) as axes:
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.figure.colorbar(image, ax=axes, shrink=0.7, label="share of the true class's frames")
        axes.set(xlabel="predicted", ylabel="true")
        if len(names) <= _MAX_NAMED_CLASSES:
            axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
            axes.set_yticks(range(len(names)), names)
        for row, column in np.argwhere(shares >= 0.005) if len(names) <= 21 else ():
            share = shares[row, column]
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, f"{share:.2f}", ha="center", va="center", size=7, color=colour)


def plot_ribbons(labels: LabelSet, answers: Mapping[str, Any], title: str, path: Path) -> None:
    """For each video, the truth above the prediction. Frames that were not scored stay white."""
    videos, classes = labels.videos[:_MAX_RIBBONS], labels.task.classes
    colours = _palette(len(classes))
    picture = np.ones((5 * len(videos) - 1, _RIBBON_WIDTH, 3))
    for at, video in enumerate(videos):
        rows, scored = _columns(video)
        for top, values in ((5 * at, video.labels), (5 * at + 2, answers[video.name])):
            picture[top : top + 2, scored] = colours[values[rows[scored]]]
    named = classes[:_MAX_NAMED_CLASSES]
    height = 1.6 + 0.32 * len(videos) + 0.06 * len(named)
    part = f" (first {len(videos)} videos)" * (len(videos) < len(labels.videos))
    with _figure(path, 11, height, f"{title}: truth above prediction{part}") as axes:
        axes.imshow(
            picture, aspect="auto", interpolation="nearest", extent=(0, 100, len(picture), 0)
        )
        middles = 5 * np.arange(len(videos)) + 2
        axes.hlines(middles, 0, 100, color="white", linewidth=0.8)
        axes.set_yticks(middles, [_short(video.name) for video in videos])
        axes.set_xlabel("% of the video")
        axes.spines[:].set_visible(False)
        handles = [Patch(color=colour) for colour in colours[: len(named)]]
        axes.figure.legend(
            handles, map(_short, named), loc="outside lower center", ncols=4, frameon=False
        )


def plot_precisions(scores: WorkflowScores, title: str, path: Path) -> None:
    """The average precision of the commonest classes that have positives."""
    column = f"ap_{scores.task.map_averaging}"
    rows = sorted(scores.per_class.items(), key=lambda row: -row[1]["frames"])
    rows = [row for row in rows if row[1]["frames"]][:_MAX_NAMED_CLASSES]
    with _figure(path, 8, 1.5 + 0.2 * len(rows), title) as axes:
        axes.barh(range(len(rows)), [figures[column] for _, figures in rows])
        names = [f"{_short(name)} ({figures['frames']})" for name, figures in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.set(xlim=(0, 1), ylim=(len(rows), -1), ylabel="class (positive frames)")
        axes.set_xlabel(f"average precision, {scores.variant['map']}")


def plot_curves(
    lines: Mapping[str, Sequence[Point]],
    setting: str,
    metric: str,
    floor: float,
    title: str,
    path: Path,
) -> None:
    """A score against the window or the amount of training data, with 95% intervals shaded."""
    with _figure(path, 7, 4.5, title) as axes:
        for name, points in lines.items():
            xs, scores, spans = zip(*sorted(points, key=lambda point: point.x), strict=True)
            (line,) = axes.plot(xs, scores, marker="o", label=f" {printable(name)}")
            if all(spans):
                lows, highs = zip(*spans, strict=True)
                axes.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.12)
        axes.axhline(floor, color="grey", linestyle="--", label=" constant answer")
        if setting != "percent":
            axes.set_xscale("log", base=2)
            axes.minorticks_off()
        ticks = sorted({point.x for points in lines.values() for point in points})
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.set(xlabel=AXES[setting], ylabel=metric, ylim=(0, None))
        axes.legend(frameon=False)


@contextmanager
def _figure(path: Path, width: float, height: float, title: str) -> Iterator[Axes]:
    # Names are users' text: a `$` in one must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "font.size": 9}):
        figure = Figure(figsize=(width, height), layout="constrained")
        figure.suptitle(printable(title), wrap=False)
        yield figure.subplots()
        with staged_file(path) as staged:
            figure.savefig(staged, dpi=150)


def _columns(video: LabelledVideo) -> tuple[Any, Any]:
    """For each column of a ribbon, the row that it shows and whether that row reaches it."""
    step = np.median(np.diff(video.frames)) if len(video) > 1 else 1
    frames = np.linspace(0, video.frames[-1] + step, _RIBBON_WIDTH, endpoint=False)
    rows = np.searchsorted(video.frames, frames, side="right") - 1
    return rows, (rows >= 0) & (frames - video.frames[rows] < max(step, frames[1]))


def _palette(count: int) -> Any:
    names = ["tab10"] if count <= 10 else ["tab20", "tab20b", "tab20c"]
    maps = [matplotlib.colormaps[name] for name in names]
    colours = np.vstack([colours(np.arange(colours.N))[:, :3] for colours in maps])
    return colours[np.arange(count) % len(colours)]


def _short(name: str) -> str:
    text = printable(name)
    return text if len(text) <= 40 else f"{text[:39]}…"
