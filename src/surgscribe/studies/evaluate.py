"""Score a model, or a described library, against any labelled data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.file_names import MODEL_FILE, PROBE_FILE
from surgscribe.core.names import Names, video_key
from surgscribe.core.scene import Scene
from surgscribe.core.streams import grouped
from surgscribe.core.timeline import Timeline
from surgscribe.core.vocabulary import Vocabulary
from surgscribe.datasets.scenes.mixing import Data, labelled_for
from surgscribe.review.frames import read_frames, recording_folders
from surgscribe.review.links import linked_files
from surgscribe.scoring.evaluation import Evaluation
from surgscribe.scoring.scenes import score_scenes
from surgscribe.studies.pairing import paired

if TYPE_CHECKING:
    from surgscribe.captioning.loading import AnyModel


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

        if isinstance(source, str | Path) and not any(
            Path(source, card).is_file() for card in (MODEL_FILE, PROBE_FILE)
        ):
            raise SurgscribeError(
                f"{source} is not a folder that `train`, `probe --save` or `describe` wrote. Give "
                "one of those first, and then the labelled data. A file of captions is for `score`."
            )
        return load_model(source, device).evaluate(data, split, min_confidence=min_confidence)
    if min_confidence is not None:
        raise SurgscribeError("A library's statements are made. Give `describe` --min-confidence.")
    return _evaluate_library(Path(str(source)), folders, data, split)


def _evaluate_library(
    source: Path, folders: list[Path], data: Data, split: Names | None
) -> Evaluation:
    timelines = {folder: Timeline.load(folder) for folder in folders}
    phrases: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for timeline in timelines.values():
        for role, classes in timeline.phrases.items():
            phrases[role] |= classes
    words = Vocabulary("library", phrases["instruments"], phrases["actions"], phrases["targets"])
    labelled = labelled_for(data, split or "all", words, phrases["phases"])
    owner_of = _owners(folders)
    groups = grouped((owner, scene) for scene in labelled if (owner := owner_of(scene)))
    pairs, seen = [], set()
    for folder, scenes in groups.items():
        own = list(paired(read_frames(folder, every=True), scenes))
        pairs += own
        if not timelines[folder].origin.held_out:
            seen |= {truth.sequence for _, truth in own}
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
