"""Tell the stills from the clips among what `predict` is given."""

import logging
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias, cast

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

Input: TypeAlias = str | os.PathLike[str] | Image.Image | NDArray[Any] | Recording


def predict_inputs(
    predictor: Predictor, inputs: Input | Iterable[Input], fps: float, image_fps: float | None
) -> list[Scene]:
    # An array or tensor of four dimensions is a batch of pictures.
    is_one = getattr(inputs, "ndim", 4) < 4 or isinstance(inputs, str | bytes | os.PathLike)
    given = inputs if isinstance(inputs, Iterable) and not is_one else [inputs]
    scenes: list[Scene] = []
    for is_still, group in groupby(_sources(given, image_fps), lambda one: isinstance(one, Scene)):
        if is_still:
            scenes += predictor.on_stills(map(_with_image, cast(Iterator[Scene], group)))
            continue
        for recording in cast(Iterator[Recording], group):
            found = predictor.on_recording(recording, check_rate(fps))
            if is_mostly_unfamiliar(found):
                logger.warning("%s: %s", recording.name, OTHER_FOOTAGE)
            scenes += found
    return scenes


def _sources(given: Iterable[Any], image_fps: float | None) -> Iterator[Scene | Recording]:
    """In the order given. An operation's parts are found among files that follow each other."""
    for is_path, group in groupby(enumerate(given), lambda pair: _is_path(pair[1])):
        if not is_path:
            for place, one in group:
                yield (
                    one if isinstance(one, Recording) else _still(str(place), pixels=_as_image(one))
                )
            continue
        paths = (path for _, named in group for path in _files(Path(named), image_fps))
        for is_image, alike in groupby(paths, _is_image):
            if is_image:
                yield from (_still(str(path), image=path) for path in alike)
            else:
                yield from find_recordings(alike, image_fps)


def _files(path: Path, image_fps: float | None) -> list[Path]:
    """A folder whose images have no rate stands for its files, which need not be alike."""
    is_one = not path.is_dir() or image_fps or recorded_rate(path)
    return [path] if is_one else list(_inside(path)) or [path]


def _inside(folder: Path) -> Iterator[Path]:
    paths = entries(folder)
    yield from filter(is_video, paths)
    yield from filter(_is_image, paths)
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            yield from [path] if recorded_rate(path) else _inside(path)


def _with_image(still: Scene) -> tuple[Scene, Image.Image]:
    return still, still.pixels or open_image(cast(Path, still.image))


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _still(name: str, image: Path | None = None, pixels: Image.Image | None = None) -> Scene:
    sequence = image.stem if image else name
    return Scene(name, sequence, 0.0, image=image, pixels=pixels, labelled=UNLABELLED)


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def _as_image(picture: object) -> Image.Image:
    if isinstance(picture, Image.Image) and all(picture.size):
        return to_rgb(ImageOps.exif_transpose(picture))
    array = np.asarray(picture if hasattr(picture, "ndim") else None)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3):
        array = array.transpose(1, 2, 0)  # As PyTorch has them.
    has_shape = array.size and array.ndim > 1 and array.shape[2:] in ((), (1,), (3,), (4,))
    if not has_shape or (pixels := _as_bytes(array)) is None:
        what = f" of {array.dtype} and shape {array.shape}" * hasattr(picture, "ndim")
        raise SurgscribeError(
            f"Cannot take this {type(picture).__name__}{what} for a picture. Give a path, a PIL "
            "image, or an RGB array of height by width by 3, from 0 to 255 or from 0 to 1."
        )
    return to_rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels))


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8] | None:
    if array.dtype.kind not in "uif" or not array.min() >= 0:
        return None
    if (most := array.max()) <= 1 and array.dtype.kind == "f":
        array = array * 255
    elif most > 255 and array.dtype == np.uint16:
        array = array >> 8
    elif most > 255:
        return None
    return array.round().astype(np.uint8)
