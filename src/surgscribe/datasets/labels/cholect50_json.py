"""CholecT50's current release: triplets, their parts and phases, in one JSON file a video."""

from dataclasses import replace
from pathlib import Path

from surgscribe.core.errors import SurgscribeError
from surgscribe.datasets.cholect50 import label_files, read_video_labels
from surgscribe.datasets.labels.catalogue import CHOLEC80_PHASE, CHOLECT50, CHOLECT50_TASKS
from surgscribe.datasets.labels.label_set import Dataset, LabelSet, Request, video_of_classes
from surgscribe.scoring.workflow import Task

FOLDS = range(1, 6)


def tasks(root: Path) -> list[str]:
    return [*CHOLECT50_TASKS, "phase"] if label_files(root) else []


def read(request: Request) -> LabelSet:
    kind = request.task
    files = {path: read_video_labels(path) for path in label_files(request.root)}
    names = dict(sorted(next(iter(files.values())).names[kind].items()))
    task = Task(kind, tuple(names.values()), multi_label=kind != "phase")
    index = {name: number for number, name in names.items()}
    videos, problems = [], []
    for path, labels in files.items():
        if labels.names[kind] != names or list(names) != list(range(len(names))):
            raise SurgscribeError(
                f"{path} does not number its {kind} classes from 0 as the other label files do. "
                "Take all of them from one release."
            )
        classes = {
            frame: {index[name] for instance in own if (name := getattr(instance, kind))}
            for frame, own in labels.frames.items()
        }
        videos.append(video := video_of_classes(labels.video, classes, task, path))
        if unclear := len(labels.frames) - len(video):
            problems.append(f"{path}: {unclear} frames have no single phase and are not scored.")
    dataset = with_fold(request.fold)
    labelled = LabelSet(request.root, dataset, task, videos, fold=request.fold, problems=problems)
    if kind != "phase":
        return labelled
    # Its phases are Cholec80's, spelt otherwise.
    return replace(
        labelled, long_names=dict(zip(task.classes, CHOLEC80_PHASE.classes, strict=False))
    )


def with_fold(fold: int | None) -> Dataset:
    """The data set with its standard split, or with one cross-validation fold as the test."""
    if fold is None:
        return CHOLECT50
    folds = {number: CHOLECT50.splits[f"fold{number}"] for number in FOLDS}
    test = folds.pop(fold)
    train = [name for names in folds.values() for name in names]
    return replace(CHOLECT50, splits={"train": train, "test": test})
