"""The cells of an Excel or OpenDocument workbook, as the text that a CSV file would hold."""

import datetime as dt
import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_bytes

MAX_BYTES = 1 << 28
"""Of the workbook when unpacked."""
MAX_CELLS = 20_000_000
"""From a sheet's first cell to its last, as the empty ones between take memory too."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_REFERENCE = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')

Merge = tuple[int, int, int]
"""A column, and the first and last of the rows that share a cell in it."""


def read_workbook(path: Path) -> dict[str, list[tuple[int, list[str]]]]:
    """The filled rows of each visible sheet, with their numbers. Merged rows each get the cell."""
    import python_calamine as calamine

    content = read_bytes(path, MAX_BYTES)
    sheets = {}
    try:
        spans = _look_inside(content, path) if content.startswith(b"PK") else None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        for about in book.sheets_metadata:
            is_shown = about.visible == calamine.SheetVisibleEnum.Visible
            if not is_shown or about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=spans is None)
            _check_size(sheet.total_height * sheet.total_width, path)
            cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            rows = [
                [c.value if isinstance(c, calamine.CellError) else _text(c) for c in row]
                for row in cells
            ]
            if spans is None:
                merges = [(left, top, end) for (top, left), (end, _) in sheet.merged_cell_ranges]
            else:
                merges = spans.get(about.name, [])
            for column, first, last in merges:
                for row in rows[first + 1 : last + 1]:
                    if any(row) and column < len(row):
                        row[column] = rows[first][column]
            if filled := [(number, row) for number, row in enumerate(rows, 1) if any(row)]:
                sheets[about.name] = filled
    except SurgscribeError:
        raise
    except BaseException as error:
        # zipfile, zlib and the XML parser each have their own, and Rust's panic is no Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise SurgscribeError(
            f"{path} cannot be read as a workbook: {error}. Save it again, without a password."
        ) from error
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell.replace(tzinfo=None)) - dt.datetime.min
    elif isinstance(cell, dt.datetime) and cell.year == 1900:  # A time of 24 hours or more.
        cell = cell - dt.datetime(1899, 12, 31)
    if isinstance(cell, dt.timedelta) and cell >= dt.timedelta(0):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _look_inside(content: bytes, path: Path) -> dict[str, list[Merge]] | None:
    """Refuse what would fill the memory. Find OpenDocument's merges, which calamine does not."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if (size := sum(member.file_size for member in archive.infolist())) > MAX_BYTES:
            raise SurgscribeError(
                f"{path} unpacks to {size >> 20} MiB, past the limit of {MAX_BYTES >> 20} MiB. "
                "Save the table as CSV."
            )
        if "content.xml" in archive.namelist():
            return dict(_open_document_merges(archive.read("content.xml"), path))
        for name in (name for name in archive.namelist() if name.endswith(".xml")):
            height = width = 0
            for cell in _REFERENCE.finditer(archive.read(name)):
                column = sum((letter - 64) * 26**at for at, letter in enumerate(cell[1][::-1]))
                height, width = max(height, int(cell[2])), max(width, column)
            _check_size(height * width, path)
    return None


def _open_document_merges(content: bytes, path: Path) -> Iterator[tuple[str, list[Merge]]]:
    from defusedxml.ElementTree import iterparse

    merges: list[Merge] = []
    row = column = height = width = 0
    is_filled = False
    for _, element in iterparse(io.BytesIO(content)):
        if element.tag in (f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
            if (rows := int(element.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append((column, row, row + rows - 1))
            column += int(element.get(f"{_TABLE}number-columns-repeated", 1))
            if any(key.endswith("value-type") for key in element.attrib):
                is_filled, width = True, max(width, column)
        elif element.tag == f"{_TABLE}table-row":
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            column, height, is_filled = 0, row if is_filled else height, False
            element.clear()
        elif element.tag == f"{_TABLE}table":
            _check_size(height * width, path)
            yield element.get(f"{_TABLE}name", ""), merges
            merges, row, height, width = [], 0, 0, 0


def _check_size(cells: int, path: Path) -> None:
    if cells > MAX_CELLS:
        raise SurgscribeError(
            f"{path} has a sheet that spans {cells:,} cells, past the limit of {MAX_CELLS:,}. "
            "Delete what lies far below or to the right of the table."
        )
