"""The one pass over a picture that every part of a perception reads."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import WHOLE_FRAME, Box, Scene, Status
from surgscribe.core.store import Store
from surgscribe.core.streams import batches
from surgscribe.encoders import Encoder, ImageEncoder, load_encoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.pretrained import PretrainedEncoder
from surgscribe.perception.pictures import Picture, scene_views
from surgscribe.perception.pooling import box_means
from surgscribe.video.endoscope import FieldOfView
from surgscribe.video.scene_pictures import picture_keys, read_pictures

DEFAULT_BACKBONE = "facebook/dinov2-small"
BATCH = 4
_DARK = 40
_SIZE = (336, 196)


class FrameFeatures(NamedTuple):
    pooled: Vectors
    grid: NDArray[np.float16]
    """Rows by columns by features, less `offset`."""
    offset: Vectors
    """What all patches share tells patients and lamps apart, not instruments."""
    colours: NDArray[np.uint8]
    """Each patch's red, green and blue."""
    region: Box
    """The part of the frame that the grid covers."""
    status: Status
    """By the pixels alone."""

    @property
    def texture(self) -> Vectors:
        """The mean of the lit patches, by the earlier of their layers."""
        lit = (self.colours.max(axis=-1) > _DARK).ravel() + np.float32(1e-4)
        width = len(self.pooled)
        patches = self.grid[..., :width].reshape(len(lit), -1)
        return np.asarray(lit @ patches.astype(np.float32) / lit.sum() + self.offset[:width])

    def of_boxes(self, boxes: Sequence[Box] | Vectors) -> tuple[Vectors, Vectors]:
        """Inside each, and around it. What an instrument does shows in the whole view, too."""
        inside, around = box_means(self.grid, boxes)
        return inside, around + self.offset

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        for part in self:
            np.save(buffer, np.asarray(part))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        buffer = io.BytesIO(content)
        pooled, grid, offset, colours, region, status = (np.load(buffer) for _ in cls._fields)
        return cls(pooled, grid, offset, colours, Box(*region.tolist()), status.item())


class Backbone:
    """If it `crops`, it sees the endoscope's picture alone, and centres the patches' features.
    Models of format 2 were fitted on a plain recorder's frame, and on features as they come."""

    def __init__(self, encoder: str | Encoder, device: str | None = None, crops: bool = True):
        if isinstance(encoder, str):
            encoder = load_encoder(encoder, device=device, precision="float32")
            if isinstance(encoder, PretrainedEncoder):
                encoder.allow_rough_precision(roughest=crops)
        if not isinstance(encoder, ImageEncoder):
            raise SurgscribeError(f"{encoder.name} has no patch features. Try {DEFAULT_BACKBONE}.")
        self.encoder, self._crops = encoder, crops

    def embed(self, pictures: Sequence[Picture]) -> list[FrameFeatures]:
        images = list(map(self._resized, pictures))
        pooled, grids = self.encoder.embed_for_detector(images, _SIZE)
        features = []
        for picture, image, vector, grid in zip(pictures, images, pooled, grids, strict=True):
            offset = grid.mean(axis=(0, 1)) * self._crops
            centred = (grid - offset).astype(np.float16)
            colours = np.asarray(image.resize(grid.shape[1::-1], Image.Resampling.BOX))
            region = self.region(picture)
            features.append(FrameFeatures(vector, centred, offset, colours, region, picture.status))
        return features

    def region(self, picture: Picture) -> Box:
        view = picture.view
        if self._crops:
            return view.box
        return WHOLE_FRAME if view.is_plain else view.plain_box

    def embed_scenes(self, scenes: Sequence[Scene]) -> Iterator[FrameFeatures]:
        """Through the cache, which is filled first, so that a stopped run loses nothing."""
        views = scene_views(scenes)
        keys = [f"{k} {view.key}" for k, view in zip(picture_keys(scenes), views, strict=True)]
        store = Store(fingerprint([self.encoder.cache_key, "patches", _SIZE, self._crops]))
        wanted = {key: (scene, view) for key, scene, view in zip(keys, scenes, views, strict=True)}
        for batch in batches(list(wanted), BATCH):
            for key in store.read(batch):
                del wanted[key]
        if wanted:
            self._fill(store, wanted)
        for batch in batches(keys, BATCH):
            if len(found := store.read(batch)) < len(set(batch)):
                raise SurgscribeError(f"{store.path} was emptied while in use. Run this again.")
            yield from (FrameFeatures.from_bytes(found[key]) for key in batch)

    def _fill(self, store: Store, wanted: dict[str, tuple[Scene, FieldOfView]]) -> None:
        from surgscribe.encoders.hardware import side_by_side

        keys, (scenes, views) = list(wanted), zip(*wanted.values(), strict=True)

        def embedded(batch: list[tuple[int, Image.Image]]) -> dict[str, bytes]:
            features = self.embed([Picture.of(image, views[at]) for at, image in batch])
            return {keys[at]: one.to_bytes() for (at, _), one in zip(batch, features, strict=True)}

        frames = read_pictures(scenes, lambda _, image: image, BATCH)
        with progress_bar("Embedding frames", len(wanted)) as advance:
            for entries in side_by_side(embedded, batches(frames, BATCH)):
                store.write(entries)
                advance(len(entries))

    def _resized(self, picture: Picture) -> Image.Image:
        if self._crops:
            return picture.view.crop(picture.frame, _SIZE)
        plain = picture.view.as_plain(picture.frame)
        return plain.resize(_SIZE, Image.Resampling.BICUBIC, reducing_gap=2)
