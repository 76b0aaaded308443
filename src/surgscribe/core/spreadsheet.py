"""Read a table that someone typed, or saved from a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import squeezed
from surgscribe.core.numerals import THOUSANDS, number_in
from surgscribe.core.reading import read_text
from surgscribe.core.workbook import read_workbook

# In order of trust: where a comma and another separator both occur, the comma is a decimal mark.
SEPARATORS = "\t;|, "
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum|mean|average|gesamt|summe)\W*", re.IGNORECASE)
"""What heads a row that sums up the others."""
MAX_COLUMNS = 2000
_ROWS_SEARCHED = 30

Row = list[str]


@dataclass(frozen=True)
class Sheet:
    """Rows of equal length, with their cells trimmed. A column is a name or a position."""

    path: Path
    header: Row
    """The names as typed; empty where the file has no header."""
    rows: list[Row]
    lines: list[int]
    """The line on which each row ends, for messages."""
    tab: str = ""
    """Its name, in a workbook."""
    title: list[Row] = field(default_factory=list)
    """The rows above the header."""

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.tab!r}," if self.tab else str(self.path)

    @property
    def width(self) -> int:
        return len(self.header or (self.rows[0] if self.rows else []))

    @cached_property
    def _keys(self) -> Row:
        return list(map(squeezed, self.header))

    def find(self, *names: str) -> int | None:
        """The position of the first of `names` that the header has."""
        keys = self._keys
        for key in map(squeezed, names):
            if keys.count(key) > 1:
                raise SurgscribeError(f"{self} has two columns named {key!r}. Rename one.")
            if key in keys:
                return keys.index(key)
        return None

    def texts(self, column: int | str) -> list[str]:
        position = self.find(column) if isinstance(column, str) else column
        if position is None or (self.rows and position >= self.width):
            raise self.lacks(column if isinstance(column, str) else column + 1)
        return [row[position] for row in self.rows]

    def numbers(self, column: int | str) -> list[float]:
        """A column of finite numbers, written with a decimal point or a decimal comma."""
        texts = self.texts(column)
        values = list(map(number_in, texts))
        if not all(map(math.isfinite, values)):
            row = next(row for row, value in enumerate(values) if not math.isfinite(value))
            raise self.error(row, f"{texts[row]!r} is not a number. Correct it.")
        return values

    def integers(self, column: int | str) -> list[int]:
        """A column of whole numbers. `25.0` is one; `1,000` could be either of two."""
        texts = self.texts(column)
        try:
            return list(map(int, texts))
        except ValueError:
            values = self.numbers(column)
        for row, (text, value) in enumerate(zip(texts, values, strict=True)):
            if not value.is_integer() or THOUSANDS.fullmatch(text):
                raise self.error(row, f"{text!r} is not a whole number. Write digits only.")
        return list(map(int, values))

    def keeping(self, is_kept: Callable[[Row], object]) -> Self:
        kept = [at for at, row in enumerate(self.rows) if is_kept(row)]
        return replace(
            self, rows=[self.rows[at] for at in kept], lines=[self.lines[at] for at in kept]
        )

    def lacks(self, column: int | str, more: str = "") -> SurgscribeError:
        found = name_some(filter(None, self.header), most=12) or f"{self.width}, with no header"
        return SurgscribeError(
            f"{self} has no column {column!r} (it has {found}). "
            f"Add it, or rename the one that is meant.{more}"
        )

    def place(self, row: int) -> str:
        return f"{self} row {self.lines[row]}" if self.tab else f"{self}, line {self.lines[row]}"

    def error(self, row: int, message: str) -> SurgscribeError:
        """An error that names the file and the line of a row."""
        return SurgscribeError(f"{self.place(row)}: {message}")


def read_sheet(path: Path, names: Collection[str] = ()) -> Sheet:
    """The table in delimited text, or the sheet of a workbook that has most of `names`."""
    keys = set(map(squeezed, names))
    sheets = read_sheets(path, names)
    named = [len(keys.intersection(sheet._keys)) for sheet in sheets]
    best = [sheet for sheet, count in zip(sheets, named, strict=True) if count == max(named)]
    if len(best) > 1:
        raise SurgscribeError(
            f"{path} has such a table on the sheets {name_some(sheet.tab for sheet in best)}. "
            "Put it on one sheet, and hide or remove the others."
        )
    return best[0] if best else Sheet(path, [], [], [])


def read_sheets(path: Path, names: Collection[str] | re.Pattern[str] = ()) -> list[Sheet]:
    """Read delimited text or a workbook. `names` are the column names that a header may have.

    A pattern is matched with squeezed names.
    The header is the early row with most of those names, and anything above it is a title.
    Without such a row the table starts at the first row that begins with a number, if an early
    one does; a full row just above that is the header.
    """
    keys = (
        names.fullmatch if isinstance(names, re.Pattern) else set(map(squeezed, names)).__contains__
    )
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return [
            _sheet(path, tab, rows, _layout([row for _, row in rows[:_ROWS_SEARCHED]], keys))
            for tab, rows in read_workbook(path).items()
        ]
    text = read_text(path)
    layouts = {mark: _layout(_first_rows(text, mark), keys, mark == " ") for mark in SEPARATORS}
    separator = max(layouts, key=lambda mark: layouts[mark].fit)
    numbered: list[tuple[int, Row]] = []
    try:
        numbered.extend(_filled_rows(text, separator))
    except csv.Error as error:
        raise SurgscribeError(
            f"{path} cannot be read as a table after line {numbered[-1][0] if numbered else 0}: "
            f"{error}. Check its quotation marks."
        ) from error
    return [_sheet(path, "", numbered, layouts[separator])]


class _Layout(NamedTuple):
    fit: tuple[int, bool]
    start: int
    has_header: bool


def _sheet(path: Path, tab: str, numbered: list[tuple[int, Row]], layout: _Layout) -> Sheet:
    _, start, has_header = layout
    lines, rows = [line for line, _ in numbered[start:]], [row for _, row in numbered[start:]]
    _make_rectangular(rows, has_header, lines, path)
    title = [row for _, row in numbered[:start]]
    if has_header:
        return Sheet(path, rows[0], rows[1:], lines[1:], tab, title)
    return Sheet(path, [], rows, lines, tab, title)


def _filled_rows(text: str, separator: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    for cells in reader:
        if any(row := [cell.strip() for cell in cells]):
            yield reader.line_num, row


def _first_rows(text: str, separator: str) -> list[Row]:
    rows: list[Row] = []
    try:
        for _, row in islice(_filled_rows(text[: 1 << 20], separator), _ROWS_SEARCHED):
            rows.append(row)
    except csv.Error:
        pass  # The rows so far are enough to judge by; reading the whole file reports the fault.
    return rows


def _layout(rows: list[Row], keys: Callable[[str], object], at_spaces: bool = False) -> _Layout:
    """How well the first rows were split, where the table starts, and whether with a header."""
    if not rows:
        return _Layout((0, False), 0, False)
    named = [len(set(filter(keys, map(squeezed, row)))) for row in rows]
    start = named.index(max(named))
    # Spaces also separate the words of a title or a caption, which must not pass for a header.
    is_prose = at_spaces and len({len(list(filter(None, row))) for row in rows[start:]}) > 1
    if max(named) and not is_prose:
        return _Layout((max(named), len(rows[start]) > 1 and not at_spaces), start, True)
    start = next((at for at, row in enumerate(rows) if math.isfinite(number_in(row[0]))), 0)
    filled = [len(list(filter(None, row))) for row in rows]
    has_header = start > 0 and filled[start - 1] >= max(filled[start], 2)
    return _Layout((0, filled[start] > 1), start - has_header, has_header)


def _make_rectangular(rows: list[Row], has_header: bool, lines: list[int], path: Path) -> None:
    """Drop the empty columns around a table, and fill rows that end early."""
    if not rows:
        return
    width = len(rows[0])
    if not rows[0][-1]:
        width = 1 + max(at for row in rows for at, cell in enumerate(row[:width]) if cell)
    if width > MAX_COLUMNS:
        raise SurgscribeError(
            f"{path} has {width} columns, past the limit of {MAX_COLUMNS}. Give each entry a row."
        )
    for line, row in zip(lines, rows, strict=True):
        if len(row) != width:
            if any(row[width:]):
                raise SurgscribeError(
                    f"{path}, line {line}: {len(row)} cells, but the "
                    f"{'header' if has_header else 'first row'} has {width}. "
                    "Put quotation marks around any cell that holds the separator."
                )
            row[:] = row[:width] + [""] * (width - len(row))
    if margin := next(at for at in range(width) if any(row[at] for row in rows)):
        for row in rows:
            del row[:margin]
