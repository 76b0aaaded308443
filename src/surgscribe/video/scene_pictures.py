"""The pictures of scenes, each an image file or a moment of a video."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from PIL import Image

from surgscribe.core.errors import SurgscribeError
from surgscribe.video.footage import Footage, open_footage
from surgscribe.video.sources import ImageSequence, VideoFile


class Pictured(Protocol):
    """What of a `Scene` says where its picture is. A scene draws itself, so it imports this."""

    @property
    def id(self) -> str: ...
    @property
    def time(self) -> float: ...
    @property
    def image(self) -> Path | None: ...
    @property
    def video(self) -> Path | None: ...
    @property
    def video_start(self) -> float: ...
    @property
    def pixels(self) -> Image.Image | None: ...


R = TypeVar("R")
S = TypeVar("S", bound=Pictured)


def picture_keys(scenes: Sequence[Pictured]) -> list[str]:
    """For the cache: each names a picture by its content, as `Footage.keys` does."""
    held = {at: scene.pixels for at, scene in enumerate(scenes) if scene.pixels}
    keys = {
        at: f"{one.size}:{hashlib.sha256(one.tobytes()).hexdigest()}" for at, one in held.items()
    }
    for footage, places, numbers in _by_footage(scenes):
        keys |= zip(places, footage.keys(numbers), strict=True)
    return [keys[at] for at in range(len(scenes))]


def read_pictures(
    scenes: Sequence[S], prepare: Callable[[S, Image.Image], R], ahead: int = 4
) -> Iterator[tuple[int, R]]:
    """Each scene's place, and what `prepare` makes of it on a thread.

    The images come first, and then each video in one pass.
    """

    def prepare_one(places: list[int], at: int, image: Image.Image) -> R:
        return prepare(scenes[places[at]], image)

    yield from ((at, prepare(s, s.pixels)) for at, s in enumerate(scenes) if s.pixels)
    for footage, places, numbers in _by_footage(scenes):
        unread = set(places)
        for at, prepared in footage.map(partial(prepare_one, places), numbers, ahead):
            unread.remove(places[at])
            yield places[at], prepared
        if unread:
            scene = scenes[min(unread)]
            raise SurgscribeError(
                f"{scene.video} has a labelled frame at {scene.time - scene.video_start:g} s that "
                "does not decode. Copy it again."
            )


def _by_footage(scenes: Sequence[Pictured]) -> Iterator[tuple[Footage, list[int], list[int]]]:
    """Each with the places of its scenes, and the numbers of their frames."""
    images: dict[int, Path] = {}
    videos: dict[Path, list[int]] = defaultdict(list)
    for at, scene in enumerate(scenes):
        if scene.pixels:
            continue
        if scene.image:
            images[at] = scene.image
        elif scene.video:
            videos[scene.video].append(at)
        else:
            raise SurgscribeError(
                f"Scene {scene.id} lacks its image, which visual input needs. "
                "Add it, or use a model with --inputs layout."
            )
    if images:
        numbers = range(len(images))
        sequence = ImageSequence("scenes", tuple(images.values()), tuple(numbers))
        yield open_footage(sequence), list(images), list(numbers)
    for path, places in videos.items():
        footage = open_footage(VideoFile(path))
        times = np.array([scenes[at].time - scenes[at].video_start for at in places])
        yield footage, places, footage.times.numbers_at(times).tolist()
