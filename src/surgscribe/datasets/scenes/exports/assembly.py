"""Join a folder's exports into one data set, with a sequence for each video."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import squeezed
from surgscribe.core.scene import FULLY_LABELLED, Labelled, Scene
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.image_names import MISCOUNT, SPLIT_NAMES, usual_step
from surgscribe.datasets.scenes.exports.clips import Clip
from surgscribe.datasets.scenes.exports.files import Export, find_exports, home_of
from surgscribe.datasets.scenes.exports.frames import (
    contents,
    first_of_each_second,
    frames_with_a_phase,
    labelled_frames,
    phase_changes,
)
from surgscribe.datasets.scenes.exports.pictures import ASSUMED_RATE, Footage, Pictures
from surgscribe.datasets.scenes.guessed_vocabulary import closest_built_in
from surgscribe.datasets.scenes.own_labels import (
    WITHOUT_ACTIONS,
    WITHOUT_INSTRUMENTS,
    given_vocabulary,
    own_scene_set,
)
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet
from surgscribe.video.windows import Seconds

logger = logging.getLogger(__name__)

_USUAL_RATES = (1, 2, 5, 10, 15, 20, 24, 25, 30000 / 1001, 30, 50)


class _Part(NamedTuple):
    export: Export
    clip: Clip
    footage: Footage
    labelled: Labelled


def read_exports(path: Path, options: ReadOptions) -> SceneSet:
    root = path if path.is_dir() else home_of(path)
    if root.name.lower() == "annotations":
        root = root.parent
    exports = find_exports(path)
    pictures = Pictures(root, exports)
    clips = [(export, clip) for export in exports for clip in export.read_clips()]
    given = given_vocabulary(root, options)
    problems = list(_drop_anatomy([clip for _, clip in clips], given))
    if not any(_has_boxes(clip) or phase_changes(clip.spans) for _, clip in clips):
        raise SurgscribeError(
            f"{name_some(export.path for export in exports)} has no box or polygon around an "
            "instrument, and no phase. Label some, and export it again."
        )
    sequences: dict[str, list[_Part]] = defaultdict(list)
    acting = {id(export) for export, clip in clips if any(span.is_active for span in clip.spans)}
    for export, clip in clips:
        footage = pictures.footage(export, clip)
        parts = sequences[footage.sequence]
        if export.is_loose and parts and parts[0].export is not export:
            continue  # A data set may come in several formats at once, and these two say least.
        labelled = FULLY_LABELLED if id(export) in acting else WITHOUT_ACTIONS
        is_boxed = _has_boxes(clip) or not phase_changes(clip.spans)
        parts.append(_Part(export, clip, footage, labelled if is_boxed else WITHOUT_INSTRUMENTS))
    sourced = [
        pair for parts in sequences.values() for pair in _sequence(parts, pictures, problems)
    ]
    tools = [tool for _, scene in sourced for tool in scene.instruments]
    if any(tool.action for tool in tools) and not any(tool.target for tool in tools):
        problems.append("no box has a `target` attribute, so captions name no target")
    if left_out := sum(clip.without_labels for _, clip in clips):
        problems.append(f"{left_out} images have no label file and are left out")
    split_of = {name: _split(name, parts, problems) for name, parts in sequences.items()}
    name = path.resolve().name if path.is_dir() else exports[0].name
    return own_scene_set(name, path, sourced, split_of, given, problems)


def _has_boxes(clip: Clip) -> bool:
    return any(span.is_object or span.means_empty for span in clip.spans)


def _drop_anatomy(clips: list[Clip], given: Vocabulary | None) -> Iterator[str]:
    """Take out the shapes around what instruments act on, and say so."""
    objects = [span for clip in clips for span in clip.spans if span.is_object]
    labels = {span.label for span in objects}
    if given:
        targets, acting = set(given.targets), set(given.instruments)
    else:
        acting = {s.label for s in objects if "action" in s.attributes or "verb" in s.attributes}
        acting |= {span.stated[0] for span in objects if span.stated[1]}
        targets = {span.stated[2] or "tissue" for span in objects}
        if built_in := closest_built_in(labels):
            targets |= built_in.targets.keys() - built_in.instruments.keys()
    anatomy = set(map(squeezed, targets)) - set(map(squeezed, acting))
    if dropped := {label for label in labels if squeezed(label) in anatomy}:
        for clip in clips:
            clip.spans = [span for span in clip.spans if span.label not in dropped]
        yield f"shapes of {name_some(sorted(dropped))} are left out, as those are targets"


def _sequence(
    parts: list[_Part], pictures: Pictures, problems: list[str]
) -> Iterator[tuple[str, Scene]]:
    """One video's scenes. It may have been exported in parts, as jobs or splits."""
    name, video, starts, rate, _ = max(
        (p.footage for p in parts), key=lambda f: f.video is not None
    )
    is_timed = starts is not None or rate is not None
    parts = sorted(parts, key=lambda part: not part.labelled.instruments)
    listed = [np.asarray(part.clip.frames, dtype=np.int64) for part in parts]
    if not is_timed:
        rate = _rate_of_numbers(np.unique(np.concatenate(listed)).tolist())
    elif starts is None and any(p.clip.counts_frames and not p.clip.rate for p in parts):
        problems.append(
            f"{name}: its video is not here, so {ASSUMED_RATE:g} frames count as a second"
        )
    if starts is not None and any(p.clip.counts_frames and not p.clip.frames[0] for p in parts):
        problems += _check_length(max(parts, key=lambda part: part.clip.frames[-1]), starts)
    scenes: dict[int, tuple[Export, Scene]] = {}
    unseen, phases = 0, phase_changes([span for part in parts for span in part.clip.spans])
    for (export, clip, footage, labelled), frames in zip(parts, listed, strict=True):
        frames = frames if starts is None else frames[frames < len(starts)]
        times = frames / (rate or 1) if starts is None else starts[frames]
        if labelled.instruments:
            seen = labelled_frames(clip, frames, times)
            unseen += len(seen) - int(seen.sum())
        else:
            seen = frames_with_a_phase(clip, frames, phases)
        chosen = np.flatnonzero(seen)
        if is_timed:
            chosen = chosen[first_of_each_second(times[chosen])]
        found = {}
        held = contents(clip, frames[chosen], phases, export.path)
        for at, content in zip(chosen, held, strict=True):
            frame = int(frames[at])
            image = pictures.image(export, clip, frame) if footage.uses_images else None
            scene = Scene(f"{name}/{frame:06d}", name, float(times[at]), content.instruments)
            found[frame] = replace(
                scene,
                image=image,
                video=None if image else video,
                phase=content.phase,
                labelled=labelled,
            )
        if labelled.instruments:
            _require_agreement(export, found, scenes)
        scenes = {frame: (export, scene) for frame, scene in found.items()} | scenes
    if unseen:
        problems.append(f"{name}: {unseen} frames without a box count as never labelled")
    if copies := sum(part.clip.copies for part in parts):
        problems.append(f"{name}: {copies} images are left out as further copies of a frame")
    ordered = sorted(
        scenes.values(), key=lambda pair: (not pair[1].labelled.instruments, pair[1].time)
    )
    if is_timed:
        times = np.array([scene.time for _, scene in ordered])
        ordered = [ordered[at] for at in first_of_each_second(times)]
    for export, scene in ordered:
        yield f"{export.path}, at {scene.id},", scene


def _rate_of_numbers(frames: list[int]) -> float:
    """How many of the images' numbers make a second, where nothing else says."""
    # Sparse images of a video that was saved once a second lie a multiple of its rate apart.
    common = math.gcd(*(frame - frames[0] for frame in frames))
    step = common if common >= 24 else usual_step(frames)
    return step if step <= 60 or step == 1000 else ASSUMED_RATE


def _check_length(last: _Part, starts: Seconds) -> Iterator[str]:
    """A task may stop before its video does, or be of a copy with fewer frames a second."""
    frames, video = last.clip.frames, last.footage.video
    count, leeway = frames[-1] + 1, MISCOUNT + usual_step(frames)
    if count + leeway >= len(starts) or not starts[-1]:
        return
    seconds = starts[-1] * len(starts) / (len(starts) - 1)
    for rate in _USUAL_RATES:
        if abs(rate * seconds - count) < leeway:
            raise SurgscribeError(
                f"{last.export.path} has {count} frames, which {video} would at {rate:.4g} a "
                f"second, but it has {len(starts)}. Put the very video that was labelled beside "
                "it. If only its start was labelled, cut the rest off."
            )
    yield f"{last.footage.sequence}: the export ends after {count} of its {len(starts)} frames"


def _require_agreement(
    export: Export, found: dict[int, Scene], earlier: dict[int, tuple[Export, Scene]]
) -> None:
    """Jobs overlap by a few frames. More than that is a second export, which must be the same."""

    def gist(scene: Scene) -> list[str]:
        return sorted(
            f"{tool.name} {tool.action} {tool.target} {np.round(tool.box or (), 2)}"
            for tool in scene.instruments
        )

    shared = sorted(found.keys() & earlier.keys())
    if len(shared) > max(1, min(len(found), len(earlier)) / 2):
        for frame in shared:
            other, scene = earlier[frame]
            if gist(scene) != gist(found[frame]):
                raise SurgscribeError(
                    f"{other.path} and {export.path} both label {scene.id}, and they differ. Keep "
                    "the newer one or, if they are of two videos, give those different names."
                )


def _split(name: str, parts: list[_Part], problems: list[str]) -> str:
    stated = (part.clip.split.strip().lower() or part.export.split for part in parts)
    if len(splits := {SPLIT_NAMES.get(split, "train") for split in stated}) == 1:
        return splits.pop()
    problems.append(
        f"{name} has frames in {' and '.join(sorted(splits))}. Frames of one video are near "
        "copies, so all of it counts as training data"
    )
    logger.warning("%s.", problems[-1])
    return "train"
