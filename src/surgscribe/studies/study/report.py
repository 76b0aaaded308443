"""A study's tables and figures, and the files that hold them."""

import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Template

from surgscribe.captioning import Predictions
from surgscribe.core.cache import fingerprint
from surgscribe.core.escaping import escape_latex, escape_markdown
from surgscribe.core.signature import sign
from surgscribe.core.table import Cell, Table, save_tables, show_tables
from surgscribe.core.tabular import Listing
from surgscribe.core.writing import staged_folder, write_text
from surgscribe.scoring import METRICS, CaptionScores
from surgscribe.studies.comparison import HEADLINE
from surgscribe.studies.study import figures, tables
from surgscribe.studies.study.figures import Plot
from surgscribe.studies.study.outcomes import Outcomes
from surgscribe.studies.study.plan import Section

Part = Table | Plot

_KINDS: dict[str, Callable[[Section, Outcomes], Sequence[Part]]] = {
    "scores": tables.scores,
    "tests": tables.tests,
    "components": tables.components,
    "retrieval": tables.retrieval,
    "corrections": tables.corrections,
    "calibration": tables.calibration,
    "durations": tables.durations,
    "bars": figures.bars,
    "examples": figures.examples,
}


@dataclass(frozen=True, repr=False)
class Report(Listing[Part]):
    title: str
    parts: Sequence[Part]
    predictions: dict[str, list[Predictions]]
    """By method, one for each seed."""
    scores: dict[str, list[CaptionScores]]
    """Of those predictions."""

    def __str__(self) -> str:
        return show_tables(self.tables)

    def _items(self) -> Sequence[Part]:
        return self.parts

    def table(self) -> Table:
        """The scores of each method and seed."""
        metrics = sorted(METRICS, key=lambda name: name not in HEADLINE)
        rows: list[list[Cell]] = [
            [method, run.run["inputs"], run.run["seed"], *map(scores.get, metrics)]
            for method, runs in self.predictions.items()
            for run, scores in zip(runs, self.scores[method], strict=True)
        ]
        return Table(self.title, ["method", "inputs", "seed", *metrics], rows, digits=3)

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]

    def save(self, path: Path | str) -> None:
        with staged_folder(Path(path)) as folder:
            markdown, latex = [f"# {escape_markdown(self.title)}\n"], []
            for number, part in enumerate(self.parts, start=1):
                name = _file_name(number, part.title)
                if isinstance(part, Table):
                    part.save(folder / f"{name}.csv")
                    markdown.append(part.to_markdown())
                    latex.append(part.to_latex())
                else:
                    (folder / f"{name}.png").write_bytes(part.png)
                    markdown.append(_markdown_figure(part, f"{name}.png"))
                    latex.append(_latex_figure(part, f"{name}.png"))
            write_text(folder / "report.md", "\n".join(markdown))
            write_text(folder / "report.tex", "\n".join(latex))
            save_tables(self.tables, folder / "report.json")
            page = Template(Path(__file__).with_suffix(".html").read_text(), autoescape=True)
            write_text(
                folder / "report.html",
                page.render(title=self.title, parts=self.parts, base64=b64encode),
            )
            for number, (method, runs) in enumerate(self.predictions.items(), start=1):
                for run in runs:
                    run.save(
                        folder
                        / "captions"
                        / f"{_file_name(number, method)}-seed{run.run['seed']}.jsonl"
                    )


def build_report(outcomes: Outcomes) -> Report:
    plan = outcomes.schedule.plan
    parts: list[Part] = [_overview(outcomes)]
    for section, signature in _sections(outcomes):
        for part in _KINDS[section.kind](section, outcomes):
            parts.append(replace(part, signature=signature) if isinstance(part, Table) else part)
    tested = list(filter(plan.is_tested, plan.methods))
    predictions = {name: outcomes.predictions(name) for name in tested}
    return Report(plan.title, parts, predictions, {name: outcomes.scores(name) for name in tested})


def _sections(outcomes: Outcomes) -> Iterator[tuple[Section, str]]:
    """Each section with its signature, once for each kind of input: those never share a table."""
    schedule, plan, data = outcomes.schedule, outcomes.schedule.plan, outcomes.data
    references = fingerprint([(scene.id, scene.caption) for scene in data.scenes])
    for section in plan.report:
        everyone = [m for m in plan.methods if plan.is_tested(m) or not section.needs_test_split]
        by_recipe = defaultdict(list)
        for name in section.methods or everyone:
            recipe = schedule.recipe(name)
            if recipe.inputs == "pixels":  # With or without a detector, all start from the same.
                recipe = replace(recipe, encoder=plan.encoder)
            by_recipe[recipe].append(name)
        for recipe, names in by_recipe.items():
            signature = sign(
                data=data.name,
                references=references,
                protocol=plan.protocol,
                split=schedule.scored_on if section.needs_test_split else "dev",
                inputs=recipe.inputs,
                encoder=recipe.source,
                tokenizer="coco",
                seeds=",".join(map(str, plan.seeds)),
            )
            title = f"{section.title} ({recipe.inputs} input)"
            yield section.model_copy(update={"methods": names, "title": title}), signature


def _overview(outcomes: Outcomes) -> Table:
    schedule, data = outcomes.schedule, outcomes.data
    rows: list[list[Cell]] = [
        ["Data", data.name],
        ["Protocol", schedule.plan.protocol],
        ["Scored on", f"{schedule.scored_on}, {len(data.captioned(schedule.scored_on))} frames"],
        ["Seeds", ", ".join(map(str, schedule.plan.seeds))],
        ["Processor time of all trainings", f"{schedule.processor_seconds() / 60:.1f} minutes"],
    ]
    notes = ["Scores are means ± standard deviations over seeds."]
    if data.captions_generated:
        notes.append("The reference captions were worded from annotated triplets.")
    return Table("Overview", ["", "This study"], rows, notes)


def _file_name(number: int, title: str) -> str:
    return "-".join([f"{number:02d}", *re.findall("[a-z0-9]+", title.lower())[:5]])[:80]


def _markdown_figure(picture: Plot, file: str) -> str:
    title = escape_markdown(picture.title)
    return f"**{title}**\n\n![{title}]({file})\n\n{escape_markdown(picture.note)}\n"


def _latex_figure(picture: Plot, file: str) -> str:
    caption = escape_latex(f"{picture.title}. {picture.note}")
    image = rf"\includegraphics[width=\linewidth]{{{file}}}"
    return "\n".join([r"\begin{figure}", image, rf"\caption{{{caption}}}", r"\end{figure}", ""])
