"""SAR-RARP50: a suturing action for every sixth frame of 60 a second."""

from pathlib import Path

from surgscribe.datasets.files import descend
from surgscribe.datasets.labels.catalogue import SAR_RARP50, SAR_RARP50_ACTION
from surgscribe.datasets.labels.frame_table import read_frame_table
from surgscribe.datasets.labels.label_set import LabelSet, Request


def tasks(root: Path) -> list[str]:
    return ["action"] if _files(root) else []


def read(request: Request) -> LabelSet:
    videos = [
        read_frame_table(path, path.parent.name).labels(SAR_RARP50_ACTION, SAR_RARP50)
        for path in _files(request.root)
    ]
    return LabelSet(request.root, SAR_RARP50, SAR_RARP50_ACTION, videos)


def _files(root: Path) -> list[Path]:
    in_video = (r"video_\d+(_\d+)?", r"action_discrete\.txt")
    return descend(root, *in_video) + descend(root, "|".join(SAR_RARP50.folders), *in_video)
