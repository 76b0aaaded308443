"""Annotations that no reader takes, and what would make them readable."""

from pathlib import Path

from surgscribe.datasets.files import files_below
from surgscribe.datasets.yolo import holds_names, is_label_file
from surgscribe.video.images import IMAGE_SUFFIXES

_DEPTH = 5


def why_unread(path: Path) -> str | None:
    if path.is_file() and not path.stat().st_size:
        return f"{path} is empty. Save or export it again."
    files = files_below(path, _DEPTH) if path.is_dir() else [path]
    if any(map(holds_names, files)) and (label := next(filter(is_label_file, files), None)):
        return (
            f"{label} is not read as a YOLO label. That needs an image of its name at most three "
            f"folders below {path}, and rows of five numbers: class, centre x, centre y, width and "
            "height. Rows with a confidence are for `describe --detections`."
        )
    for file in files:
        if file.suffix.lower() == ".zip":
            return f"{file} holds no CVAT XML or COCO JSON. Unzip any other kind of data set."
    images = {file.with_suffix("") for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    for file in files:
        if file.suffix.lower() == ".json" and (file == path or file.with_suffix("") in images):
            return f"{file} is not COCO with labelled boxes. Export or convert the labels to COCO."
    return None
