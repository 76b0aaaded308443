"""Recognise a data set's format from its files, and read it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.datasets.labels import (
    cholect50_json,
    frame_files,
    grasp,
    intervals,
    multibypass140,
    surglavi,
)
from surgscribe.datasets.labels.interval_sheets import refuse_unread_tables
from surgscribe.datasets.labels.label_set import LabelSet, Request, in_order
from surgscribe.video.sources import check_rate


class Reader(Protocol):
    """What reads one format. Where the format has folds, it also lists its `FOLDS`."""

    def tasks(self, root: Path) -> list[str]:
        """The tasks that have labels there; none where the files have another format."""

    def read(self, request: Request) -> LabelSet: ...


READERS: dict[str, Reader] = {
    "cholec80": frame_files.CHOLEC80,
    "autolaparo": frame_files.AUTOLAPARO,
    "grasp": grasp,
    "sar-rarp50": frame_files.SAR_RARP50,
    "cholect50": cholect50_json,
    "cholect50-text": frame_files.CHOLECT50_TEXT,
    "multibypass140": multibypass140,
    "surglavi": surglavi,
    "image-lists": frame_files.IMAGE_LISTS,
    "intervals": intervals,
}


class Found(NamedTuple):
    format: str
    tasks: list[str]


def recognise(root: Path | str) -> Found | None:
    """The format of the labels at `root` and their tasks, or None where there are none."""
    found = (Found(name, reader.tasks(Path(root))) for name, reader in READERS.items())
    return next((candidate for candidate in found if candidate.tasks), None)


def read_labels(
    root: Path | str,
    task: str,
    *,
    fold: int | None = None,
    fps: float | None = None,
    footage: Path | str | None = None,
) -> LabelSet:
    """Read one task of a data set as its authors ship it.

    `fps` replaces the rate at which frames are scored. `footage` is the folder with the videos
    or images, where they do not lie beside the labels.
    """
    root = Path(root)
    found = require_format(root)
    reader = READERS[found.format]
    folds: Sequence[int] = getattr(reader, "FOLDS", ())
    if fold is not None and fold not in folds:
        choices = f"Choose from: {name_some(folds)}." if folds else "Leave out --fold."
        raise SurgscribeError(f"{root} has no fold {fold}. {choices}")
    fps = None if fps is None else check_rate(fps)
    footage = None if footage is None else Path(footage)
    labels = reader.read(Request(root, match_task(task, found.tasks, root), fold, fps, footage))
    videos = in_order((video for video in labels.videos if len(video)), root)
    if not videos:
        raise SurgscribeError(f"{root} labels no frame with a {labels.task.name}. Check its files.")
    return replace(
        labels,
        root=footage or labels.root,
        dataset=replace(labels.dataset, fps=fps or labels.dataset.fps),
        videos=videos,
    )


def require_format(root: Path) -> Found:
    if not root.exists():
        raise SurgscribeError(f"{root} does not exist. Check the path.")
    if (found := recognise(root)) is None:
        refuse_unread_tables(root)
        raise SurgscribeError(
            f"{root} holds no labels in a known layout ({', '.join(READERS)}). Give a data set's "
            "folder as it was downloaded, or a table with the columns video, start, end and phase."
        )
    return found


def match_task(name: str, tasks: Sequence[str], source: object) -> str:
    """The one of `tasks` that a name such as `Tools` means."""
    wanted = name.strip().lower().removesuffix("s")
    if not (matches := [task for task in tasks if same_task(wanted, task)]):
        raise SurgscribeError(f"{source} has no task {name!r}. {suggest(name, tasks)}")
    return wanted if wanted in matches else matches[0]


def same_task(one: str, other: str) -> bool:
    return one == other or {one, other} in ({"tool", "instrument"}, {"action", "verb"})
