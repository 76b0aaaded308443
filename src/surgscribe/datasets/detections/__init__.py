"""Another detector's output: COCO results, or YOLO's text files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Instrument
from surgscribe.core.streams import grouped
from surgscribe.core.workers import load_once
from surgscribe.datasets.detections import coco
from surgscribe.datasets.detections.matching import entries_at
from surgscribe.datasets.detections.output import Detected, Output, Outputs
from surgscribe.datasets.files import files_below
from surgscribe.datasets.yolo import YoloFolder, is_label_file
from surgscribe.video.sources import Recording

__all__ = ["read_detections"]

_DEPTH = 5


def read_detections(
    path: Path,
    recording: Recording,
    times: Sequence[float],
    classes: Sequence[str],
    is_alone: bool = True,
) -> list[list[Instrument]]:
    """What the detector found at each time, under the names that it wrote.

    `path` is a file or a folder, and may hold the output for many recordings. `classes` names
    the class numbers in order, where no file beside the output does. Unless the recording
    `is_alone`, only output that has its name is taken.
    """
    outputs = load_once(_read_outputs, path, tuple(classes))
    return [
        entry.read(size) if entry else []
        for entry, size in entries_at(path, outputs, recording, times, is_alone)
    ]


def _read_outputs(path: Path, classes: Sequence[str]) -> Outputs:
    if not path.exists():
        raise SurgscribeError(f"{path} does not exist. Give a detector's output.")
    files = files_below(path, _DEPTH) if path.is_dir() else [path]
    outputs = [*_yolo_outputs(path, files, classes), *coco.outputs(path, files, classes)]
    if not outputs:
        raise SurgscribeError(
            f"{path} holds no detections. Give COCO results (.json) or YOLO labels (.txt)."
        )
    return Outputs(outputs)


def _yolo_outputs(path: Path, files: list[Path], classes: Sequence[str]) -> Iterator[Output]:
    def read(folder: YoloFolder, file: Path, _: object) -> list[Instrument]:
        return folder.read(file)

    for place, listed in grouped((f.parent, f) for f in filter(is_label_file, files)).items():
        folder = YoloFolder(listed, path if path.is_dir() else path.parent, classes)
        found = [Detected((), file.stem, partial(read, folder, file)) for file in folder.files]
        yield Output(place, found, counts_from_one=True)
