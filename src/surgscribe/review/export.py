"""Hand predictions or a data set to another tool, to be corrected there and trained on."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from PIL import Image

from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.file_names import FRAMES_FILE
from surgscribe.core.reading import read_json_lines
from surgscribe.core.scene import Scene
from surgscribe.core.streams import grouped
from surgscribe.core.vocabulary import AnyVocabulary, Vocabulary, load_vocabulary
from surgscribe.core.writing import check_folder, staged_folder
from surgscribe.datasets.scenes import SceneSet, read_scenes
from surgscribe.datasets.scenes.own_labels import Stated, own_scene_set, write_vocabulary
from surgscribe.datasets.scenes.writers import WRITERS
from surgscribe.datasets.scenes.writers.images import Saved, Screen, prefixes_for, save_pictures
from surgscribe.perception.screening import may_show
from surgscribe.review.blanking import Described
from surgscribe.review.frames import read_frames, recording_folders
from surgscribe.video.endoscope import find_field_of_view, refined
from surgscribe.video.scene_pictures import read_pictures

logger = logging.getLogger(__name__)

_LAYOUT_SAMPLES = 12


@dataclass(frozen=True)
class Exported:
    out: Path
    format: str
    scenes: int
    pictures: int
    withheld: int
    """Predictions that were left out, as their pictures may not be shown."""


def export(
    source: str | Path | SceneSet | Iterable[Scene],
    out: str | Path,
    format: str = "scenes",
    *,
    split: str = "all",
    vocabulary: AnyVocabulary | None = None,
    force: bool = False,
) -> Exported:
    """Write a library, a data set or scenes as a folder of `cvat`, `coco` or `scenes`.

    A prediction's picture is masked to the endoscope's own, and screened as a report's are.
    """
    write, out = look_up(WRITERS, format, "format"), Path(out)
    check_folder(out, force)
    given = load_vocabulary(vocabulary) if vocabulary else None
    is_library = isinstance(source, str | Path) and bool(recording_folders(Path(source)))
    screened: dict[str, bool] = {}  # For each sequence of predictions: must it look like surgery?
    if isinstance(source, SceneSet):
        data = source
    elif not isinstance(source, str | Path):
        data = _scene_set(Path("the list"), _only_scenes(source), given)
        screened = {scene.sequence: False for scene in data.scenes if scene.origin == "model"}
    elif is_library:
        data, screened = _read_library(Path(source), given)
    else:
        data = read_scenes(source, vocabulary=vocabulary)
    splits = grouped((id, name) for name, ids in data.splits.items() for id in ids)
    chosen = data.select(split)
    sequences = grouped((s.sequence, s) for s in chosen if s.has_picture or not is_library)
    saved: list[Saved] = []
    with staged_folder(out) as folder:
        for name, prefix in prefixes_for(list(sequences)).items():
            screen = _screen(sequences[name], screened[name]) if name in screened else None
            found = save_pictures(folder, prefix, sequences[name], splits, screen)
            saved += sorted(found, key=lambda frame: frame.name)
        if not saved:
            raise SurgscribeError(
                f"There is nothing to export: {data.path} has {len(chosen)} scenes, and none with "
                "a picture that may be shown. Check that it is of surgery."
            )
        write(folder, saved, data.vocabulary)
        if not data.vocabulary_guessed:
            write_vocabulary(folder, data.vocabulary)
    pictures = sum(frame.scene.has_picture for frame in saved)
    if pictures < len(saved) and format != "scenes":
        logger.warning(
            "%d scenes have no picture, so their boxes are written for a size of 1280 x 1024, and "
            "no annotation tool can show them.",
            len(saved) - pictures,
        )
    return Exported(out, format, len(saved), pictures, len(chosen) - len(saved))


def _only_scenes(source: Iterable[Scene]) -> list[Scene]:
    scenes = list(source)
    if others := [type(item).__name__ for item in scenes if not isinstance(item, Scene)]:
        raise SurgscribeError(
            f"`export` takes scenes, and a {others[0]} has no picture or boxes. Give it what "
            "`model.predict` returns. Captions are written with their own `save`."
        )
    return scenes


def _read_library(path: Path, given: Vocabulary | None) -> tuple[SceneSet, dict[str, bool]]:
    scenes, screened, vocabularies = [], dict[str, bool](), []
    for folder in recording_folders(path):
        # In other footage than was described, the wrong frames would be withheld.
        timeline = Described.open(folder).timeline
        scenes += (found := read_frames(folder))
        screened |= {scene.sequence: timeline.screened for scene in found}
        for _, row in islice(read_json_lines(folder / FRAMES_FILE), bool(found)):
            vocabularies.append(Vocabulary.from_stamp(row.get("run", {}), folder / FRAMES_FILE))
    if not given and vocabularies and all(other == vocabularies[0] for other in vocabularies):
        given = vocabularies[0]
    return _scene_set(path, scenes, given), screened


def _scene_set(path: Path, scenes: Sequence[Scene], given: Vocabulary | None) -> SceneSet:
    # A model's caption would still stand after its scene was corrected, so it is worded anew.
    plain = (replace(s, caption=None) if s.origin == "model" else s for s in scenes)
    stated = [Stated(scene, f"{path}, at {scene.id},", unlabelled=()) for scene in plain]
    return own_scene_set(path.name, path, stated, given)


def _screen(scenes: Sequence[Scene], must_be_surgery: bool) -> Screen:
    pictured = [scene for scene in scenes if scene.has_picture]
    spread = pictured[:: max(1, len(pictured) // _LAYOUT_SAMPLES)]
    view = find_field_of_view([image for _, image in read_pictures(spread, lambda _, image: image)])

    def screen(image: Image.Image) -> Image.Image | None:
        masked = refined(view, image).mask(image)
        return masked if may_show(masked, must_be_surgery) else None

    return screen
