"""Score a model, or a described library, against any labelled data."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.names import Names, video_key
from surgscribe.core.scene import Scene
from surgscribe.core.timeline import Timeline
from surgscribe.core.vocabulary import ROLES, Vocabulary
from surgscribe.datasets.scenes.mixing import Data, labelled_for
from surgscribe.review.frames import read_frames, recording_folders
from surgscribe.review.links import linked_files
from surgscribe.scoring.evaluation import Evaluation
from surgscribe.scoring.scenes import score_scenes

if TYPE_CHECKING:
    from surgscribe.captioning.loading import AnyModel

logger = logging.getLogger(__name__)


def evaluate(
    source: "AnyModel",
    data: Data,
    split: Names | None = None,
    *,
    min_confidence: float | None = None,
    device: str | None = None,
) -> Evaluation:
    """`source` is a model, a library or a recording's folder. Only frames with labels count.

    By default a model is scored on the test split, if there is one, and a library on all of it.
    """
    if not (folders := recording_folders(Path(source)) if isinstance(source, str | Path) else []):
        from surgscribe.captioning import load_model

        return load_model(source, device).evaluate(data, split, min_confidence=min_confidence)
    if min_confidence is not None:
        raise SurgscribeError("A library's statements are made. Give `describe` --min-confidence.")
    timelines = {folder: Timeline.load(folder) for folder in folders}
    phrases = {
        role: {
            name: said for t in timelines.values() for name, said in t.phrases.get(role, {}).items()
        }
        for role in (*ROLES, "phases")
    }
    vocabulary = Vocabulary(
        "library", phrases["instruments"], phrases["actions"], phrases["targets"]
    )
    labelled = labelled_for(data, split or "all", vocabulary, phrases["phases"])
    owners, pairs, seen = _owners(folders), [], set()
    groups = defaultdict(list)
    for scene in labelled:
        groups[owners(scene)].append(scene)
    for folder, scenes in groups.items():
        if folder:
            pairs += (
                own := _paired(read_frames(folder, every=True), scenes, 1 / timelines[folder].fps)
            )
            seen |= {truth.sequence for _, truth in own if not timelines[folder].origin.held_out}
    if not pairs:
        raise SurgscribeError(
            f"{source} describes none of the labelled frames. It has "
            f"{name_some(folder.name for folder in folders)}, and the labels are of "
            f"{name_some(dict.fromkeys(scene.sequence for scene in labelled))}."
        )
    result = score_scenes([said for said, _ in pairs], [truth for _, truth in pairs], seen=seen)
    if left_out := len(labelled) - len(pairs):
        result.notes.append(f"{left_out} labelled frames are not in the library, and are left out.")
    return result


def _owners(folders: Sequence[Path]) -> Callable[[Scene], Path | None]:
    """A scene's recording: the one described from its very files, or else the one of its name."""
    by_file = {file: folder for folder in folders for file in linked_files(folder)}
    by_name = {video_key(folder.name): folder for folder in folders}
    by_name |= {folder.name: folder for folder in folders}
    resolved = cache(Path.resolve)

    def owner(scene: Scene) -> Path | None:
        source = scene.image.parent if scene.image else scene.video
        named = by_name.get(scene.sequence) or by_name.get(video_key(scene.sequence))
        return (source and by_file.get(resolved(source))) or named

    return owner


def _paired(
    frames: Sequence[Scene], labelled: Sequence[Scene], step: float
) -> list[tuple[Scene, Scene]]:
    """By the image's name where both have images, and else by time."""
    by_label = {frame.id.rpartition("/")[2]: frame for frame in frames}
    times, pairs = [frame.time for frame in frames], []
    are_images = any(frame.image for frame in frames) and any(
        s.image and s.image.stem in by_label for s in labelled
    )
    for truth in labelled:
        at = bisect_left(times, truth.time)
        near = min(frames[max(at - 1, 0) : at + 1], key=lambda frame: abs(frame.time - truth.time))
        if are_images:
            frame = by_label.get(truth.image.stem) if truth.image else None
        else:
            frame = near if abs(near.time - truth.time) <= min(step, 1) / 2 else None
        if frame:
            pairs.append((frame, truth))
    return pairs
