"""Predictions and truth as loose files, outside any data set's layout."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.names import class_key
from surgscribe.core.reading import without_copies
from surgscribe.datasets.files import descend, entries
from surgscribe.datasets.labels import catalogue
from surgscribe.datasets.labels.frame_table import (
    PREDICTION_COLUMNS,
    FrameTable,
    read_frame_tables,
    task_in_name,
)
from surgscribe.datasets.labels.interval_sheets import find_layouts
from surgscribe.datasets.labels.label_set import (
    MULTI_LABEL_TASKS,
    Dataset,
    LabelSet,
    classes_among,
    in_order,
)
from surgscribe.datasets.labels.registry import same_task
from surgscribe.scoring.workflow import Task

logger = logging.getLogger(__name__)

_KNOWN = [
    (r"video\d\d", catalogue.CHOLEC80, catalogue.CHOLEC80_PHASE),
    (r"video\d\d", catalogue.CHOLEC80, catalogue.CHOLEC80_TOOL),
    *((r"VID\d+", catalogue.CHOLECT50, task) for task in catalogue.CHOLECT50_TASKS.values()),
]


def read_loose_tables(path: Path, task: str) -> list[FrameTable]:
    """Read one file, or a folder with a file for each video."""
    if not path.is_dir():
        try:
            return read_frame_tables(path)
        except SurgscribeError as error:
            # It may nearly be a table of intervals.
            raise next(iter(find_layouts(path, thorough=True)[1]), error) from None
    name = r".*\.(txt|csv|tsv)"
    files = descend(path, task, name) or entries(path, name)
    tables = []
    for file in without_copies(files):
        if not same_task(task_in_name(file) or task, task):
            continue
        try:
            tables += read_frame_tables(file)
        except SurgscribeError:
            if re.search(r"\d", file.stem) or task_in_name(file):
                raise
            logger.warning("Left out %s, which is not a table of frames.", file)
    if not tables:
        raise SurgscribeError(
            f"{path} holds no {task} files. Give a folder with a text file for each video, "
            f"such as video01-{task}.txt, or check --task."
        )
    return tables


def read_loose_truth(
    path: Path, task: str, predictions: Sequence[FrameTable] = (), likely_first: int = 0
) -> LabelSet:
    """Read labels that come with no list of classes.

    Files that are named and numbered as Cholec80's or CholecT50's get that data set's classes.
    Otherwise the classes are those that occur, here or in `predictions`. `likely_first` is the
    number of a benchmark's first class where the files allow both 0 and 1.
    """
    tables = read_loose_tables(path, task)
    found = _classes_of(tables, Task(task, (), task in MULTI_LABEL_TASKS), predictions)
    dataset = Dataset(path.resolve().stem)
    for pattern, benchmark, known in _KNOWN:
        named = all(re.fullmatch(pattern, table.video, re.IGNORECASE) for table in tables)
        if (
            named
            and same_task(known.name, task)
            and (first := _fit(found, known, likely_first)) is not None
        ):
            dataset, found = replace(benchmark, first_class=first), known
            break
    videos = in_order((table.labels(found, dataset) for table in tables), path)
    return LabelSet(path, dataset, found, videos)


def _classes_of(tables: list[FrameTable], task: Task, predictions: Sequence[FrameTable]) -> Task:
    if task.multi_label:
        numbers = map(str, range(len(tables[0].columns)))
        return replace(task, classes=tuple(tables[0].header or numbers))
    true = dict.fromkeys(chain(*(table.answers(task) for table in tables)))
    answers = (p.answers(task, PREDICTION_COLUMNS) for p in predictions if not p.holds_scores)
    # Numbers against names, or names against numbers, are spellings and not further classes.
    numeric = all(class_key(cell).isdigit() for cell in true if cell)
    others = (c for c in dict.fromkeys(chain(*answers)) if class_key(c).isdigit() == numeric)
    source = f"{tables[0].path}, with its predictions," if predictions else tables[0].path
    return replace(task, classes=classes_among([*true, *others], source))


def _fit(found: Task, known: Task, likely_first: int) -> int | None:
    """The number of the first class, where the classes found are the known ones."""
    keys, count = set(map(class_key, found.classes)), len(known.classes)
    if found.multi_label and len(keys) != count:
        return None
    if keys <= set(map(class_key, known.classes)):
        return 0
    firsts = (likely_first, 1 - likely_first)
    return next((n for n in firsts if keys <= set(map(str, range(n, n + count)))), None)
