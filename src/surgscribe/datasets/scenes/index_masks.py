"""Folders of index masks beside their images, with a `classes.txt` that names the indices."""

import logging
from collections.abc import Iterator
from pathlib import Path

from surgscribe.core.errors import SurgscribeError, name_some
from surgscribe.core.masks import read_mask
from surgscribe.core.names import composed, plain
from surgscribe.core.reading import read_lines, without_copies
from surgscribe.core.scene import Mask, Scene
from surgscribe.core.streams import grouped
from surgscribe.datasets.files import child, entries, files_below
from surgscribe.datasets.image_names import SPLIT_NAMES, place_images, rate_of_numbers
from surgscribe.datasets.scenes.anatomy_names import anatomy_classes, anatomy_name
from surgscribe.datasets.scenes.own_labels import (
    WITHOUT_INSTRUMENTS,
    Stated,
    given_vocabulary,
    own_scene_set,
)
from surgscribe.datasets.scenes.scene_set import ReadOptions, SceneSet
from surgscribe.video.images import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)


def recognises(path: Path) -> bool:
    return bool(_homes(path))


def read(path: Path, options: ReadOptions) -> SceneSet:
    names = _class_names(path)
    problems: list[str] = []
    pairs = [pair for home in _homes(path) for pair in _pairs(home, names, problems)]
    labelled = WITHOUT_INSTRUMENTS._replace(anatomy=anatomy_classes(names))
    title = path.resolve().name
    frames = []
    files = [image.relative_to(path) for image, _ in pairs]
    places = place_images([file.as_posix() for file in files])
    for (video, number), file, pair in zip(places, files, pairs, strict=True):
        split = next(filter(None, (SPLIT_NAMES.get(part.lower()) for part in file.parts)), "")
        frames.append((composed(video or split or title), (number, split or "train", *pair)))
    stated = []
    for sequence, own in grouped(frames).items():
        if len(splits := sorted({split for _, split, _, _ in own})) > 1:
            problems.append(
                f"{sequence} has frames in {' and '.join(splits)}. Frames of one video are near "
                "copies, so all of it counts as training data"
            )
            logger.warning("%s.", problems[-1])
            splits = ["train"]
        rate = rate_of_numbers(sorted({number for number, *_ in own}))
        for number, _, image, mask in own:
            id, time = f"{sequence}/{number:06d}", number / rate
            scene = Scene(id, sequence, time, image=image, mask=mask, labelled=labelled)
            stated.append(Stated(scene, str(mask.path), splits, unlabelled=()))
    return own_scene_set(title, path, stated, given_vocabulary(path, options), problems)


def _homes(path: Path) -> list[Path]:
    """The folders that have both `images` and `masks`."""
    folders = filter(Path.is_dir, (path, *entries(path)))
    return [f for f in folders if child(f, "masks").is_dir() and child(f, "images").is_dir()]


def _class_names(path: Path) -> tuple[str, ...]:
    """One split's folder may be given alone."""
    files = (child(folder, "classes.txt") for folder in (path, path.resolve().parent))
    file = next(filter(Path.is_file, files), None)
    lines = "\n".join(read_lines(file)).rstrip().splitlines() if file else []
    names = tuple(anatomy_name(line) for line in lines)
    if not anatomy_classes(names):
        raise SurgscribeError(
            f"{path} has masks, but nothing names their classes. Put a classes.txt there with a "
            "name on each line: the first for index 0, which is usually `background`."
        )
    return names


def _pairs(home: Path, names: tuple[str, ...], problems: list[str]) -> Iterator[tuple[Path, Mask]]:
    images, masks = _by_name(child(home, "images")), _by_name(child(home, "masks"))
    if not masks:
        raise SurgscribeError(f"{child(home, 'masks')} has no masks. Save them there as PNG.")
    if lone := [file.name for name, file in masks.items() if name not in images]:
        raise SurgscribeError(
            f"{home} has no image for the masks {name_some(lone)}. Give each mask its image's "
            "name, as in images/case1_0042.jpg and masks/case1_0042.png."
        )
    if left_out := len(images) - len(masks):
        problems.append(f"{left_out} images of {home.name} have no mask and are left out")
    # Opening them all would take minutes. The rest are checked when they are used.
    name, file = next(iter(masks.items()))
    if file.suffix.lower() in (".jpg", ".jpeg"):
        raise SurgscribeError(f"{file} is a JPEG, which blurs class numbers. Save masks as PNG.")
    read_mask(Mask(file, names), images[name])
    return ((images[name], Mask(file, names)) for name, file in masks.items())


def _by_name(folder: Path) -> dict[tuple[str, ...], Path]:
    files = [file for file in files_below(folder, 2) if file.suffix.lower() in IMAGE_SUFFIXES]
    return {
        (*file.parts[len(folder.parts) : -1], plain(file.stem).removesuffix(" mask")): file
        for file in without_copies(files)
    }
