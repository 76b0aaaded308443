"""Models of transformers: the CLIP and SigLIP families, and image-only backbones.

This side names a model and imports no PyTorch, so a job that is all in the cache starts at once.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.reading import read_json
from surgscribe.encoders.base import ImageEncoder, Patches, Pixels
from surgscribe.encoders.cache import Vectors, digest_files
from surgscribe.encoders.hub import model_folder, weight_files
from surgscribe.video.images import to_rgb

if TYPE_CHECKING:
    from surgscribe.encoders.networks import Network

_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
_TOKENIZER_FILES = ("*token*.json", "vocab.*", "merges.txt", "*.model")


class PretrainedEncoder(ImageEncoder):
    def __init__(self, name: str, device: str | None = None, precision: str = "auto") -> None:
        self.name = name
        self._folder = model_folder(name)
        if not self._files(*_PROCESSOR_FILES):
            raise SurgscribeError(
                f"{self._folder} has no {_PROCESSOR_FILES[0]}, so its preprocessing is unknown. "
                "Choose an image model, or save its processor there with save_pretrained."
            )
        self._config = read_json(self._folder / "config.json")
        self.has_text = "text_config" in self._config
        self._device = device
        self.precision = "float32" if precision == "auto" else precision
        self._loaded: Network | None = None
        self._loading = threading.Lock()

    @cached_property
    def key(self) -> str:
        return f"{self._identity}-{self.precision}"

    @cached_property
    def text_key(self) -> str:
        """Texts are few, so they are always encoded in float32."""
        return f"{self._identity}-{fingerprint(digest_files(self._files(*_TOKENIZER_FILES)))}"

    def prepare(self, image: Image.Image) -> Pixels:
        return self._network.prepare(image)

    def prepare_whole(self, image: Image.Image) -> Pixels:
        return self._network.prepare(image, do_resize=False, do_center_crop=False)

    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        return self._network.encode(pixels)

    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        return self._network.encode_texts(texts) if self.has_text else super().encode_texts(texts)

    def embed_patches(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        resized = (to_rgb(image).resize(size, Image.Resampling.BICUBIC) for image in images)
        return self._network.encode_patches([self.prepare_whole(image) for image in resized])

    @cached_property
    def _identity(self) -> str:
        files = self._files("config.json", *_PROCESSOR_FILES) + weight_files(self._folder)
        return fingerprint(digest_files(files))

    @property
    def _network(self) -> "Network":
        with self._loading:  # The threads that prepare images get here first.
            if self._loaded is None:
                from surgscribe.encoders.networks import Network

                self._loaded = Network(self._folder, self._device, self.precision)
            return self._loaded

    def _files(self, *patterns: str) -> list[Path]:
        return [path for pattern in patterns for path in sorted(self._folder.glob(pattern))]
