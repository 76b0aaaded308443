"""The COCO-style annotations of GraSP, which SurgLaVi adopted for all of its benchmarks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json
from surgscribe.datasets.files import expecting
from surgscribe.datasets.labels.frame_table import split_id
from surgscribe.datasets.labels.label_set import (
    MAX_CLASSES,
    MULTI_LABEL_TASKS,
    Dataset,
    LabelledVideo,
    LabelSet,
    Request,
    video_of_classes,
)
from surgscribe.scoring.workflow import Task

_CATEGORIES = {
    "phase": ("phases_categories",),
    "step": ("steps_categories",),
    "action": ("phases_categories",),
    "tool": ("categories",),
    "instrument": ("instrument_categories", "categories"),
    "triplet": ("triplet_categories",),
    "verb": ("verb_categories",),
    "target": ("target_categories",),
}
_KIND = "a GraSP or SurgLaVi annotation file"


def categories(document: Mapping[str, Any], task: str) -> list[dict[str, Any]]:
    """A task's classes in the order of their ids; none where the document lacks the task."""
    listed: Any = next(
        (document[key] for key in _CATEGORIES.get(task, ()) if document.get(key)), []
    )
    return sorted(listed, key=lambda category: int(category["id"]))


def tasks_in(path: Path, candidates: tuple[str, ...]) -> list[str]:
    with expecting(path, _KIND):
        document = read_json(path)
        return [task for task in candidates if categories(document, task)]


def read_annotations(files: Mapping[str, Path], request: Request) -> tuple[LabelSet, int]:
    """One task from each split's file, and how many digits the images' numbers have."""
    name = request.task
    tasks: dict[Task, Path] = {}
    videos: dict[str, LabelledVideo] = {}
    splits, problems, digits = {}, [], 0
    for split, path in files.items():
        with expecting(path, _KIND):
            document = read_json(path)
            task, found, images = _read_document(document, name, path)
            digits = len(re.findall(r"\d+", Path(document["images"][0]["file_name"]).stem)[-1])
            described = {
                str(c["name"]): str(c.get("description", "")) for c in categories(document, name)
            }
        tasks[task] = path
        splits[split] = [video.name for video in found]
        videos |= {video.name: video for video in found}
        if unlabelled := images - sum(map(len, found)):
            problems.append(f"{path}: {unlabelled} images have no annotation and are not scored.")
    if len(tasks) > 1:
        raise SurgscribeError(
            f"{' and '.join(map(str, tasks.values()))} list different {name} classes. "
            "Take all annotation files from one release."
        )
    labels = LabelSet(request.root, Dataset("", splits=splits), task, list(videos.values()))
    return replace(labels, annotations=path, problems=problems, long_names=described), digits


def _read_document(document: Any, name: str, path: Path) -> tuple[Task, list[LabelledVideo], int]:
    listed = categories(document, name)
    if not 0 < len(listed) <= MAX_CLASSES:
        raise ValueError(f"it lists {len(listed)} {name} classes")
    task = Task(name, tuple(str(entry["name"]) for entry in listed), name in MULTI_LABEL_TASKS)
    index = {int(entry["id"]): position for position, entry in enumerate(listed)}
    places = {image["id"]: _place(image) for image in document["images"]}
    labels: dict[str, dict[int, set[int]]] = {}
    for record in document["annotations"]:
        if record["image_id"] not in places:
            raise ValueError(f"it annotates image {record['image_id']}, which it does not list")
        video, frame = places[record["image_id"]]
        labels.setdefault(video, {}).setdefault(frame, set()).update(_classes(record, name, index))
    for video, by_frame in labels.items():
        for frame, classes in by_frame.items():
            if not task.multi_label and len(classes) != 1:
                raise ValueError(f"frame {frame} of {video} has {len(classes)} {name}s")
    videos = [video_of_classes(video, by_frame, task, path) for video, by_frame in labels.items()]
    return task, videos, len(places)


def _place(image: Mapping[str, Any]) -> tuple[str, int]:
    """Go by the file's name: in some releases `frame_num` is not the image's number."""
    if not (found := split_id(image["file_name"].replace("/rgb/", "/"))):
        raise ValueError(f"the image {image['file_name']!r} has no frame number in its name")
    return str(image.get("video_name", found[0])), found[1]


def _classes(record: Mapping[str, Any], task: str, index: Mapping[int, int]) -> list[int]:
    if "triplet" in record and task in MULTI_LABEL_TASKS:
        if len(vector := record["triplet"][task]) != len(index):
            raise ValueError(f"a {task} vector has {len(vector)} entries for {len(index)} classes")
        return [position for position, count in enumerate(vector) if count > 0]
    value = record[{"tool": "instruments", "action": "phases"}.get(task, f"{task}s")]
    ids = value if isinstance(value, list) else [value]
    if unknown := set(ids) - set(index):
        raise ValueError(f"it uses the {task} {unknown.pop()!r}, which it does not list")
    return [index[number] for number in ids]
