"""The pictures of scenes, each an image file or a moment of a video."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, VideoFile
from surgscribe.video.windows import ROUNDING

if TYPE_CHECKING:
    from surgscribe.core.scene import Scene

R = TypeVar("R")
_Shown = dict[int, list[int]]
"""By frame number: the places of the scenes that show it."""


def picture_keys(scenes: Sequence[Scene]) -> list[str]:
    """For the cache: each names a picture by its content, as `Footage.keys` does."""
    held = {at: scene.pixels for at, scene in enumerate(scenes) if scene.pixels}
    keys = {
        at: f"{one.size}:{hashlib.sha256(one.tobytes()).hexdigest()}" for at, one in held.items()
    }
    for footage, shown in _by_footage(scenes):
        for key, places in zip(footage.keys(list(shown)), shown.values(), strict=True):
            keys |= dict.fromkeys(places, key)
    return [keys[at] for at in range(len(scenes))]


def read_pictures(
    scenes: Sequence[Scene], prepare: Callable[[Scene, Image.Image], R], ahead: int = 4
) -> Iterator[tuple[int, R]]:
    """Each scene's place, and what `prepare` makes of it on a thread.

    The images come first, and then each video in one pass.
    """

    def prepare_all(shown: _Shown, number: int, image: Image.Image) -> list[tuple[int, R]]:
        return [(at, prepare(scenes[at], image)) for at in shown[number]]

    yield from ((at, prepare(s, s.pixels)) for at, s in enumerate(scenes) if s.pixels)
    for footage, shown in _by_footage(scenes):
        unread = set(shown)
        for number, prepared in footage.map(partial(prepare_all, shown), shown, ahead):
            unread.remove(number)
            yield from prepared
        if unread:
            scene = scenes[shown[min(unread)][0]]
            raise SurgscribeError(
                f"{scene.video} has a labelled frame at {scene.time - scene.video_start:g} s that "
                "does not decode. Copy it again."
            )


def _by_footage(scenes: Sequence[Scene]) -> Iterator[tuple[Footage, _Shown]]:
    images: dict[Path, list[int]] = defaultdict(list)
    videos: dict[Path, list[int]] = defaultdict(list)
    for at, scene in enumerate(scenes):
        if scene.pixels:
            continue
        if scene.image:
            images[scene.image].append(at)
        elif scene.video:
            videos[scene.video].append(at)
        else:
            raise SurgscribeError(
                f"Scene {scene.id} lacks its image, which visual input needs. "
                "Add it, or use a model with --inputs layout."
            )
    if images:
        sequence = ImageSequence("scenes", tuple(images), tuple(range(len(images))))
        yield open_footage(sequence), dict(enumerate(images.values()))
    for path, places in videos.items():
        footage = open_footage(VideoFile(path))
        times = np.array([scenes[at].time - scenes[at].video_start for at in places])
        end = footage.times.end or 0
        if len(outside := times[~((times > -ROUNDING) & (times < end))]):
            raise SurgscribeError(f"{path} has no frame at {outside[0]:g} s: it lasts {end:g} s.")
        shown: _Shown = defaultdict(list)
        for at, number in zip(places, footage.times.shown_at(times).tolist(), strict=True):
            shown[number].append(at)
        yield footage, shown
