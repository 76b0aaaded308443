"""The figures that a study's report can hold."""

import io
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from surgscribe.core.scene import Scene
from surgscribe.core.table import Cell, Table
from surgscribe.scoring import METRICS
from surgscribe.studies.comparison import spread_of
from surgscribe.studies.study.outcomes import Outcomes, ParsedCaption
from surgscribe.studies.study.plan import Section
from surgscribe.studies.study.tables import is_misled

_OURS, _OTHERS, _RIGHT, _WRONG = "#0072b2", "#b4bcc4", "#00694a", "#b3261e"
# Without this, dollar signs in a user's names would be read as formulas.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_PANELS_ACROSS = 4


class Plot(NamedTuple):
    title: str
    png: bytes
    note: str

    def __repr__(self) -> str:
        return f"<Plot {self.title!r}>"

    def _repr_png_(self) -> bytes:
        return self.png


@rc_context(_STYLE)
def bars(section: Section, outcomes: Outcomes) -> list[Plot]:
    names = section.methods
    metrics = [m for m in section.metrics if outcomes.scores(names[-1])[0].get(m) is not None]
    if not metrics:
        return []
    tests = outcomes.comparison(tuple(names)).over_frames
    p_values = {(test.other, test.metric): test.p_holm for test in tests}
    across, down = min(len(metrics), _PANELS_ACROSS), -(-len(metrics) // _PANELS_ACROSS)
    figure = Figure(
        figsize=(2.2 + 2.4 * across, down * (0.9 + 0.3 * len(names))), layout="constrained"
    )
    for number, metric in enumerate(metrics):
        axes = figure.add_subplot(down, across, number + 1)
        for row, name in enumerate(names):
            values = [
                value for run in outcomes.scores(name) if (value := run.get(metric)) is not None
            ]
            if summary := spread_of(values):
                axes.barh(
                    row,
                    summary.mean,
                    xerr=summary.sd,
                    color=_OURS if name == names[-1] else _OTHERS,
                )
                axes.plot(values, [row] * len(values), "o", color="black", markersize=2.5)
                stars = "*" * sum(p_values.get((name, metric), 1) < p for p in (0.05, 0.01, 0.001))
                end = max(*values, summary.mean + (summary.sd or 0))
                axes.text(end, row, f" {stars}", va="center")
        axes.set_yticks(range(len(names)), [""] * len(names) if number % across else names)
        axes.set(title=METRICS[metric].label, ylim=(len(names) - 0.4, -0.6))
        axes.set_xlim(0, axes.get_xlim()[1] * 1.12)
    note = (
        "Bars are means, lines standard deviations, dots seeds. Stars mark a difference from "
        f"{names[-1]} at Holm p < 0.05, 0.01 and 0.001, in the bootstrap over frames."
    )
    return [Plot(section.title, _png(figure), note)]


@rc_context(_STYLE)
def examples(section: Section, outcomes: Outcomes) -> list[Plot | Table]:
    """The median frame of each of the paper's four categories, for the first seed."""
    runs = [outcomes.parsed(outcomes.predictions(name)[0]) for name in section.methods]
    frames = list(zip(*runs, strict=True))
    ours = section.methods[-1]

    def top_is_right(frame: ParsedCaption) -> bool:
        return frame.true in frame.retrieved[:1]

    categories: dict[str, Callable[[tuple[ParsedCaption, ...]], bool]] = {
        "(a) Retrieval is right": lambda said: top_is_right(said[-1]),
        f"(b) The retrieved action is wrong, and {ours} corrects it": lambda said: (
            is_misled(said[-1]) and said[-1].stated == said[-1].true
        ),
        "(c) Retrieval is wrong, and all methods fail": lambda said: (
            not top_is_right(said[-1]) and all(frame.stated != frame.true for frame in said)
        ),
        "(d) Another method names an absent instrument": lambda said: any(
            map(outcomes.names_absent, said[:-1])
        ),
    }
    figure = Figure(figsize=(10.5, 2.1 * len(categories)), layout="constrained")
    rows: list[list[Cell]] = []
    panels = figure.subplots(len(categories), 2, width_ratios=(1, 3.4))
    for (category, applies), (left, right) in zip(categories.items(), panels, strict=True):
        members = [said for said in frames if applies(said)]
        right.set_axis_off()
        right.set_title(f"{category} ({len(members)} frames)", loc="left", weight="bold")
        if not members:
            left.set_axis_off()
            rows.append([category, 0, None, None, None, None])
            continue
        said = members[(len(members) - 1) // 2]
        scene, true = outcomes.scenes[said[-1].caption.id], said[-1].true
        lines = [
            *(("Retrieved first", top.caption) for top in said[-1].caption.evidence[:1]),
            *zip(section.methods, (frame.caption.text for frame in said), strict=True),
            ("Reference", str(scene.caption)),
        ]
        _draw_boxes(left, scene)
        for line, (source, text) in enumerate(lines):
            wrong = outcomes.parser.parse(text).triplets != true
            verdict = "" if source == "Reference" else "wrong" if wrong else "right"
            colour = {"": "black", "wrong": _WRONG, "right": _RIGHT}[verdict]
            height = 1 - line / len(lines)
            right.text(0, height, source, va="top")
            right.text(0.17, height, verdict, va="top", color=colour)
            right.text(0.23, height, textwrap.fill(text, 100), va="top", color=colour, size=8)
            rows.append([category, len(members), scene.id, source, text, verdict])
    note = "The median frame of each category, first seed. Orange boxes are active instruments."
    columns = ["Category", "Frames", "Frame", "Source", "Caption", "Triplet set"]
    return [
        Plot(section.title, _png(figure), note),
        Table(f"{section.title}, as text", columns, rows),
    ]


def _draw_boxes(axes: Axes, scene: Scene) -> None:
    """Boxes only: a report that is passed around should hold no picture of a patient."""
    axes.set(xlim=(0, 1), ylim=(1, 0), xticks=[], yticks=[], title=scene.id, facecolor="#f3f4f6")
    axes.spines[:].set_visible(False)
    nodes = [
        (tool.name, tool.box, "#c55a00" if tool.active else "#6b7280") for tool in scene.instruments
    ]
    for name, box, colour in [(scene.tissue.name, scene.tissue.box, _OURS), *nodes]:
        if box := box and box.clipped():
            axes.add_patch(Rectangle(box[:2], box.width, box.height, fill=False, color=colour))
            axes.text(
                box.left + 0.01, box.top + 0.01, name, color=colour, size=6, va="top", clip_on=True
            )


def _png(figure: Figure) -> bytes:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=110, metadata={"Software": None})
    return data.getvalue()
