"""Per-frame labels and tables of intervals as scenes: one a second, with all its tasks joined."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import plain
from surgscribe.core.scene import Instrument, Labelled, Scene
from surgscribe.datasets import cholect50
from surgscribe.datasets.labels import LabelSet, find_footage, read_labels, recognise
from surgscribe.datasets.labels.footage import place_frames
from surgscribe.datasets.labels.registry import require_format
from surgscribe.datasets.scenes.own_labels import (
    Stated,
    doing,
    given_vocabulary,
    own_scene_set,
    something,
)
from surgscribe.datasets.scenes.scene_set import MAX_INSTRUMENTS, ReadOptions, SceneSet
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, Recording
from surgscribe.video.windows import ROUNDING, nearest_of

MAX_SCENES = 2_000_000
_PARTS = {
    "phase": ("phase", "step", "action"),
    "triplets": ("triplet",),
    "tools": ("tool", "instrument"),
}
"""The tasks that can give each part of a scene, the best first."""

Classes = dict[str, list[str]]
"""What one second is labelled with, for each part that speaks of it."""


def recognises(path: Path) -> bool:
    # CholecT50 has a reader of its own, which keeps its boxes.
    return recognise(path) is not None and not cholect50.label_files(path)


def read(path: Path, options: ReadOptions) -> SceneSet:
    parts = _read_parts(path)
    first = next(iter(parts.values()))
    recordings = {name: r for labels in parts.values() for name, r in find_footage(labels).items()}
    names = list(dict.fromkeys(name for labels in parts.values() for name in labels.names))
    problems = [problem for labels in parts.values() for problem in labels.problems]
    if recordings and (absent := [name for name in names if name not in recordings]):
        problems.append(f"Left out, with no video file or images: {name_some(absent)}")
        names = [name for name in names if name in recordings]
    # A video that is in a fold too goes by the standard split.
    splits = sorted(first.dataset.splits, key=lambda split: split in ("train", "val", "test"))
    split_of = {n: split for split in splits for own in parts.values() for n in own.members(split)}
    stated: list[Stated] = []
    for name in names:
        scenes, lacking = _scenes(name, parts, recordings.get(name), path)
        split = [split_of.get(name, "train")]
        stated += (Stated(s, f"{path}, at {s.time:g} s of {name},", split) for s in scenes)
        if lacking:
            problems.append(f"{name}: {lacking} labelled seconds have no picture and are left out")
    if not stated:
        raise SurgscribeError(
            f"The footage in {first.root} has none of the labelled frames. "
            "Check that it belongs to these labels, and how its images are numbered."
        )
    if shared := first.on_both_sides:
        raise SurgscribeError(
            f"{path} puts {name_some(shared)} in both train and test. Give each video one split."
        )
    given = given_vocabulary(first.root, options)
    return own_scene_set(first.dataset.name, path, stated, given, problems)


def _read_parts(path: Path) -> dict[str, LabelSet]:
    tasks = require_format(path).tasks
    if "triplet" in tasks and "action" in tasks:  # Those are its instruments' actions.
        tasks.remove("action")
    parts = {
        part: read_labels(path, task, fps=1).sampled()
        for part, choices in _PARTS.items()
        if (task := next((task for task in choices if task in tasks), None))
    }
    if not parts:
        raise SurgscribeError(
            f"{path} labels only {name_some(tasks)}, and does not say by which instrument. "
            "Add a column 'triplet', with cells such as grasper,retract,liver."
        )
    for labels in parts.values():
        videos = labels.videos if labels.task.multi_label else []
        most = max((video.labels.sum(axis=1).max() for video in videos), default=0)
        if sum(map(len, labels.videos)) > MAX_SCENES or most > MAX_INSTRUMENTS:
            raise SurgscribeError(
                f"{path} is past the limit of {MAX_SCENES:,} labelled seconds, or of "
                f"{MAX_INSTRUMENTS} instruments at a time. Check its times, or split it."
            )
    return parts


def _scenes(
    name: str, parts: Mapping[str, LabelSet], recording: Recording | None, source: Path
) -> tuple[list[Scene], int]:
    """One video's scenes, and how many of its labelled seconds the footage lacks."""
    footage = open_footage(recording) if recording else None
    seconds: dict[int, tuple[float, Classes]] = {}
    lacking: set[int] = set()
    for part, labels in parts.items():
        classes = np.array(labels.task.classes, dtype=object)
        for video in labels.keep([name]).videos:
            times, shown = labels.times(video), np.ones(len(video), dtype=bool)
            slots = np.floor(times + 1e-6).astype(int)
            if footage:
                times, _, shown = place_frames(labels, video, footage.times)
                shown &= times + ROUNDING < (footage.times.end or np.inf)
            lacking.update(slots[~shown].tolist())
            for slot, time, label in zip(
                slots[shown], times[shown], video.labels[shown], strict=True
            ):
                found = seconds.setdefault(int(slot), (float(time), {}))[1]
                found[part] = np.atleast_1d(classes[label]).tolist()
    scenes = [
        _scene(f"{name}/{slot:06d}", name, time, found, source)
        for slot, (time, found) in sorted(seconds.items())
    ]
    return _with_pictures(scenes, footage) if footage else scenes, len(lacking - seconds.keys())


def _scene(id: str, sequence: str, time: float, found: Classes, source: Path) -> Scene:
    instruments = [_instrument(triplet, source) for triplet in found.get("triplets", ())]
    named = {plain(tool.name) for tool in instruments}
    tools = filter(None, map(something, found.get("tools", ())))
    instruments += [Instrument(tool) for tool in tools if plain(tool) not in named]
    return Scene(
        id,
        sequence,
        time,
        tuple(instruments),
        phase=found["phase"][0] if "phase" in found else None,
        labelled=Labelled("triplets" in found or "tools" in found, "triplets" in found),
    )


def _instrument(triplet: str, source: Path) -> Instrument:
    name, *rest = triplet.split(",")
    if not name or len(rest) not in (1, 2):
        raise SurgscribeError(
            f"{source} has the triplet {triplet!r}. Write it as instrument,action,target."
        )
    return doing(name, None, *rest)


def _with_pictures(scenes: list[Scene], footage: Footage) -> list[Scene]:
    paths, times = footage.recording.paths, np.array([scene.time for scene in scenes])
    if isinstance(footage.recording, ImageSequence):
        nearest = nearest_of(footage.times.starts, times)
        return [replace(scene, image=paths[at]) for scene, at in zip(scenes, nearest, strict=True)]
    parts = np.searchsorted(footage.part_starts, times + ROUNDING, side="right") - 1
    return [
        replace(scene, video=paths[part], video_start=min(footage.part_starts[part], scene.time))
        for scene, part in zip(scenes, parts, strict=True)
    ]
