"""CholecT45 and CholecT50's older layout: a folder for each task, with a 0 or 1 for each class."""

from pathlib import Path

from surgscribe.datasets.files import descend
from surgscribe.datasets.labels import cholect50_json
from surgscribe.datasets.labels.catalogue import CHOLECT50_TASKS
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import LabelSet, Request

FOLDS = cholect50_json.FOLDS


def tasks(root: Path) -> list[str]:
    return [task for task in CHOLECT50_TASKS if _files(root, task)]


def read(request: Request) -> LabelSet:
    task, dataset = CHOLECT50_TASKS[request.task], cholect50_json.with_fold(request.fold)
    videos = [
        read_frame_table(path, path.stem.upper()).labels(task, dataset)
        for path in _files(request.root, request.task)
    ]
    return LabelSet(request.root, dataset, task, videos, fold=request.fold)


def _files(root: Path, task: str) -> list[Path]:
    return descend(root, task, r"VID\d+\.txt")
