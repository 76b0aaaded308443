"""YOLO's text: a file for each picture, and a line for each box."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from surgscribe.core.errors import name_some
from surgscribe.core.reading import read_text, without_copies
from surgscribe.core.scene import Box, Instrument
from surgscribe.datasets.detections.output import (
    NAME_FILES,
    Entry,
    FindSize,
    Output,
    detections,
    names_near,
)
from surgscribe.datasets.files import expecting

_NOT_LABELS = re.compile(rf"{NAME_FILES}|(readme.*|notes|train|val|valid|test)\.txt", re.IGNORECASE)
_LAYOUT = "class, centre x, centre y, width and height in fractions, and optionally a confidence"


def outputs(path: Path, files: list[Path], classes: Sequence[str]) -> list[Output]:
    top = path if path.is_dir() else path.parent
    folders: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        if file.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(file.name):
            folders[file.parent].append(file)

    @cache
    def names(folder: Path) -> Mapping[int, str]:
        return names_near(folder, top) or dict(enumerate(classes))

    def output(folder: Path, files: list[Path]) -> Output:
        is_tracked = cache(partial(_ends_in_whole_numbers, files))
        entries = [Entry((), file.stem, partial(_read, file, names, is_tracked)) for file in files]
        return Output(folder, entries, counts_from_one=True)

    return [output(folder, without_copies(listed)) for folder, listed in folders.items()]


def _rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(file, limit=1 << 24).splitlines(), start=1):
        # Between numbers that spaces or semicolons separate, a comma is a decimal mark.
        cells = re.split(
            r",?[\s;]+" if re.search(r"\S[\s;]+\S", line) else ",", line.strip(" \t;,")
        )
        if any(cells):
            yield number, cells


def _ends_in_whole_numbers(files: list[Path]) -> bool:
    return all(cells[-1].isdecimal() for file in files for _, cells in _rows(file))


def _read(
    file: Path,
    names: Callable[[Path], Mapping[int, str]],
    is_tracked: Callable[[], bool],
    _: FindSize,
) -> list[Instrument]:
    found = []
    for number, cells in _rows(file):
        with expecting(f"{file}, line {number},", "a YOLO box", f"Write {_LAYOUT}."):
            found += detections([_detection(cells, names(file.parent), is_tracked)], "in fractions")
    return found


def _detection(
    cells: list[str], names: Mapping[int, str], is_tracked: Callable[[], bool]
) -> Instrument:
    label, *values = (float(cell.replace(",", ".")) for cell in cells)
    if label not in names:
        raise ValueError(
            f"class {cells[0]} is not among {name_some(names.values())}, counted from 0; "
            "a classes.txt beside it would name the detector's own"
        )
    # A tracker appends its number, after the confidence if that is saved. An outline too may end
    # in 1, at the picture's edge, but not on every line.
    is_whole = len(values) > 4 and cells[-1].isdecimal()
    if is_whole and (values[-1] > 1 or len(values) == 6 or (values[-1] == 1 and is_tracked())):
        values.pop()
    score = values.pop() if len(values) % 2 else 1.0
    if len(values) < 4:
        raise ValueError(f"it has {len(cells)} values")
    if len(values) == 4:
        x, y, width, height = values
        box = Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    else:
        xs, ys = values[::2], values[1::2]
        box = Box(min(xs), min(ys), max(xs), max(ys))
    return Instrument(names[int(label)], box, confidence=score)
