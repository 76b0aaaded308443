"""The tables that a study's report can hold."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from surgscribe.captioning.captioner import Selection
from surgscribe.core.scene import Facts
from surgscribe.core.table import Cell, Table
from surgscribe.scoring import METRICS, cider_d
from surgscribe.scoring.calibration import brier_score, calibration_error
from surgscribe.studies.comparison import spread_of
from surgscribe.studies.study.outcomes import Outcomes, ParsedCaption
from surgscribe.studies.study.plan import Section
from surgscribe.studies.study.steps import Step


def scores(section: Section, outcomes: Outcomes) -> list[Table]:
    rows: list[list[Cell]] = [
        [name, *(spread_of([run.get(m) for run in outcomes.scores(name)]) for m in section.metrics)]
        for name in section.methods
    ]
    columns = ["Method", *(METRICS[metric].label for metric in section.metrics)]
    return [Table(section.title, columns, rows, digits=3)]


def tests(section: Section, outcomes: Outcomes) -> list[Table]:
    if len(section.methods) < 2:
        return []
    comparison = outcomes.comparison(tuple(section.methods))
    table = comparison.keeping(section.metrics).tables(all_tests=True)[-1]
    return [replace(table, title=f"{section.title}: {table.title}", signature=None)]


def components(section: Section, outcomes: Outcomes) -> list[Table]:
    rows: list[list[Cell]] = []
    for name in section.methods:
        settings = outcomes.steps(name)[0][0].job.settings.model_dump()
        retrieves = settings.get("retrieved")
        compares = retrieves and settings["comparison"]
        parts = (
            settings.get("edges"),
            retrieves,
            compares,
            compares and settings["compatibility_weight"],
        )
        frames = "t-1, t, t+1" if settings.get("temporal") else "t"
        rows.append([name, *("yes" if part else "-" for part in parts), frames])
    columns = ["Variant", "Edges", "Retrieval", "Comparison", "Compatibility loss", "Frames"]
    return [Table(section.title, columns, rows)]


def retrieval(section: Section, outcomes: Outcomes) -> list[Table]:
    def figures(steps: Sequence[Step]) -> list[float]:
        frames = outcomes.parsed(c for selection in _selections(steps) for c in selection.captions)
        if not frames:
            return [float("nan")] * 4
        references = [str(outcomes.scenes[frame.caption.id].caption) for frame in frames]
        return [
            cider_d([frame.caption.text for frame in frames], references),
            fmean(frame.stated == frame.true for frame in frames),
            fmean(frame.true in frame.retrieved[:1] for frame in frames),
            fmean(frame.true in frame.retrieved for frame in frames),
        ]

    rows: list[list[Cell]] = [
        [name, *map(spread_of, zip(*map(figures, outcomes.steps(name)), strict=True))]
        for name in section.methods
    ]
    note = (
        "On the development sequences. Recall: a retrieved scene has the reference's triplet set."
    )
    columns = ["Method", "CIDEr-D", "Exact set", "Recall at 1", "Recall at K"]
    return [Table(section.title, columns, rows, [note], digits=3)]


def corrections(section: Section, outcomes: Outcomes) -> list[Table]:
    """The last method against the others, and how often each copies a wrong retrieved action."""
    *others, ours = section.methods
    runs = {
        name: list(map(outcomes.parsed, outcomes.predictions(name))) for name in section.methods
    }
    pooled = {name: [frame for run in runs[name] for frame in run] for name in runs}

    errors: dict[str, Callable[[ParsedCaption], bool]] = {
        "an instrument absent from the scene": outcomes.names_absent,
        "an instrument not in the reference": lambda f: bool(_tools(f.stated) - _tools(f.true)),
        "a wrong action": lambda frame: bool(wrong_actions(frame.stated, frame.true)),
    }
    changes: list[list[Cell]] = []
    for other in others:
        for error, has in errors.items():
            pairs = [(has(a), has(b)) for a, b in zip(pooled[other], pooled[ours], strict=True)]
            changes.append([other, error, pairs.count((True, False)), pairs.count((False, True))])
    copies: list[list[Cell]] = []
    for name in section.methods:
        by_seed = [
            [copies_action(frame) for frame in run if is_misled(frame)] for run in runs[name]
        ]
        copies.append(
            [name, sum(map(len, by_seed)), spread_of([fmean(run) for run in by_seed if run])]
        )
    return [
        Table(
            f"{section.title}: what {ours} changes",
            ["Against", "Error", "Corrections", "Regressions"],
            changes,
            ["Frames, summed over seeds."],
        ),
        Table(
            f"{section.title}: copying a wrong action",
            ["Method", "Frames", "Copy rate"],
            copies,
            ["Frames whose first retrieved caption has the right instruments and a wrong action."],
            digits=3,
        ),
    ]


def calibration(section: Section, outcomes: Outcomes) -> list[Table]:
    def figures(frames: list[ParsedCaption]) -> list[float]:
        claims = [(claim, frame.true) for frame in frames for claim in frame.caption.triplets]
        said, holds = (
            [claim.confidence for claim, _ in claims],
            [c[:3] in true for c, true in claims],
        )
        share = [sum(holds) / max(len(holds), 1)] * len(holds)
        return [calibration_error(said, holds), brier_score(said, holds), brier_score(share, holds)]

    rows: list[list[Cell]] = []
    for name in section.methods:
        by_seed = [figures(outcomes.parsed(run)) for run in outcomes.predictions(name)]
        rows.append([name, *map(spread_of, zip(*by_seed, strict=True))])
    note = "Over stated triplets; lower is better. The floor is the best constant, in hindsight."
    columns = ["Method", "Calibration error", "Brier score", "Brier floor"]
    return [Table(section.title, columns, rows, [note], digits=3)]


def durations(section: Section, outcomes: Outcomes) -> list[Table]:
    rows: list[list[Cell]] = []
    schedule = outcomes.schedule
    for name in section.methods:
        chosen = [selection for steps in outcomes.steps(name) for selection in _selections(steps)]
        if chosen and name in schedule.trained:
            tuned = {
                f"{k} = {v}": None
                for fold in schedule.folds
                for k, v in schedule.tuned(name, fold).items()
            }
            dev = (f"{s.history[s.epochs - 1].dev_cider_d:.2f}" for s in chosen)
            rows.append(
                [
                    name,
                    ", ".join(tuned) or None,
                    " ".join(str(s.epochs) for s in chosen),
                    " ".join(dev),
                ]
            )
    columns = ["Method", "Tuned", "Epochs, by seed", "Development CIDEr-D, by seed"]
    return [Table(section.title, columns, rows)] if rows else []


def wrong_actions(stated: Facts, true: Facts) -> set[tuple[str, str]]:
    """Instruments of the reference, each with an action that the reference does not give it."""
    return {fact[:2] for fact in stated if fact.instrument in _tools(true)} - {f[:2] for f in true}


def is_misled(frame: ParsedCaption) -> bool:
    top = frame.retrieved[0] if frame.retrieved else frozenset()
    return _tools(top) == _tools(frame.true) and bool(wrong_actions(top, frame.true))


def copies_action(frame: ParsedCaption) -> bool:
    return bool(wrong_actions(frame.retrieved[0], frame.true) & {fact[:2] for fact in frame.stated})


def _tools(facts: Facts) -> set[str]:
    return {fact.instrument for fact in facts}


def _selections(steps: Sequence[Step]) -> list[Selection]:
    return [selection for step in steps if (selection := step.selection())]
