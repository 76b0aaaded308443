"""Tell the stills from the clips among what `predict` is given."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from surgscribe.captioning.predictor import OTHER_FOOTAGE, Predictor, is_mostly_unfamiliar
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.scene import UNLABELLED, Scene
from surgscribe.datasets.files import entries
from surgscribe.video.images import IMAGE_SUFFIXES, open_image, to_rgb
from surgscribe.video.sources import Recording, check_rate, find_recordings, is_video, recorded_rate

logger = logging.getLogger(__name__)

Input: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any]


def predict_inputs(
    predictor: Predictor, inputs: Input | Iterable[Input], fps: float, image_fps: float | None
) -> list[Scene]:
    is_picture = isinstance(inputs, np.ndarray) and inputs.ndim < 4
    is_one = is_picture or isinstance(inputs, str | os.PathLike | Image.Image)
    given = list(inputs) if isinstance(inputs, Iterable) and not is_one else [inputs]
    scenes: list[Scene] = []
    for is_still, group in groupby(_sources(given, image_fps), lambda one: isinstance(one, Scene)):
        if is_still:
            stills = (one for one in group if isinstance(one, Scene))
            scenes += predictor.on_stills(
                (s, s.pixels or open_image(Path(str(s.image)))) for s in stills
            )
            continue
        for recording in group:
            assert not isinstance(recording, Scene)
            scenes += (own := predictor.on_recording(recording, check_rate(fps)))
            if is_mostly_unfamiliar(own):
                logger.warning("%s: %s", recording.name, OTHER_FOOTAGE)
    return scenes


def _sources(given: list[Any], image_fps: float | None) -> Iterator[Scene | Recording]:
    """In the order given. An operation's parts are found among files that follow each other."""
    for is_path, group in groupby(
        enumerate(given), lambda pair: isinstance(pair[1], str | os.PathLike)
    ):
        if not is_path:
            yield from (_still(str(place), pixels=_as_image(picture)) for place, picture in group)
            continue
        paths = (path for _, named in group for path in _files(Path(named), image_fps))
        for is_image, alike in groupby(paths, _is_image):
            if is_image:
                yield from (_still(str(path), image=path) for path in alike)
            else:
                yield from find_recordings(alike, image_fps)


def _files(path: Path, image_fps: float | None) -> list[Path]:
    """A folder whose images have no rate stands for its files, which need not be alike."""
    if not path.is_dir() or image_fps or recorded_rate(path):
        return [path]
    inside = entries(path)
    wanted = list(filter(is_video, inside)) or list(filter(_is_image, inside))
    below = [
        file
        for folder in inside
        if folder.is_dir() and not folder.is_symlink()
        for file in _files(folder, None)
    ]
    return wanted + [file for file in below if not file.is_dir() or recorded_rate(file)] or [path]


def _still(name: str, image: Path | None = None, pixels: Image.Image | None = None) -> Scene:
    sequence = image.stem if image else name
    return Scene(name, sequence, 0.0, image=image, pixels=pixels, labelled=UNLABELLED)


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def _as_image(picture: object) -> Image.Image:
    if isinstance(picture, Image.Image):
        return to_rgb(ImageOps.exif_transpose(picture))
    array = np.asarray(picture)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3):
        array = array.transpose(1, 2, 0)  # As PyTorch has them.
    if array.dtype.kind == "f" and array.size and 0 <= array.min() <= array.max() <= 1:
        array = (array * 255).round().astype(np.uint8)
    if array.dtype == np.uint16:
        array = (array >> 8).astype(np.uint8)
    if (
        array.dtype != np.uint8
        or not array.size
        or array.ndim < 2
        or array.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise SurgscribeError(
            f"Cannot take {type(picture).__name__} of {array.dtype} and shape {array.shape} for a "
            "picture. Give a path, a PIL image, or an RGB array of height by width by 3, in bytes "
            "or from 0 to 1."
        )
    return to_rgb(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array))
