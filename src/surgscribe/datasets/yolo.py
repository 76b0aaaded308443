"""YOLO's text, of labels or of a detector: a file for each picture, and a line for each box."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.reading import read_bytes, read_text, without_copies
from surgscribe.core.scene import Box, Instrument
from surgscribe.datasets.files import entries, expecting
from surgscribe.datasets.shapes import in_picture

_NAME_FILES = r"classes\.txt|.*\.names|_darknet\.labels|data(set)?\.ya?ml"
_NOT_LABELS = re.compile(r"classes|readme.*|notes|train|val|valid|trainval|test", re.IGNORECASE)
_LAYOUT = "class, centre x, centre y, width and height in fractions, and optionally a confidence"
_SETTINGS_BYTES = 1 << 18
_SAMPLED_ROWS = 200


class YoloFolder:
    """One folder's files, whose rows are all of one kind.

    `classes` names the class numbers where no file from the folder up to `top` does.
    """

    def __init__(self, files: list[Path], top: Path, classes: Sequence[str] = ()) -> None:
        self.files = without_copies(files)
        self._top, self._classes = top, classes

    def read(self, file: Path) -> list[Instrument]:
        return [tool for tool, _ in self.read_outlined(file)]

    def read_outlined(self, file: Path) -> list[tuple[Instrument, list[float]]]:
        """Each with its polygon's x and y in turn, if it has one."""
        found = []
        for number, cells in rows(file):
            with expecting(f"{file}, line {number},", "a YOLO box", f"Write {_LAYOUT}."):
                tool, polygon = self._shape(cells)
                found += [(kept, polygon) for kept in in_picture([tool], "in fractions")]
        return found

    @cached_property
    def names(self) -> Mapping[int, str]:
        return names_near(self.files[0].parent, self._top) or dict(enumerate(self._classes))

    def _shape(self, cells: list[str]) -> tuple[Instrument, list[float]]:
        label, *values = _numbers(cells)
        if label not in self.names:
            raise ValueError(
                f"class {cells[0]} is not among {name_some(self.names.values())}, counted from 0; "
                "list all classes in a data.yaml or a classes.txt"
            )
        if len(values) > 6 and (size := self._key_point_size):
            rest = values[4 + (len(values) - 4) // size * size :]
            values = [*values[:4], min([*rest[:1], 1.0])]
        elif len(values) > 4 and cells[-1].isdecimal() and self._ends_in_track(values):
            values.pop()
        score = values.pop() if len(values) % 2 else 1.0
        if len(values) < 4:
            raise ValueError(f"it has {len(cells)} values")
        box, polygon = (_centred(values), []) if len(values) == 4 else (_around(values), values)
        return Instrument(self.names[int(label)], box, confidence=score), polygon

    def _ends_in_track(self, values: list[float]) -> bool:
        """An outline too may end in 1, at the picture's edge, but not on every line."""
        return values[-1] > 1 or len(values) == 6 or (values[-1] == 1 and self._is_tracked)

    @cached_property
    def _is_tracked(self) -> bool:
        return all(cells[-1].isdecimal() for file in self.files for _, cells in rows(file))

    @cached_property
    def _key_point_size(self) -> int | None:
        """How many numbers a key point has, if the rows are a pose model's and not outlines."""
        file = _names_file(self.files[0].parent, self._top)
        if file and _is_yaml(file) and (shape := _read_yaml(file).get("kpt_shape")):
            return 2 if shape[-1] == "2" else 3
        sample = islice((cells for file in self.files for _, cells in rows(file)), _SAMPLED_ROWS)
        values = [_numbers(cells)[1:] for cells in sample if len(cells) > 7]
        if max(map(len, values), default=2) - min(map(len, values), default=0) > 1:
            return None
        votes = {size: sum(_is_pose(row, size) for row in values) for size in (3, 2)}
        size = max(votes, key=votes.__getitem__)
        return size if 2 * votes[size] > len(values) else None


def is_label_file(file: Path) -> bool:
    return file.suffix.lower() == ".txt" and not _NOT_LABELS.fullmatch(file.stem)


def holds_names(file: Path) -> bool:
    return bool(re.fullmatch(_NAME_FILES, file.name, re.IGNORECASE))


def stated_splits(folder: Path, top: Path) -> list[tuple[str, str]]:
    """Each split in the nearest data.yaml, with a folder or a list of its images."""
    file = _names_file(folder, top)
    settings = _read_yaml(file) if file and _is_yaml(file) else {}
    return [
        (split, str(place))
        for split in ("train", "val", "test")
        if (places := settings.get(split))
        for place in (places if isinstance(places, list) else [places])
    ]


def rows(file: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(read_text(file, limit=1 << 24).splitlines(), start=1):
        # Between numbers that spaces or semicolons separate, a comma is a decimal mark.
        cells = re.split(
            r",?[\s;]+" if re.search(r"\S[\s;]+\S", line) else ",", line.strip(" \t;,")
        )
        if any(cells):
            yield number, cells


def names_near(folder: Path, top: Path) -> Mapping[int, str] | None:
    """The classes in the nearest file of names, from `folder` up to `top`."""
    if (file := _names_file(folder, top)) is None:
        return None
    if not _is_yaml(file):
        lines = read_text(file, _SETTINGS_BYTES).splitlines()
        return dict(enumerate(filter(None, map(str.strip, lines))))
    with expecting(file, "a list of classes", "Give `names`, such as [grasper, hook]."):
        names = (_read_yaml(file) or {})["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        found = {int(number): str.strip(name) for number, name in pairs}
        if not all(found.values()):
            raise ValueError("one of them has no name")
        return found


def _names_file(folder: Path, top: Path) -> Path | None:
    if top.name.lower() == "labels":
        top = top.parent
    for place in (folder, *folder.parents):
        if place.is_relative_to(top):
            for file in entries(place, _NAME_FILES):
                return file
            for file in entries(place, r".*\.ya?ml"):
                if re.search(rb"(?m)^(\xef\xbb\xbf)?names *:", read_bytes(file)):
                    return file
    return None


def _is_yaml(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")


def _read_yaml(file: Path) -> Any:
    import yaml

    text = read_text(file, _SETTINGS_BYTES)
    try:
        # This loader makes nothing but text, lists and mappings.
        return yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise SurgscribeError(f"{file} is not valid YAML: {error}. Repair it.") from error


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells]


def _centred(values: list[float]) -> Box:
    x, y, width, height = values[:4]
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _around(values: list[float]) -> Box:
    xs, ys = values[:-1:2], values[1::2]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _is_pose(values: list[float], size: int) -> bool:
    """Whether a box that holds its key points explains a row better than an outline does."""
    points = list(zip(*(values[4 + at :: size] for at in range(size)), strict=False))
    if size == 3 and {0, 1} < {0, 1, *(point[2] for point in points)} <= {0, 1, 2}:
        return True  # Only labels' flags for "visible" are 2.
    if (len(values) - 4) % size == 2 and values[-1] % 1:
        return False  # What follows a confidence is a tracker's number.
    box, near = _centred(values), _centred(values).enlarged(1.3)
    seen = [(x, y) for x, y, *chance in points if (x or y) and min(chance, default=1) >= 0.5]
    return (
        -0.01 <= min(box) <= max(box) <= 1.01
        and all(near.left <= x <= near.right and near.top <= y <= near.bottom for x, y in seen)
        and 0 < box.area < _around(values).area
        and (size == 3 or bool(seen))
    )
