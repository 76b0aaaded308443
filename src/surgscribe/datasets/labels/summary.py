"""What a data set holds, what it lacks, and what looks wrong."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import video_key
from surgscribe.core.table import Cell, Table
from surgscribe.datasets.labels.footage import find_footage, place_frames
from surgscribe.datasets.labels.label_set import LabelSet
from surgscribe.datasets.labels.registry import read_labels, require_format
from surgscribe.video.footage import open_footage
from surgscribe.video.sources import ImageSequence, Recording


@dataclass(frozen=True)
class TaskSummary:
    task: str
    videos: int
    frames: int
    """Labelled frames at the rate at which they are scored."""
    frames_by_class: dict[str, int]
    videos_by_split: dict[str, int]
    videos_with_footage: int
    fingerprint: str


@dataclass(frozen=True)
class LabelSummary:
    format: str
    dataset: str
    tasks: list[TaskSummary]
    missing: list[str]
    looks_wrong: list[str]

    def __str__(self) -> str:
        return str(self.table())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [
                *(task.task, len(task.frames_by_class), task.videos, task.videos_with_footage),
                task.frames,
                ", ".join(f"{count} {split}" for split, count in task.videos_by_split.items()),
                task.fingerprint,
            ]
            for task in self.tasks
        ]
        return Table(
            f"Labels of {self.dataset} ({self.format} format)",
            ["task", "classes", "videos", "with footage", "frames", "splits", "fingerprint"],
            rows,
            [f"Each {task.task}: {name_some(task.frames_by_class, 30)}" for task in self.tasks]
            + [f"Missing: {note}" for note in self.missing]
            + [f"Looks wrong: {note}" for note in self.looks_wrong],
        )


def summarise_labels(root: Path | str, footage: Path | str | None = None) -> LabelSummary:
    """Read every task at `root`. No video is decoded."""
    found = require_format(Path(root))
    dataset = Path(root).name
    tasks: list[TaskSummary] = []
    missing: list[str] = []
    wrong: list[str] = []
    for name in found.tasks:
        try:
            labels = read_labels(root, name, footage=footage)
            recordings = find_footage(labels)
        except SurgscribeError as error:
            if name == found.tasks[-1] and not tasks:
                raise
            wrong.append(str(error))
            continue
        dataset = labels.dataset.name
        tasks.append(summary := _summarise(labels.sampled(), len(recordings)))
        missing += _missing(labels.sampled(), recordings, summary)
        wrong += [*labels.problems, *_suspicious(labels)]
    return LabelSummary(
        found.format, dataset, tasks, *([*dict.fromkeys(n)] for n in (missing, wrong))
    )


def _summarise(labels: LabelSet, with_footage: int) -> TaskSummary:
    task = labels.task
    counts = np.zeros(len(task.classes), dtype=np.int64)
    for values in (video.labels for video in labels.videos):
        counts += values.sum(axis=0) if task.multi_label else np.bincount(values, None, len(counts))
    main = [split for split in ("train", "val", "test") if split in labels.dataset.splits]
    splits = {split: len(labels.members(split)) for split in main}
    by_class = dict(zip(task.classes, counts.tolist(), strict=True))
    return TaskSummary(
        task.name,
        len(labels.videos),
        sum(map(len, labels.videos)),
        by_class,
        splits,
        with_footage,
        labels.fingerprint,
    )


def _missing(labels: LabelSet, recordings: dict[str, Recording], found: TaskSummary) -> list[str]:
    notes = []
    here = set(map(video_key, labels.names))
    for split in found.videos_by_split:
        if absent := [name for name in labels.dataset.splits[split] if video_key(name) not in here]:
            notes.append(f"labels for {name_some(absent)} of the {split} split.")
    if absent := [name for name in labels.names if name not in recordings]:
        notes.append(f"a video file or images for {name_some(absent)}.")
    lacking = {}
    for video in labels.videos:
        if isinstance(images := recordings.get(video.name), ImageSequence):
            *_, shown = place_frames(labels, video, open_footage(images).times)
            lacking[video.name] = int((~shown).sum())
    if total := sum(lacking.values()):
        where = name_some(name for name, count in lacking.items() if count)
        notes.append(f"images for {total} labelled frames of {where}.")
    if unseen := [name for name, count in found.frames_by_class.items() if not count]:
        notes.append(f"any example of the {found.task} {name_some(map(repr, unseen), 3)}.")
    return notes


def _suspicious(labels: LabelSet) -> list[str]:
    notes = []
    if shared := labels.on_both_sides:
        notes.append(f"{name_some(shared)} in both the train and the test split.")
    first_with: dict[bytes, str] = {}
    for video in labels.videos:
        # Short videos can agree by chance.
        content = hashlib.sha256(video.frames.tobytes() + video.labels.tobytes()).digest()
        if len(video) > 100 and first_with.setdefault(content, video.name) != video.name:
            notes.append(f"{first_with[content]} and {video.name} have the very same labels.")
    if labels.task.multi_label and (empty := [v.name for v in labels.videos if not v.labels.any()]):
        notes.append(f"no frame of {name_some(empty)} has any {labels.task.name}.")
    return notes
