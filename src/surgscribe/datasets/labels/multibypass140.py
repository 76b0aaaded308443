"""MultiBypass140: phases and steps of two centres, in five folds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surgscribe.core.reading import read_json
from surgscribe.datasets.files import descend, expecting
from surgscribe.datasets.labels.catalogue import MULTIBYPASS140, MULTIBYPASS140_TASKS
from surgscribe.datasets.labels.label_set import (
    MAX_SECONDS,
    LabelledVideo,
    LabelSet,
    Request,
    labelled_video,
)
from surgscribe.datasets.plain_pickle import read_plain_pickle
from surgscribe.scoring.workflow import Task

FOLDS = range(5)
_CENTRES = {"bern": "bern", "stras": "strasbourg"}


def tasks(root: Path) -> list[str]:
    found = descend(root, "labels", "|".join(_CENTRES.values()), "labels_by70(_splits)?")
    return list(MULTIBYPASS140_TASKS) if found else []


def read(request: Request) -> LabelSet:
    """Read one fold's split files, and the annotated intervals of any video that they lack."""
    task, fold = MULTIBYPASS140_TASKS[request.task], request.fold or 0
    videos: dict[str, LabelledVideo] = {}
    splits: dict[str, list[str]] = {}
    for centre, folder in _CENTRES.items():
        for part in ("train", "val", "test"):
            name = rf"1fps_(100_)?{fold}\.pickle"
            for path in descend(
                request.root, "labels", folder, "labels_by70_splits", "labels", part, name
            ):
                listed = {video.name: video for video in _read_split(path, task)}
                videos |= listed
                splits[f"{centre}-{part}"] = list(listed)
                splits.setdefault(part, []).extend(listed)
        for path in descend(request.root, "labels", folder, "labels_by70", r"\w+\.mp4\.json"):
            if (video := path.name.partition(".")[0]) not in videos:
                videos[video] = _read_intervals(path, video, task)
    dataset = replace(MULTIBYPASS140, splits=splits)
    return LabelSet(request.root, dataset, task, list(videos.values()), fold=fold)


def _read_split(path: Path, task: Task) -> list[LabelledVideo]:
    rows_of = read_plain_pickle(path)
    column = f"{task.name.title()}_gt"
    with expecting(path, "a split file of MultiBypass140"):
        if sum(map(len, rows_of.values())) > path.stat().st_size:
            raise ValueError("its videos share their rows")
        return [
            _video(
                name,
                [int(row["Frame_id"].rpartition("_")[2]) for row in rows],
                [row[column] for row in rows],
                task,
                path,
            )
            for name, rows in rows_of.items()
        ]


def _read_intervals(path: Path, name: str, task: Task) -> LabelledVideo:
    frames: list[int] = []
    labels: list[int] = []
    with expecting(path, "a label file of MultiBypass140"):
        for span in read_json(path)[f"{task.name}s"]:
            # These two overlap the real phases, and the split files never use them.
            if span["label_name"] in ("out_of_body", "severe_index"):
                continue
            # As in the split files, image n has the label in force at n seconds.
            seconds = range(max(1, -(-int(span["start"]) // 1000)), -(-int(span["end"]) // 1000))
            if len(frames) + len(seconds) > MAX_SECONDS:
                raise ValueError(f"its intervals last more than {MAX_SECONDS // 3600} hours")
            frames += seconds
            labels += [span["label_id"]] * len(seconds)
        return _video(name, frames, labels, task, path)


def _video(
    name: str, frames: list[int], labels: list[Any], task: Task, path: Path
) -> LabelledVideo:
    if unknown := set(labels) - set(range(len(task.classes))):
        raise ValueError(f"{name} has the unknown {task.name} {unknown.pop()!r}")
    return labelled_video(name.strip(), frames, np.array(labels, dtype=np.int64), path)
