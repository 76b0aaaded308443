"""Join a folder's exports into one data set, with a sequence for each video."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import composed
from surgscribe.core.scene import Labelled
from surgscribe.core.streams import grouped
from surgscribe.datasets.files import expecting
from surgscribe.datasets.image_names import SPLIT_NAMES
from surgscribe.datasets.scenes.exports.anatomy import set_anatomy_apart
from surgscribe.datasets.scenes.exports.clips import Clip
from surgscribe.datasets.scenes.exports.files import Export, find_exports, home_of
from surgscribe.datasets.scenes.exports.frames import phase_changes
from surgscribe.datasets.scenes.exports.pictures import Pictures
from surgscribe.datasets.scenes.exports.scene_tags import read_tagged
from surgscribe.datasets.scenes.exports.sequence import Part, scenes_of
from surgscribe.datasets.scenes.own_labels import (
    Stated,
    given_vocabulary,
    own_scene_set,
)
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet
from surgscribe.video.parts import operations_in

logger = logging.getLogger(__name__)


def read_exports(path: Path, options: ReadOptions) -> SceneSet:
    root = path if path.is_dir() else home_of(path)
    if root.name.lower() == "annotations":
        root = root.parent
    exports = find_exports(path)
    pictures = Pictures(root, exports)
    clips = [(export, clip) for export in exports for clip in export.read_clips()]
    given = given_vocabulary(root, options)
    tagged = _tagged([pair for pair in clips if pair[1].is_tagged], pictures)
    clips = [pair for pair in clips if not pair[1].is_tagged]
    problems = list(set_anatomy_apart([clip for _, clip in clips], given))
    if not tagged and not any(
        _has_boxes(c) or c.anatomy or phase_changes(c.spans) for _, c in clips
    ):
        raise SurgscribeError(
            f"{name_some(export.path for export in exports)} has no box or polygon around an "
            "instrument or tissue, and no phase. Label some, and export it again."
        )
    sequences: dict[str, list[Part]] = defaultdict(list)
    by_export = grouped((id(export), clip) for export, clip in clips)
    known = {key: _labelled(own) for key, own in by_export.items()}
    found = [
        Part(export, clip, pictures.footage(export, clip), _of_clip(known[id(export)], clip))
        for export, clip in clips
    ]
    for part in _told_apart(_joined(found)):
        parts = sequences[part.footage.sequence]
        # A data set may come in several formats at once, and the loose ones say least.
        if not (part.export.is_loose and parts and parts[0].export is not part.export):
            parts.append(part)
    sourced = [
        pair for name, own in sequences.items() for pair in scenes_of(name, own, pictures, problems)
    ]
    tools = [tool for _, scene in sourced for tool in scene.instruments]
    if any(tool.action for tool in tools) and not any(tool.target for tool in tools):
        problems.append("no box has a `target` attribute, so captions name no target")
    if left_out := sum(clip.without_labels for _, clip in clips):
        problems.append(f"{left_out} images have no label file and are left out")
    split_of = {name: _split(name, parts, problems) for name, parts in sequences.items()}
    name = path.resolve().name if path.is_dir() else exports[0].name
    if twice := sorted(tagged.keys() & {scene.id for _, scene in sourced}):
        raise _labelled_twice(tagged[twice[0]][0], "another export", twice[0])
    stated = [Stated(s, f"{e.path}, at {s.id},", [split_of[s.sequence]]) for e, s in sourced]
    return own_scene_set(name, path, stated + [own for _, own in tagged.values()], given, problems)


def _tagged(
    clips: list[tuple[Export, Clip]], pictures: Pictures
) -> dict[str, tuple[Export, Stated]]:
    """By id, the scenes that `export` wrote. They may have been corrected since."""
    found: dict[str, tuple[Export, Stated]] = {}
    for export, clip in clips:
        for frame, picture in clip.pictures.items():
            with expecting(export.path, "a usable export", "Correct that, and export it again."):
                own = read_tagged(picture, export.path)
            if not (image := pictures.image(export, clip, frame)) and export.holds_images:
                raise SurgscribeError(
                    f"{picture.name} is inside {export.archive}. Unzip it and give the folder."
                )
            scene = pictures.fitted(replace(own.scene, image=image), picture.size, export)
            other, first = found.setdefault(scene.id, (export, own._replace(scene=scene)))
            if replace(first.scene, image=image) != scene:
                raise _labelled_twice(other, export.path, scene.id)
    return found


def _labelled_twice(export: Export, other: object, id: str) -> SurgscribeError:
    return SurgscribeError(f"{export.path} and {other} both label {id}. Keep only the newer one.")


def _labelled(clips: list[Clip]) -> Labelled:
    """What one export speaks of."""
    anatomy = frozenset(span.label.strip() for clip in clips for span in clip.anatomy)
    instruments = not anatomy or any(span.is_object for clip in clips for span in clip.spans)
    actions = any(span.is_active for clip in clips for span in clip.spans)
    return Labelled(instruments, actions, anatomy=anatomy)


def _of_clip(known: Labelled, clip: Clip) -> Labelled:
    has_only_phases = not _has_boxes(clip) and phase_changes(clip.spans)
    return known._replace(instruments=False, actions=False) if has_only_phases else known


def _joined(parts: list[Part]) -> list[Part]:
    """An operation's files whose videos are not here follow one another by their stated lengths."""
    files = {
        at: part.export.home.absolute() / part.clip.video_file
        for at, part in enumerate(parts)
        if part.clip.video_file and not part.footage.video
    }
    lengths: dict[Path, int] = defaultdict(int)
    for at, file in files.items():
        lengths[file] = max(lengths[file], parts[at].clip.frames[-1] + 1)
    places = {
        file: (name, sum(lengths[earlier] for earlier in paths[:number]))
        for folder in {file.parent for file in lengths}
        for name, paths in operations_in([file for file in lengths if file.parent == folder], ())
        for number, file in enumerate(paths)
    }
    for at, file in files.items():
        if file in places:
            name, first = places[file]
            footage = parts[at].footage._replace(sequence=name, first_frame=first)
            parts[at] = parts[at]._replace(footage=footage)
    return parts


def _told_apart(parts: list[Part]) -> list[Part]:
    """Cases whose pictures have the same names are called after their folder, task or split."""
    found: list[Part] = []
    for group in grouped((part.footage.sequence, part) for part in parts).values():
        choices = [
            [part.export.home.name if part.footage.image else "" for part in group],
            [part.clip.task for part in group],
            [part.clip.split or part.export.split if not part.clip.name else "" for part in group],
        ]
        names = next((names for names in choices if all(names) and len(set(names)) > 1), None)
        if names and _are_of_two_videos(group):
            found += (
                part._replace(footage=part.footage._replace(sequence=composed(own)))
                for part, own in zip(group, names, strict=True)
            )
        else:
            found += group
    return found


def _are_of_two_videos(parts: list[Part]) -> bool:
    """Jobs of one video share few frames, and two exports of it share their pictures."""
    images = [part.footage.image for part in parts if part.footage.image]
    if len(set(images)) < len(images) or any(
        p.footage.video or p.footage.first_frame for p in parts
    ):
        return False
    counts = [len(part.clip.frames) for part in parts]
    shared = sum(counts) - len({frame for part in parts for frame in part.clip.frames})
    return 2 * shared > sum(counts) - max(counts)


def _has_boxes(clip: Clip) -> bool:
    return any(span.is_object or span.means_empty for span in clip.spans)


def _split(name: str, parts: list[Part], problems: list[str]) -> str:
    stated = (part.clip.split.strip().lower() or part.export.split for part in parts)
    if len(splits := {SPLIT_NAMES.get(split, "train") for split in stated}) == 1:
        return splits.pop()
    problems.append(
        f"{name} has frames in {' and '.join(sorted(splits))}. Frames of one video are near "
        "copies, so all of it counts as training data"
    )
    logger.warning("%s.", problems[-1])
    return "train"
