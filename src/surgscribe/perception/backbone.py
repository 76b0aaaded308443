"""The one pass over a picture that the detector, node features and phases all share."""

import io
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.scene import Scene
from surgscribe.core.store import Store
from surgscribe.core.streams import batches
from surgscribe.encoders import ImageEncoder, load_encoder
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.pretrained import PretrainedEncoder
from surgscribe.encoders.stills import Still, content_keys, read_stills
from surgscribe.video.pipeline import map_ahead

DEFAULT_BACKBONE = "facebook/dinov2-small"
SIZE = (336, 196)
_BATCH = 4


class View(NamedTuple):
    """One picture as the backbone sees it."""

    pooled: Vectors
    grid: NDArray[np.float16]
    """Rows by columns by features."""


def has_patches(name: str, device: str | None) -> bool:
    try:
        return bool(Backbone(name, device).see([Image.new("RGB", SIZE)]))
    except SurgscribeError:
        return False


class Backbone:
    def __init__(self, name: str, device: str | None = None) -> None:
        encoder = load_encoder(name, device=device, precision="float32")
        if not isinstance(encoder, ImageEncoder):
            raise SurgscribeError(f"{name} has no patch features. Try {DEFAULT_BACKBONE}.")
        if isinstance(encoder, PretrainedEncoder):
            encoder.allow_rough_precision()
        self.encoder = encoder

    @staticmethod
    def shrink(image: Image.Image) -> Image.Image:
        return image.resize(SIZE, Image.Resampling.BICUBIC, reducing_gap=2)

    def see(self, images: Sequence[Image.Image]) -> list[View]:
        """Takes pictures from `shrink`."""
        pooled, grids = self.encoder.embed_for_detector(images, SIZE)
        return list(map(View, pooled, grids.astype(np.float16)))

    def see_scenes(self, scenes: Sequence[Scene]) -> Iterator[View]:
        """Through the cache, which is filled first, so that a stopped run loses nothing."""
        stills = list(map(Still.of, scenes))
        keys = dict(zip(stills, content_keys(stills), strict=True))
        store = Store(fingerprint([self.encoder.cache_key, "patches", SIZE]))
        missing: list[Still] = []
        for batch in batches(keys, _BATCH):
            found = store.read(keys[still] for still in batch)
            missing += [still for still in batch if keys[still] not in found]
        if missing:
            self._fill(store, {still: keys[still] for still in missing})
        return _stored_views(store, [keys[still] for still in stills])

    def _fill(self, store: Store, keys: dict[Still, str]) -> None:
        from surgscribe.encoders.hardware import one_thread_each

        def seen(named: list[tuple[str, Image.Image]]) -> dict[str, bytes]:
            names, images = zip(*named, strict=True)
            return dict(zip(names, map(_packed, self.see(images)), strict=True))

        pictures = read_stills(keys, lambda s, image: (keys[s], self.shrink(image)), 2 * _BATCH)
        with progress_bar("Embedding frames", len(keys)) as advance, one_thread_each() as lanes:
            for entries in map_ahead(seen, batches(pictures, _BATCH), lanes):
                store.write(entries)
                advance(len(entries))


def _stored_views(store: Store, keys: list[str]) -> Iterator[View]:
    for batch in batches(keys, _BATCH):
        if len(found := store.read(batch)) < len(set(batch)):
            raise SurgscribeError(f"{store.path} was emptied while in use. Run this again.")
        yield from (_unpacked(found[key]) for key in batch)


def _packed(view: View) -> bytes:
    buffer = io.BytesIO()
    for array in view:
        np.save(buffer, array)
    return buffer.getvalue()


def _unpacked(content: bytes) -> View:
    buffer = io.BytesIO(content)
    return View(np.load(buffer), np.load(buffer))
