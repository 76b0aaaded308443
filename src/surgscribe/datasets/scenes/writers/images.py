"""Save scenes' pictures as files of their own, under names that say whose they are."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from surgscribe.core.names import plain
from surgscribe.core.scene import Box, Outline, Scene
from surgscribe.datasets.sizes import stored_picture
from surgscribe.video.scene_pictures import read_pictures

IMAGES = "images"
_SIZE_WITHOUT_PICTURE = 1280, 1024
_EVERY_TOOL_OPENS = (".jpg", ".jpeg", ".png")

Screen = Callable[[Image.Image], Image.Image | None]
"""What of a picture may be shown, if anything."""


class Saved(NamedTuple):
    scene: Scene
    splits: Sequence[str]
    name: str
    """Its image's, also where it has none."""
    size: tuple[int, int]

    def pixels(self, box: Box) -> list[float]:
        return [round(side * length, 6) for side, length in zip(box, self.size * 2, strict=True)]

    def corners(self, outline: Outline) -> list[list[float]]:
        return [[round(x * self.size[0], 3), round(y * self.size[1], 3)] for x, y in outline]


def prefixes_for(sequences: Sequence[str]) -> dict[str, str]:
    """For each sequence, a start of file names that is its own on any disk."""
    prefixes, taken = {}, set()
    for sequence in sequences:
        safe = re.sub(r"[^\w-]+", "_", sequence)[:60].strip("_") or "sequence"
        choices = (f"{safe}-{number}" if number > 1 else safe for number in count(1))
        prefixes[sequence] = next(choice for choice in choices if plain(choice) not in taken)
        taken.add(plain(prefixes[sequence]))
    return prefixes


def save_pictures(
    folder: Path,
    prefix: str,
    scenes: Sequence[Scene],
    splits: Mapping[str, Sequence[str]],
    screen: Screen | None,
) -> Iterator[Saved]:
    """One sequence's scenes, in order of time, but for those that `screen` withholds."""
    stems = dict(
        zip((s.id for s in scenes), (f"{prefix}_{n}" for n in _numbers(scenes)), strict=True)
    )

    def saved(scene: Scene, suffix: str, size: tuple[int, int]) -> Saved:
        return Saved(scene, splits.get(scene.id, ()), stems[scene.id] + suffix, size)

    def encode(scene: Scene, image: Image.Image) -> Saved | None:
        if (shown := screen(image) if screen else image) is None:
            return None
        shown.info.clear()
        shown.save(folder / IMAGES / f"{stems[scene.id]}.jpg", quality=95, subsampling=0)
        return saved(scene, ".jpg", shown.size)

    to_encode = []
    for scene in scenes:
        if not scene.has_picture:
            yield saved(scene, ".png", _SIZE_WITHOUT_PICTURE)
            continue
        (folder / IMAGES).mkdir(exist_ok=True)
        suffix = scene.image.suffix.lower() if scene.image and not screen else ""
        stored = (
            stored_picture(scene.image) if scene.image and suffix in _EVERY_TOOL_OPENS else None
        )
        if scene.image and stored and stored.orientation == 1:
            yield (found := saved(scene, suffix, stored.upright))
            shutil.copyfile(scene.image, folder / IMAGES / found.name)
        else:
            to_encode.append(scene)
    yield from (found for _, found in read_pictures(to_encode, encode) if found)


def _numbers(scenes: Sequence[Scene]) -> list[str]:
    """The ids' own where they rise, all of one width so that names sort by time."""
    ends = [re.search(r"[0-9]{1,15}$", scene.id) for scene in scenes]
    numbers = [int(end[0]) if end else 0 for end in ends]
    if any(later <= earlier for earlier, later in pairwise(numbers)):
        numbers = list(range(len(scenes)))
    return [f"{number:0{max(6, len(str(numbers[-1])))}d}" for number in numbers]
