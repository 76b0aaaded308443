"""AutoLaparo, task 1: a phase for every second. Seconds and phases both count from 1."""

from pathlib import Path

from surgscribe.datasets.files import descend
from surgscribe.datasets.labels.catalogue import AUTOLAPARO, AUTOLAPARO_PHASE
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import LabelSet, Request


def tasks(root: Path) -> list[str]:
    return ["phase"] if _files(root) else []


def read(request: Request) -> LabelSet:
    videos = [
        read_frame_table(path, path.stem.partition("_")[2]).labels(AUTOLAPARO_PHASE, AUTOLAPARO)
        for path in _files(request.root)
    ]
    return LabelSet(request.root, AUTOLAPARO, AUTOLAPARO_PHASE, videos)


def _files(root: Path) -> list[Path]:
    return descend(root, "labels", r"label_\d+\.txt")
