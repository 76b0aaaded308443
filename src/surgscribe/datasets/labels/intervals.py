"""Tables of labelled intervals, for your own videos: `video,start,end,phase`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import class_key
from surgscribe.core.streams import grouped
from surgscribe.datasets.labels.interval_rows import Interval, read_intervals
from surgscribe.datasets.labels.interval_sheets import TASKS, find_layouts
from surgscribe.datasets.labels.label_set import (
    MULTI_LABEL_TASKS,
    Dataset,
    LabelledVideo,
    LabelSet,
    Numbering,
    Request,
    classes_among,
)
from surgscribe.datasets.labels.named_footage import find_named
from surgscribe.datasets.labels.operation_clock import Operation, Span, refuse_misfits
from surgscribe.scoring.workflow import Task

MAX_FRAMES = 10_000_000
MAX_CELLS = 200_000_000
"""Frames times classes, in a task whose classes may overlap."""


def tasks(root: Path) -> list[str]:
    found = {task for layout in find_layouts(root)[0] for task in layout.tasks}
    return [task for task in TASKS if task in found]


def read(request: Request) -> LabelSet:
    root, fps = request.root, request.fps or 1.0
    layouts, faults = find_layouts(root)
    tables = [read_intervals(one, request.task) for one in layouts if request.task in one.tasks]
    folder = request.footage or (root if root.is_dir() else root.parent)
    operations, left_out = _operations(tables, folder, fps, root)
    spans = {operation.name: operation.spans() for operation in operations}
    refuse_misfits(operations)
    problems = [operation.problem for operation in operations if operation.problem]
    if problems and not any(spans.values()):
        raise SurgscribeError(
            f"{root}: {problems[0]} Put the videos beside the table, or give their folder with "
            "--footage. For frames, a column 'fps' will also do."
        )
    typed = (name for each in operations for row in each.intervals for name in row.classes)
    classes = classes_among(typed, f"The column {request.task!r} of {root}")
    task = Task(request.task, classes, request.task in MULTI_LABEL_TASKS)
    _check_size(spans, task, fps, root)
    splits = grouped((split, each.name) for each in operations for split in each.splits())
    numbering = Numbering(0, fps)
    return LabelSet(
        folder,
        Dataset(root.resolve().stem, labels=numbering, images=numbering, fps=fps, splits=splits),
        task,
        [_label(name, own, task, fps) for name, own in spans.items() if own],
        problems=[*(f"Left out: {fault}" for fault in (*faults, *left_out)), *problems],
        typed_paths={operation.name: operation.intervals[0].video for operation in operations},
    )


def _operations(
    tables: Sequence[list[Interval]], folder: Path, fps: float, root: Path
) -> tuple[list[Operation], list[SurgscribeError]]:
    """Sort the rows by operation. Also say which tables name no video at all."""
    named = find_named(dict.fromkeys(i.video for t in tables for i in t), folder, fps, root)
    operations: dict[str, Operation] = {}
    origins: dict[tuple[str, int | None], Interval] = {}
    cells: dict[str, str] = {}
    nameless = []
    for table in filter(None, tables):
        layout = table[0].layout
        if layout.video is None and not named[table[0].video].recording:
            nameless.append(layout.sheet.lacks("video"))
            continue
        for interval in table:
            found = named[interval.video]
            other = origins.setdefault((found.operation, found.part), interval).layout
            if other is not layout:
                raise SurgscribeError(
                    f"Both {other.sheet} and {layout.sheet} list intervals of {found.operation}. "
                    "Give the path of one, or hide or remove the other."
                )
            first = cells.setdefault(found.operation, interval.video)
            if named[first].recording != found.recording:
                raise interval.error(
                    f"{first!r} and {interval.video!r} name the same video, but are in different "
                    "places. Write them alike, or rename one."
                )
            if found.operation not in operations:
                operations[found.operation] = Operation(found.operation, found.recording, fps)
            operations[found.operation].add(interval, found)
    if nameless and not operations:
        raise nameless[0]
    return list(operations.values()), nameless


def _check_size(spans: Mapping[str, list[Span]], task: Task, fps: float, root: Path) -> None:
    frames = round(fps * sum(max((span.end for span in own), default=0) for own in spans.values()))
    most = min(MAX_FRAMES, MAX_CELLS // len(task.classes)) if task.multi_label else MAX_FRAMES
    if frames > most:
        raise SurgscribeError(
            f"{root} spans {frames:,} frames, past the limit of {most:,} for {len(task.classes)} "
            f"{task.name}s. Check its times, split it, or lower --fps."
        )


def _label(name: str, spans: list[Span], task: Task, fps: float) -> LabelledVideo:
    index = {class_key(each): at for at, each in enumerate(task.classes)}
    rows = [
        (slice(*(math.ceil(time * fps - 1e-6) for time in (start, max(start, end)))), interval)
        for start, end, interval in spans
    ]
    length = max(frames.stop for frames, _ in rows)
    if task.multi_label:
        present = np.zeros((length, len(task.classes)), dtype=bool)
        covered = np.zeros(length, dtype=bool)
        for frames, interval in rows:
            present[frames, [index[class_key(each)] for each in interval.classes]] = True
            covered[frames] = True
        return LabelledVideo(name, np.flatnonzero(covered), present[covered])
    labels = np.full(length, -1)
    for frames, interval in rows:
        for label in (index[class_key(each)] for each in interval.classes):
            span = labels[frames]
            if len(others := span[(span >= 0) & (span != label)]):
                raise interval.error(
                    f"this interval overlaps one of {task.classes[others[0]]!r} in {name}. "
                    f"A moment has one {task.name}: correct the times."
                )
            span[:] = label
    return LabelledVideo(name, np.flatnonzero(labels >= 0), labels[labels >= 0])
