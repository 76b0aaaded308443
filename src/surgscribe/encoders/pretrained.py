"""Models of transformers: the CLIP and SigLIP families, and image-only backbones.

This side names a model and imports no PyTorch, so a job that is all in the cache starts at once.
"""

import threading
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.store import digest_files
from surgscribe.encoders.base import ImageEncoder, Patches, Pixels
from surgscribe.encoders.cache import Vectors
from surgscribe.encoders.hub import (
    PROCESSOR_FILES,
    TOKENIZER_FILES,
    files_in,
    has_text_side,
    model_folder,
    weight_files,
)
from surgscribe.encoders.precision import remembered_precision
from surgscribe.video.images import to_rgb

if TYPE_CHECKING:
    from surgscribe.encoders.networks import Network
    from surgscribe.encoders.tower import ImageTower


class PretrainedEncoder(ImageEncoder):
    batch_size = 32

    def __init__(self, name: str, device: str | None = None, precision: str = "auto") -> None:
        self.name = name
        self._folder = model_folder(name)
        self.has_text = has_text_side(self._folder)
        self._device = device
        self._loaded: Network | None = None
        self._is_roughest = False
        self._loading = threading.Lock()
        files = files_in(self._folder, ["config.json", *PROCESSOR_FILES])
        self._identity = fingerprint(digest_files(files + weight_files(self._folder)))
        if precision == "auto":
            precision = remembered_precision(self._identity, device, self._load_fastest)
        self.precision = precision

    def allow_rough_precision(self, roughest: bool = False) -> None:
        """For features that a head is trained on, which need not match anyone's published ones."""
        self._is_roughest = roughest
        choose = partial(self._load_fastest, rough=True)
        self.precision = remembered_precision(f"{self._identity} rough", self._device, choose)

    @property
    def key(self) -> str:
        return f"{self._identity}-{self.precision}"

    @property
    def identity(self) -> str:
        return self._identity

    @cached_property
    def text_key(self) -> str:
        """Texts are few, so they are always encoded in float32."""
        files = files_in(self._folder, TOKENIZER_FILES)
        if self.has_text and not files:
            raise SurgscribeError(f"{self._folder} has no tokenizer. Save it there, too.")
        return f"{self._identity}-{fingerprint(digest_files(files))}"

    def load(self) -> None:
        _ = self._network

    def prepare(self, image: Image.Image) -> Pixels:
        return self._network.prepare([image])

    def prepare_whole(self, image: Image.Image) -> Pixels:
        return self._network.prepare([image], whole=True)

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        return self._network.encode(pixels)

    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        return self._network.encode_texts(texts) if self.has_text else super().encode_texts(texts)

    def embed_patches(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        return self._network.encode_patches(self.prepare_batch(images, size), midway=False)

    def embed_for_detector(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        pixels = self.prepare_batch(images, size)
        return self._network.encode_patches(pixels, midway=True, rough=self._is_roughest)

    def prepare_batch(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Pixels:
        """Whole pictures at (width, height), as arrays by the names that the network takes."""
        resized = [to_rgb(image).resize(size, Image.Resampling.BICUBIC) for image in images]
        return self._network.prepare(resized, whole=True)

    def trainable_network(self) -> "ImageTower":
        """What `embed_for_detector` runs, in float32 and with gradients.

        It is a copy, so tuning it changes neither this encoder nor what is in the cache.
        """
        from surgscribe.encoders.networks import Network

        tower = Network(self._folder, self._device, "float32").tower
        if self.has_text:
            tower.model.text_model = None
        return tower

    @property
    def _network(self) -> "Network":
        with self._loading:  # The threads that prepare images get here first.
            if self._loaded is None:
                from surgscribe.encoders.networks import Network

                self._loaded = Network(self._folder, self._device, self.precision)
            return self._loaded

    def _load_fastest(self, rough: bool = False) -> str:
        from surgscribe.encoders.networks import Network

        self._loaded = Network.fastest(self._folder, self._device, rough)
        return self._loaded.precision
