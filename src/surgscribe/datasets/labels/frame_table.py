"""Text files with a row for each frame: most benchmarks' labels, and most models' predictions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.names import class_key, squeezed
from surgscribe.core.numerals import number_in
from surgscribe.core.reading import read_text
from surgscribe.core.spreadsheet import TOTAL, WORKBOOK_SUFFIXES, Sheet, read_sheet
from surgscribe.core.streams import grouped
from surgscribe.datasets.labels.label_set import (
    SINGLE_LABEL_TASKS,
    Dataset,
    LabelledVideo,
    labelled_video,
)
from surgscribe.scoring.workflow import Task

VIDEO_COLUMNS = ("video", "video_name", "video_id", "video_idx", "recording")
_FRAME = ("frame", "frame_id", "frame_idx", "frame_num", "frame_number")
_IMAGE = ("path", "image", "file_name")
PREDICTION_COLUMNS = ("prediction", "predicted", "pred")
_TRUTH = ("truth", "ground_truth", "gt")
_REMARKS = ("remark", "remarks", "comment", "comments", "note", "notes", "annotator")
_HEADERS = (
    *_REMARKS,
    *VIDEO_COLUMNS,
    *_FRAME,
    *_IMAGE,
    *PREDICTION_COLUMNS,
    *_TRUTH,
    "id",
    "time",
    "label",
)
_TASKS = "phase|step|action|tool|instrument|triplet|verb|target"
_SUFFIX = re.compile(rf"(?:[-_ ](?:({_TASKS})|pred|prediction|gt|label)s?)+$", re.IGNORECASE)
_NUMBERED_IMAGE = re.compile(r"(?:.*/)?([^/]+?)(?:/\1_|/(?:frame)?|_)(\d{1,12})(?:\.\w+)?")


@dataclass(frozen=True)
class FrameTable:
    """One video's rows, with their values still as text."""

    path: Path
    video: str
    frames: Sequence[int]
    header: list[str]
    columns: list[list[str]]
    lists_images: bool = False
    """Whether `frames` number the images of a copy extracted once a second."""

    def labels(self, task: Task, dataset: Dataset) -> LabelledVideo:
        """Read the values as the truth."""
        if not task.multi_label:
            return self._video(self._classes(self.answers(task), task, dataset), dataset)
        counts = self._matrix(task)
        if len(odd := np.argwhere((counts < 0) | (counts != counts.round()))):
            row, column = odd[0]
            raise self._error(
                row,
                f"the label {counts[row, column]:g} is neither 0 nor 1. "
                "Give the predictions first and the truth second.",
            )
        return self._video(counts > 0, dataset)

    def predictions(self, task: Task, dataset: Dataset) -> LabelledVideo:
        """Read the values as a model's answers: a class, or a score for each class."""
        if task.multi_label:
            return self._video(self._matrix(task), dataset)
        if self.holds_scores:
            return self._video(self._matrix(task).argmax(axis=1), dataset)
        return self._video(
            self._classes(self.answers(task, PREDICTION_COLUMNS), task, dataset), dataset
        )

    @property
    def holds_scores(self) -> bool:
        named = {*PREDICTION_COLUMNS, "label", *SINGLE_LABEL_TASKS}
        return len(self.columns) > 1 and named.isdisjoint(map(squeezed, self.header))

    def answers(self, task: Task, preferred: Sequence[str] = _TRUTH) -> list[str]:
        """The one column that holds each frame's class."""
        keys = list(map(squeezed, self.header))
        for name in map(squeezed, (*preferred, task.name, "label")):
            if name in keys:
                return self.columns[keys.index(name)]
        if len(self.columns) != 1:
            raise SurgscribeError(
                f"{self.path} has {len(self.columns)} columns beside the frame, and none is named "
                f"{task.name!r} or 'label'. Name the one that holds the class, or check --task."
            )
        return self.columns[0]

    def _video(self, values: NDArray[Any], dataset: Dataset) -> LabelledVideo:
        frames = self.frames
        if self.lists_images:
            start, (first, rate) = min(1, min(frames)), dataset.labels
            frames = [first + round((number - start) * rate) for number in frames]
        return labelled_video(self.video, frames, values, self.path)

    def _classes(self, cells: list[str], task: Task, dataset: Dataset) -> NDArray[np.int64]:
        named = {class_key(name): index for index, name in enumerate(task.classes)}
        first, count = dataset.first_class, len(task.classes)
        if not any(map(str.isdigit, named)):
            named |= {str(first + index): index for index in range(count)}
        known = {}
        for cell in dict.fromkeys(cells):
            if (key := class_key(cell)) not in named:
                remedy = (
                    f"Classes are numbered {first} to {first + count - 1}; if predictions count "
                    "from another number, give it as --first-class."
                    if key.lstrip("-").isdigit()
                    else suggest(cell, task.classes)
                )
                raise self._error(cells.index(cell), f"{cell!r} is not a {task.name}. {remedy}")
            known[cell] = named[key]
        return np.fromiter(map(known.__getitem__, cells), np.int64, len(cells))

    def _matrix(self, task: Task) -> NDArray[np.float64]:
        keys, wanted = list(map(class_key, self.header)), list(map(class_key, task.classes))
        if set(wanted) <= set(keys) and len(set(keys)) == len(keys):
            columns = [self.columns[keys.index(key)] for key in wanted]
        elif len(self.columns) == len(wanted) and all(
            key == own or key not in wanted for key, own in zip(keys, wanted, strict=False)
        ):
            columns = self.columns
        else:
            raise SurgscribeError(
                f"{self.path} has {len(self.columns)} columns beside the frame, which do not match "
                f"the {len(wanted)} classes of {task.name!r} ({name_some(task.classes)}). "
                "Give one column for each, in that order or under those names."
            )
        try:
            values = np.array(columns, dtype=np.float64)
        except ValueError:
            values = np.array([list(map(number_in, column)) for column in columns])
        if len(broken := np.argwhere(~np.isfinite(values))):
            column, row = broken[0]
            raise self._error(row, f"{columns[column][row]!r} is not a finite number. Correct it.")
        return values.T

    def _error(self, row: int, message: str) -> SurgscribeError:
        return SurgscribeError(f"{self.path}, frame {self.frames[row]} of {self.video}: {message}")


def split_id(text: str) -> tuple[str, int] | None:
    """The video and frame in `VID01/000016`, `video01_16.png` or `video01/video01_000016.png`."""
    found = _NUMBERED_IMAGE.fullmatch(text.replace("\\", "/")[-300:])
    return (found[1], int(found[2])) if found else None


def video_in_name(path: Path) -> str:
    return _SUFFIX.sub("", path.stem)


def task_in_name(path: Path) -> str | None:
    """The task that a name such as `video01-phase.txt` announces."""
    suffix = _SUFFIX.search(path.stem)
    return suffix[1].lower() if suffix and suffix[1] else None


def read_frame_tables(path: Path, video: str | None = None) -> list[FrameTable]:
    """Read the rows of one video, or of many where a column or each row's id names the video."""
    video = video or video_in_name(path)
    if path.suffix.lower() not in WORKBOOK_SUFFIXES and (plain := _read_plain(path, video)):
        return [plain]
    sheet = read_sheet(path, _HEADERS)
    sheet = sheet.keeping(lambda row: not TOTAL.fullmatch(row[0]))
    if not sheet.rows or sheet.width < 2:
        raise SurgscribeError(
            f"{path} has no rows with a frame number and a label. Labels are joined by frame "
            "number, never by row: start each row with it."
        )
    name, frame = sheet.find(*VIDEO_COLUMNS), sheet.find(*_FRAME)
    image, identifier = sheet.find(*_IMAGE), sheet.find("id")
    if frame is None and (source := identifier if image is None else image) is not None:
        videos, frames = _split_ids(sheet, source)
    else:
        if frame is None and name is not None:
            raise sheet.lacks("frame")
        videos = [video] * len(sheet.rows) if name is None else sheet.texts(name)
        frame = frame or 0
        frames = sheet.integers(frame)
    used = {name, frame, image, identifier, *map(sheet.find, ("time", *_REMARKS))}
    kept = [column for column in range(sheet.width) if column not in used]
    if not kept:
        raise SurgscribeError(f"{path} has no column of labels or scores. Add one.")
    header = [sheet.header[column] for column in kept] if sheet.header else []
    rows = grouped((owner, row) for row, owner in enumerate(videos))
    if "" in rows:
        raise sheet.error(rows[""][0], "the video's name is empty. Fill it in.")
    return [
        FrameTable(
            path,
            owner,
            [frames[row] for row in own],
            header,
            [[sheet.rows[row][column] for row in own] for column in kept],
            lists_images=frame is None and image is not None,
        )
        for owner, own in rows.items()
    ]


def read_frame_table(path: Path, video: str) -> FrameTable:
    """Read a file that a data set keeps for one video."""
    first, *others = read_frame_tables(path, video)
    if others:
        raise SurgscribeError(f"{path} should hold only {video}, but also has {others[0].video}.")
    return first


def _read_plain(path: Path, video: str) -> FrameTable | None:
    """Split a file as programs write it, several times as fast as the reader of any table."""
    text = read_text(path).replace("\r\n", "\n").rstrip("\n")
    separator = "\t" if "\t" in text else ","
    if '"' in text or " " in text or ";" in text:
        return None
    width = text.partition("\n")[0].count(separator) + 1
    cells = f"{text}\n".replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
    if width < 2 or len(cells) % (width + 1) or set(cells[width :: width + 1]) != {"\n"}:
        return None
    header = cells[1:width] if squeezed(cells[0]) == "frame" else []
    if set(map(squeezed, header)) & set(map(squeezed, _HEADERS)) or not all(cells[:width]):
        return None
    start = width + 1 if header else 0
    numbers, *columns = (cells[start + column :: width + 1] for column in range(width))
    try:
        return (
            FrameTable(path, video, list(map(int, numbers)), header, columns) if numbers else None
        )
    except ValueError:
        return None


def _split_ids(sheet: Sheet, column: int) -> tuple[list[str], list[int]]:
    videos, frames = [], []
    for row, text in enumerate(sheet.texts(column)):
        if not (found := split_id(text)):
            raise sheet.error(row, f"{text!r} names no video and frame. Write it as VID01/000016.")
        videos.append(found[0])
        frames.append(found[1])
    return videos, frames
