"""One recording's scenes. It may have been exported in parts, as jobs, splits or files."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import Labelled, Scene
from surgscribe.datasets.image_names import ASSUMED_RATE, MISCOUNT, rate_of_numbers, usual_step
from surgscribe.datasets.scenes.exports.clips import Clip
from surgscribe.datasets.scenes.exports.files import Export
from surgscribe.datasets.scenes.exports.frames import (
    anatomy_of,
    contents,
    first_of_each_second,
    frames_with,
    frames_with_a_phase,
    labelled_frames,
    phase_changes,
)
from surgscribe.datasets.scenes.exports.pictures import Footage, Pictures
from surgscribe.datasets.scenes.own_labels import WITHOUT_INSTRUMENTS

_USUAL_RATES = (1, 2, 5, 10, 15, 20, 24, 25, 30000 / 1001, 30, 50)

Found = dict[int, tuple[Export, Scene]]
"""By the recording's frame number."""


class Part(NamedTuple):
    export: Export
    clip: Clip
    footage: Footage
    labelled: Labelled


def scenes_of(
    name: str, parts: list[Part], pictures: Pictures, problems: list[str]
) -> list[tuple[Export, Scene]]:
    best = max((part.footage for part in parts), key=lambda footage: footage.video is not None)
    is_timed = best.starts is not None or best.rate is not None
    if not is_timed:
        best = best._replace(
            rate=rate_of_numbers(sorted({n for p in parts for n in p.clip.frames}))
        )
    elif best.starts is None and any(p.clip.counts_frames and not p.clip.rate for p in parts):
        problems.append(
            f"{name}: its video is not here, so {ASSUMED_RATE:g} frames count as a second"
        )
    for video in dict.fromkeys(part.footage.video for part in parts):
        own = [part for part in parts if part.footage.video == video]
        if any(part.clip.counts_frames and not part.clip.frames[0] for part in own):
            problems += _check_length(max(own, key=lambda part: part.clip.frames[-1]))
    phases = phase_changes(
        [span.moved(part.footage.first_frame) for part in parts for span in part.clip.spans]
    )
    scenes: Found = {}
    unseen = 0
    for export, clip, own_footage, labelled in sorted(
        parts, key=lambda part: not part.labelled.instruments
    ):
        footage, first = own_footage if own_footage.video else best, own_footage.first_frame
        frames = np.asarray(clip.frames, dtype=np.int64)
        if footage.starts is None:
            times = (frames + first) / (footage.rate or 1)
        else:
            frames = frames[frames < len(footage.starts)]
            times = footage.starts[frames] + footage.video_start
        changes = {frame - first: phase for frame, phase in phases.items()}
        if labelled.instruments:
            seen = labelled_frames(clip, frames, times)
            unseen += len(seen) - int(seen.sum())
        else:
            seen = frames_with_a_phase(clip, frames, changes)
        outlined = frames_with(clip.anatomy, frames)
        chosen = (
            first_of_each_second(times, seen, outlined)
            if is_timed
            else np.flatnonzero(seen | outlined)
        )
        found = {}
        held = contents(clip, frames[chosen], changes, export.path)
        anatomy = anatomy_of(clip, frames[chosen], export.path)
        for at, (tools, phase), regions in zip(chosen, held, anatomy, strict=True):
            frame = int(frames[at])
            scene = Scene(f"{name}/{first + frame:06d}", name, float(times[at]), tools, phase=phase)
            known = labelled if seen[at] else WITHOUT_INSTRUMENTS
            if regions or known.anatomy:
                # People outline anatomy in few frames, so one without any says nothing of it.
                known = known._replace(anatomy=labelled.anatomy if regions else frozenset())
            image = pictures.image(export, clip, frame) if own_footage.uses_images else None
            if not image:
                scene = replace(scene, video=footage.video, video_start=footage.video_start)
            scene = replace(scene, image=image, labelled=known, anatomy=regions)
            found[first + frame] = pictures.fitted(scene, clip.picture(frame).size, export)
        if labelled.instruments:
            _require_agreement(export, found, scenes)
        for frame, scene in found.items():
            scenes[frame] = (
                _joined(scenes[frame], (export, scene)) if frame in scenes else (export, scene)
            )
    if unseen:
        problems.append(f"{name}: {unseen} frames without a box count as never labelled")
    if copies := sum(part.clip.copies for part in parts):
        problems.append(f"{name}: {copies} images are left out as further copies of a frame")
    ordered = sorted(
        scenes.values(), key=lambda pair: (not pair[1].labelled.instruments, pair[1].time)
    )
    if not is_timed:
        return ordered
    times = np.array([s.time for _, s in ordered])
    outlined = np.array([bool(s.anatomy) for _, s in ordered], bool)
    kept = first_of_each_second(times, np.ones(len(times), bool), outlined)
    return [ordered[at] for at in kept]


def _joined(*pairs: tuple[Export, Scene]) -> tuple[Export, Scene]:
    """Anatomy may have been drawn in another task than the instruments."""
    (export, scene), (_, other) = sorted(pairs, key=lambda pair: not pair[1].labelled.instruments)
    if not (added := other.labelled.anatomy - scene.labelled.anatomy):
        return export, scene
    regions = scene.anatomy + tuple(region for region in other.anatomy if region.name in added)
    known = scene.labelled._replace(anatomy=scene.labelled.anatomy | added)
    return export, replace(scene, anatomy=regions, labelled=known)


def _check_length(last: Part) -> Iterator[str]:
    """A task may stop before its video does, or be of a copy with fewer frames a second."""
    frames, video, starts = last.clip.frames, last.footage.video, last.footage.starts
    count, leeway = frames[-1] + 1, MISCOUNT + usual_step(frames)
    if starts is None or count + leeway >= len(starts) or not starts[-1]:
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


def _require_agreement(export: Export, found: dict[int, Scene], earlier: Found) -> None:
    """Jobs overlap by a few frames. More than that is a second export, which must be the same."""

    def gist(scene: Scene) -> list[str]:
        return sorted(
            f"{tool.name} {tool.action} {tool.target} {np.round(tool.box or (), 2)}"
            for tool in scene.instruments
        )

    shared = [
        frame
        for frame in sorted(found.keys() & earlier.keys())
        if found[frame].labelled.instruments and earlier[frame][1].labelled.instruments
    ]
    if len(shared) > max(1, min(len(found), len(earlier)) / 2):
        for frame in shared:
            other, scene = earlier[frame]
            if gist(scene) != gist(found[frame]):
                raise SurgscribeError(
                    f"{other.path} and {export.path} both label {scene.id}, and they differ. Keep "
                    "the newer one or, if they are of two videos, give those different names."
                )
