"""A table of results, for the terminal, a paper, a spreadsheet or a page.

Text stays text in every format: it never becomes markup, a formula or a terminal command.
"""

import csv
import html
import io
import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.escaping import escape_formula, escape_latex, escape_markdown, printable
from surgscribe.core.writing import refuse_overwrite, write_text

if TYPE_CHECKING:
    import pandas

FORMAT_VERSION = 1
_REPR_CHARACTERS, _REPR_WIDTH, _NOTEBOOK_ROWS = 900, 100, 30


class Spread(NamedTuple):
    """A mean and its standard deviation, which a single measurement lacks."""

    mean: float
    sd: float | None = None


class Interval(NamedTuple):
    low: float
    high: float


Cell = str | int | float | Spread | Interval | None


@dataclass(frozen=True)
class Table:
    """Rows of cells under named columns. `None` and NaN mean that there is no value.

    Numbers are shown to `digits` decimals; JSON and CSV keep them in full.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    signature: str | None = None
    digits: int = 4

    def __post_init__(self) -> None:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"Each row of {self.title!r} needs {len(self.columns)} cells.")

    def __str__(self) -> str:
        header, *body = self._aligned(printable)
        rule = ["-" * _width(name) for name in header]
        grid = ["  ".join(row).rstrip() for row in (header, rule, *body)]
        return "\n".join([printable(self.title), "", *grid, *self._footer(printable, gap=True)])

    def __repr__(self) -> str:
        """The title and as many rows as fit in a few lines."""
        grid = str(replace(self, rows=self.rows[:_NOTEBOOK_ROWS], notes=(), signature=None))
        lines = [_clipped(line) for line in grid.split("\n")]
        while sum(map(len, lines)) > _REPR_CHARACTERS:
            lines.pop()
        hidden = len(self) - (len(lines) - 4)
        return "\n".join(lines + [f"... and {hidden:,} more rows"] * bool(hidden))

    def _repr_html_(self) -> str:
        more = [f"The first {_NOTEBOOK_ROWS} of {len(self):,} rows."] * (len(self) > _NOTEBOOK_ROWS)
        return replace(self, rows=self.rows[:_NOTEBOOK_ROWS], notes=[*more, *self.notes]).to_html()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Sequence[Cell]:
        return self.rows[index]

    def save(self, path: Path | str, force: bool = False) -> None:
        """Write the table in the format that the suffix names: .json, .csv, .md or .tex."""
        save_tables([self], path, force)

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "columns": list(self.columns),
            "rows": [[for_json(cell) for cell in row] for row in self.rows],
            "notes": list(self.notes),
            "signature": self.signature,
        }

    def to_csv(self) -> str:
        """A rectangle that any reader loads: a column for each number, then the signature."""
        columns = self._flat_columns()
        if self.signature:
            columns.append(["signature", *[self.signature] * len(self.rows)])
        text = io.StringIO()
        csv.writer(text).writerows(map(escape_formula, row) for row in zip(*columns, strict=True))
        return text.getvalue()

    def to_markdown(self) -> str:
        header, *body = self._aligned(escape_markdown)
        rule = [
            "-" * max(_width(name) - 1, 2) + (":" if numeric else "-")
            for name, numeric in zip(header, self._numeric(), strict=True)
        ]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
        return (
            "\n\n".join(
                [f"**{escape_markdown(self.title)}**", grid, *self._footer(escape_markdown)]
            )
            + "\n"
        )

    def to_latex(self) -> str:
        """A `table` float. The document needs the booktabs package."""
        header, *body = (" & ".join(row) + r" \\" for row in self._aligned(escape_latex))
        alignment = "".join("r" if numeric else "l" for numeric in self._numeric())
        footer = (
            text.replace(r"\textbar{}", r"\textbar\allowbreak{}")
            for text in self._footer(escape_latex)
        )
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{escape_latex(self.title)}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {text}}}" for text in footer),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def to_html(self) -> str:
        """A fragment for a page. Cells of numeric columns have the class `number`."""
        kinds = [' class="number"' if numeric else "" for numeric in self._numeric()]

        def line(tag: str, row: list[str]) -> str:
            cells = (f"<{tag}{kind}>{text}</{tag}>" for kind, text in zip(kinds, row, strict=True))
            return f"<tr>{''.join(cells)}</tr>"

        header, *body = self._texts(html.escape)
        lines = [
            f"<table><caption>{html.escape(self.title)}</caption>",
            f"<thead>{line('th', header)}</thead><tbody>",
            *(line("td", row) for row in body),
            "</tbody></table>",
            *(f'<p class="note">{text}</p>' for text in self._footer(html.escape)),
        ]
        return "\n".join(lines) + "\n"

    def to_pandas(self) -> "pandas.DataFrame":
        """A column for each number, as in CSV. The title and signature are in `attrs`."""
        import pandas

        header, *body = zip(*self._flat_columns(), strict=True)
        frame = pandas.DataFrame(body, columns=list(header))
        frame.attrs = {"title": self.title, "signature": self.signature}
        return frame

    def _flat_columns(self) -> list[list[Any]]:
        columns: list[list[Any]] = []
        for index, name in enumerate(self.columns):
            cells = [for_json(row[index]) for row in self.rows]
            parts = next((list(cell) for cell in cells if isinstance(cell, dict)), [])
            if not parts:
                columns.append([name, *cells])
            whole = [cell if isinstance(cell, dict) else {"mean": cell} for cell in cells]
            columns += [[f"{name} {part}", *(cell.get(part) for cell in whole)] for part in parts]
        return columns

    def _numeric(self) -> list[bool]:
        return [
            any(not isinstance(row[index], str | None) for row in self.rows)
            for index in range(len(self.columns))
        ]

    def _texts(self, escape: Callable[[str], str]) -> list[list[str]]:
        return [
            [escape(_shown(cell, self.digits)) for cell in row]
            for row in (self.columns, *self.rows)
        ]

    def _aligned(self, escape: Callable[[str], str]) -> list[list[str]]:
        texts = self._texts(escape)
        for index, numeric in enumerate(self._numeric()):
            width = max(_width(row[index]) for row in texts)
            for row in texts:
                gap = " " * (width - _width(row[index]))
                row[index] = gap + row[index] if numeric else row[index] + gap
        return texts

    def _footer(self, escape: Callable[[str], str], gap: bool = False) -> list[str]:
        lines = [*self.notes, *([f"Signature: {self.signature}"] if self.signature else [])]
        return [""] * (gap and bool(lines)) + [escape(line) for line in lines]


_WRITERS: dict[str, Callable[[Sequence[Table]], str]] = {
    ".json": lambda tables: (
        json.dumps(
            {"format_version": FORMAT_VERSION, "tables": [table.to_dict() for table in tables]},
            indent=2,
        )
        + "\n"
    ),
    ".csv": lambda tables: "\r\n".join(map(Table.to_csv, tables)),
    ".md": lambda tables: "\n".join(map(Table.to_markdown, tables)),
    ".tex": lambda tables: "\n".join(map(Table.to_latex, tables)),
}


TABLE_SUFFIXES = tuple(_WRITERS)


def check_table_path(path: Path, force: bool = False) -> None:
    """Stop before the work if its table could not be saved at `path`."""
    if path.suffix.lower() not in _WRITERS:
        raise SurgscribeError(
            f"Cannot tell the format of {path}. End its name with one of: {name_some(_WRITERS)}."
        )
    refuse_overwrite(path, force)


def save_tables(tables: Sequence[Table], path: Path | str, force: bool = False) -> None:
    """Write tables one after another, in the format that the suffix names."""
    path = Path(path)
    check_table_path(path, force)
    text = _WRITERS[path.suffix.lower()](tables)
    write_text(path, text.encode(errors="replace").decode())


def show_tables(tables: Sequence[Table]) -> str:
    """Tables for the terminal. Where several in a row share a signature, the last shows it."""
    following = [*(table.signature for table in tables[1:]), None]
    return "\n\n".join(
        str(replace(table, signature=None) if table.signature == signature else table)
        for table, signature in zip(tables, following, strict=False)
    )


def for_json(value: Any) -> Any:
    """With None for NaN, a dict for a `Spread` or `Interval`, and Python's numbers for NumPy's."""
    if isinstance(value, Spread | Interval):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: for_json(item) for key, item in value.items()}
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _shown(cell: Cell, digits: int) -> str:
    if isinstance(cell, Spread):
        mean = _shown(cell.mean, digits)
        return mean if for_json(cell.sd) is None else f"{mean} ± {_shown(cell.sd, digits)}"
    if isinstance(cell, Interval):
        return f"[{_shown(cell.low, digits)}, {_shown(cell.high, digits)}]"
    if (value := for_json(cell)) is None:
        return "-"
    return f"{value:z.{digits}f}" if isinstance(value, float) else str(value)


def _clipped(line: str) -> str:
    return line if len(line) <= _REPR_WIDTH else f"{line[: _REPR_WIDTH - 3]}..."


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
