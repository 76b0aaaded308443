"""Cholec80: a phase for every video frame, and tools for every 25th."""

from pathlib import Path

from surgscribe.datasets.files import descend
from surgscribe.datasets.labels.catalogue import CHOLEC80, CHOLEC80_PHASE, CHOLEC80_TOOL
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import LabelSet, Request

_TASKS = {"phase": CHOLEC80_PHASE, "tool": CHOLEC80_TOOL}


def tasks(root: Path) -> list[str]:
    return [task for task in _TASKS if _files(root, task)]


def read(request: Request) -> LabelSet:
    task = _TASKS[request.task]
    videos = [
        read_frame_table(path, path.name.partition("-")[0]).labels(task, CHOLEC80)
        for path in _files(request.root, request.task)
    ]
    return LabelSet(request.root, CHOLEC80, task, videos)


def _files(root: Path, task: str) -> list[Path]:
    return descend(root, f"{task}_annotations", rf"video\d+-{task}\.txt")
