"""A table of labelled intervals, for your own videos: `video,start,end,phase`."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import folded, natural_order, squeezed
from surgscribe.core.numerals import THOUSANDS, seconds_in
from surgscribe.core.reading import read_text
from surgscribe.core.spreadsheet import Sheet, read_sheet
from surgscribe.datasets.files import entries
from surgscribe.datasets.image_names import SPLIT_NAMES
from surgscribe.datasets.labels.frame_table import VIDEO_COLUMNS, class_key
from surgscribe.datasets.labels.label_set import (
    MAX_CLASSES,
    MAX_SECONDS,
    MULTI_LABEL_TASKS,
    SINGLE_LABEL_TASKS,
    Dataset,
    LabelledVideo,
    LabelSet,
    Numbering,
    Request,
)
from surgscribe.scoring.workflow import Task
from surgscribe.video.sources import VIDEO_SUFFIXES

_VIDEO = (*VIDEO_COLUMNS, "file", "file_name")
_UNITS = ("", "s", "sec", "secs", "seconds", "mm:ss", "h:mm:ss", "hh:mm:ss")
_START, _END = (
    tuple(f"{name}{time} {unit}" for name in names for time in ("", " time") for unit in _UNITS)
    for names in (("start", "begin", "from"), ("end", "stop", "to"))
)
_NUMBER = r"(\d{1,12}(?:[.,]\d*)?|[.,]\d+)"
_TIMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:(?:(\d{1,12}):)?(\d{1,12}):)?(\d{1,12}(?:[.,]\d*)?(?:e[-+]?\d+)?) ?s?",
        rf"(?:PT)?(?=[\d.,])(?:{_NUMBER} ?h(?:rs?|ours?)? ?)?(?:{_NUMBER} ?m(?:ins?|inutes?)? ?)?"
        rf"(?:{_NUMBER} ?s(?:ecs?|econds?)?)?",
    )
]
_VIDEO_SUFFIX = re.compile(f"({'|'.join(map(re.escape, VIDEO_SUFFIXES))})$", re.IGNORECASE)


@dataclass
class _Video:
    name: str
    folder: str
    spans: list[tuple[int, range]] = field(default_factory=list)
    """Each row of the sheet, with the frames that it covers."""


def tasks(root: Path) -> list[str]:
    return list(_task_columns(sheet)) if (sheet := _find_sheet(root)) else []


def read(request: Request) -> LabelSet:
    sheet, fps = _find_sheet(request.root), request.fps or 1.0
    assert sheet is not None
    cells = sheet.texts(_task_columns(sheet)[request.task])
    multi_label = request.task in MULTI_LABEL_TASKS
    listed = [_split(cell, request.task) if multi_label else [cell] * bool(cell) for cell in cells]
    spellings = {class_key(name): name for names in reversed(listed) for name in names}
    if not 0 < len(spellings) <= MAX_CLASSES:
        raise SurgscribeError(
            f"{sheet.path} has {len(spellings)} different values for {request.task!r}. "
            f"Give between 1 and {MAX_CLASSES} classes."
        )
    keys = sorted(spellings, key=natural_order)
    task = Task(request.task, tuple(spellings[key] for key in keys), multi_label)
    index = {key: position for position, key in enumerate(keys)}
    classes = [[index[class_key(name)] for name in names] for names in listed]
    found = _read_videos(sheet, fps)
    dataset = Dataset(
        request.root.resolve().stem,
        labels=Numbering(0, fps),
        images=Numbering(0, fps),
        fps=fps,
        folders=tuple(dict.fromkeys(video.folder or "videos" for video in found)),
        splits=_read_splits(sheet, found),
        has_typed_times=True,
    )
    videos = [_label(video, classes, task, sheet) for video in found]
    return LabelSet(sheet.path.parent, dataset, task, videos)


def _find_sheet(root: Path) -> Sheet | None:
    found = []
    for path in [root] if root.is_file() else entries(root, r".*\.[ct]sv")[:20]:
        try:
            # Tables of per-frame labels are long, and need not be parsed to be passed over.
            if not re.search("start|begin|from", read_text(path)[:4096], re.IGNORECASE):
                continue
            sheet = read_sheet(path, (*_VIDEO, *_START, *_END))
        except SurgscribeError:
            if path == root or path.stem.lower() == "labels" or _has_our_header(path):
                raise
            continue
        if sheet.find(*_START) is not None and sheet.find(*_END) is not None:
            found.append(sheet)
    if len(found) > 1:
        raise SurgscribeError(
            f"Both {found[0].path} and {found[1].path} list intervals. Give the path of one."
        )
    return found[0] if found else None


def _has_our_header(path: Path) -> bool:
    """In whatever encoding, so that the user learns why it cannot be read."""
    with suppress(OSError), path.open("rb") as file:
        return bool(re.search(rb"(?i)video.*start.*end", file.read(4096).replace(b"\0", b"")))
    return False


def _task_columns(sheet: Sheet) -> dict[str, int]:
    known = (*SINGLE_LABEL_TASKS, *MULTI_LABEL_TASKS)
    columns = {task: at for task in known if (at := sheet.find(task, f"{task}s")) is not None}
    if (label := sheet.find("label", "class")) is not None:
        columns.setdefault("phase", label)
    if not columns:
        raise SurgscribeError(f"{sheet.path} has no labels. Name a column {', '.join(known)}.")
    return columns


def _split(cell: str, task: str) -> list[str]:
    names = re.split(r"[;+|]" if task == "triplet" else r"[;+|,]", cell)
    return [",".join(map(str.strip, name.split(","))) for name in names if name.strip()]


def _read_videos(sheet: Sheet, fps: float) -> list[_Video]:
    if (column := sheet.find(*_VIDEO)) is None:
        raise SurgscribeError(f"{sheet.path} has no column 'video'. Add it.")
    columns = [sheet.texts(sheet.find(*names) or 0) for names in (_START, _END)]
    clear = (text for texts in columns for text in texts if not THOUSANDS.fullmatch(text))
    decimal_mark = "," if any("," in text for text in clear) else "."
    starts, ends = (_seconds(sheet, texts, decimal_mark) for texts in columns)
    videos: dict[str, _Video] = {}
    for row, (text, start, end) in enumerate(zip(sheet.texts(column), starts, ends, strict=True)):
        folder, _, name = _VIDEO_SUFFIX.sub("", text).replace("\\", "/").rpartition("/")
        if not name:
            raise sheet.error(row, "the video's name is empty. Fill it in on every row.")
        if end <= start:
            raise sheet.error(row, "the interval does not end after it starts. Correct the times.")
        frames = range(*(math.ceil(time * fps - 1e-6) for time in (start, end)))
        videos.setdefault(folded(f"{folder}/{name}"), _Video(name, folder)).spans.append(
            (row, frames)
        )
    return list(videos.values())


def _seconds(sheet: Sheet, texts: list[str], decimal_mark: str) -> list[float]:
    times = []
    for row, text in enumerate(texts):
        grouped = THOUSANDS.fullmatch(text)
        found = next(
            filter(None, (time.fullmatch(" ".join(text.split())) for time in _TIMES)), None
        )
        if not found or (grouped and grouped[1] != decimal_mark):
            raise sheet.error(row, f"{text!r} is not a clear time. Write 1250.5 or 0:20:50.5.")
        if (time := seconds_in(found)) > MAX_SECONDS:
            raise sheet.error(
                row, f"{text} is past {MAX_SECONDS // 3600} hours. Give times in seconds."
            )
        times.append(time)
    return times


def _read_splits(sheet: Sheet, videos: list[_Video]) -> dict[str, list[str]]:
    splits: dict[str, list[str]] = {}
    if (column := sheet.find("split")) is not None:
        parts = [SPLIT_NAMES.get(key, key) for key in map(squeezed, sheet.texts(column))]
        for video in videos:
            for part in sorted({parts[row] for row, _ in video.spans} - {""}):
                splits.setdefault(part, []).append(video.name)
    return splits


def _label(video: _Video, classes: list[list[int]], task: Task, sheet: Sheet) -> LabelledVideo:
    length = max(frames.stop for _, frames in video.spans)
    if task.multi_label:
        present = np.zeros((length, len(task.classes)), dtype=bool)
        covered = np.zeros(length, dtype=bool)
        for row, frames in video.spans:
            present[frames.start : frames.stop, classes[row]] = True
            covered[frames.start : frames.stop] = True
        return LabelledVideo(video.name, np.flatnonzero(covered), present[covered])
    labels = np.full(length, -1)
    for row, frames in video.spans:
        for label in classes[row]:
            span = labels[frames.start : frames.stop]
            if len(others := span[(span >= 0) & (span != label)]):
                raise sheet.error(
                    row,
                    f"this interval overlaps one of {task.classes[others[0]]!r} in {video.name}. "
                    f"A moment has one {task.name}: correct the times.",
                )
            span[:] = label
    return LabelledVideo(video.name, np.flatnonzero(labels >= 0), labels[labels >= 0])
