"""Read a table that someone typed, or saved from a spreadsheet."""

import csv
import io
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import squeezed
from surgscribe.core.numerals import THOUSANDS, number_in
from surgscribe.core.reading import read_text

# In order of trust: where a comma and another separator both occur, the comma is a decimal mark.
SEPARATORS = "\t;|, "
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
                raise SurgscribeError(f"{self.path} has two columns named {key!r}. Rename one.")
            if key in keys:
                return keys.index(key)
        return None

    def texts(self, column: int | str) -> list[str]:
        position = self.find(column) if isinstance(column, str) else column
        if position is None or (self.rows and position >= self.width):
            wanted = repr(column) if isinstance(column, str) else column + 1
            found = name_some(self.header, most=12) or f"{self.width}, with no header"
            raise SurgscribeError(f"{self.path} has no column {wanted} (it has {found}). Add it.")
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

    def error(self, row: int, message: str) -> SurgscribeError:
        """An error that names the file and the line of a row."""
        return SurgscribeError(f"{self.path}, line {self.lines[row]}: {message}")


def read_sheet(path: Path, names: Collection[str] = ()) -> Sheet:
    """Read delimited text. `names` are the column names that its header may have.

    The header is the early row with most of those names, and anything above it is a title.
    Without such a row the table starts at the first row that begins with a number, if an early
    one does; a full row just above that is the header.
    """
    text = read_text(path)
    keys = set(map(squeezed, names))
    layouts = [_layout(text, separator, keys) for separator in SEPARATORS]
    _, separator, start, has_header = max(layouts, key=lambda layout: layout[0])
    lines: list[int] = []
    rows: list[Row] = []
    try:
        for line, row in islice(_filled_rows(text, separator), start, None):
            lines.append(line)
            rows.append(row)
    except csv.Error as error:
        raise SurgscribeError(
            f"{path} cannot be read as a table after line {lines[-1] if lines else 0}: {error}. "
            "Check its quotation marks."
        ) from error
    _make_rectangular(rows, has_header, lines, path)
    if has_header:
        return Sheet(path, rows[0], rows[1:], lines[1:])
    return Sheet(path, [], rows, lines)


def _filled_rows(text: str, separator: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    for cells in reader:
        if any(row := [cell.strip() for cell in cells]):
            yield reader.line_num, row


def _layout(text: str, separator: str, keys: set[str]) -> tuple[tuple[int, ...], str, int, bool]:
    """How well a separator fits, where the table then starts, and whether with a header."""
    rows: list[Row] = []
    try:
        for _, row in islice(_filled_rows(text[: 1 << 20], separator), _ROWS_SEARCHED):
            rows.append(row)
    except csv.Error:
        pass  # The rows so far are enough to judge by; reading the whole file reports the fault.
    if not rows:
        return (0, False), separator, 0, False
    named = [len(keys.intersection(map(squeezed, row))) for row in rows]
    start = named.index(max(named))
    # Spaces also separate the words of a title or a caption, which must not pass for a header.
    is_prose = separator == " " and len({len(list(filter(None, row))) for row in rows[start:]}) > 1
    if max(named) and not is_prose:
        return (max(named), len(rows[start]) > 1 and separator != " "), separator, start, True
    start = next((at for at, row in enumerate(rows) if math.isfinite(number_in(row[0]))), 0)
    filled = [len(list(filter(None, row))) for row in rows]
    has_header = start > 0 and filled[start - 1] >= max(filled[start], 2)
    return (0, filled[start] > 1), separator, start - has_header, has_header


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
