"""What every encoder offers, and what a new one has to supply."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError
from surgscribe.core.progress import progress_bar
from surgscribe.core.store import Store
from surgscribe.core.streams import batches
from surgscribe.encoders.cache import Vectors, key_by_answer
from surgscribe.video.images import to_rgb
from surgscribe.video.pipeline import map_ahead

T = TypeVar("T")
Pixels = Any
"""Whatever an encoder's `prepare` hands to its `encode`."""
_TRIAL_TEXTS = ["A grasper retracts the gallbladder, as 2 clips are applied."]


class Patches(NamedTuple):
    pooled: Vectors
    """Images by features."""
    grid: Vectors
    """Images by rows by columns by features. The grid covers the whole picture."""

    def __repr__(self) -> str:
        return f"<Patches: pooled {self.pooled.shape}, grid {self.grid.shape}>"


class Encoder(ABC):
    """Turns pictures, and perhaps texts, into vectors. Weights should load when first needed."""

    precision: str = "float32"
    has_text: bool = False
    batch_size: int = 8
    encoded: int = 0
    """Counts the inputs that were not in the cache."""

    @cached_property
    def name(self) -> str:
        """What `load_encoder` takes."""
        return type(self).__name__

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}, {self.precision}>"

    @property
    @abstractmethod
    def key(self) -> str:
        """Changes with anything that changes the vectors: weights, preprocessing, precision."""

    @property
    def identity(self) -> str:
        """As `key`, but the same at every precision."""
        return self.key

    @property
    def text_key(self) -> str:
        """As `key`, for the text side."""
        return self.key

    def load(self) -> None:  # noqa: B027
        """Read the weights now, if they would be read when first needed."""

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("surgscribe.")

    @property
    def cache_key(self) -> str:
        """`key`, and for a user's own class what it makes of a trial picture just now.

        A network that is edited or trained in a notebook often keeps its `key`.
        """
        return self._tried(self.key, self._trials())

    def _trials(self) -> list[Callable[[], Vectors]]:
        return []

    def _tried(self, key: str, trials: Iterable[Callable[[], Vectors]]) -> str:
        if not self.is_built_in:
            for trial in trials:
                try:
                    answer = np.asarray(trial(), np.float32)
                except Exception:  # It may take only its own kind of input.
                    continue
                return key_by_answer(key, answer)
        return key

    def encode_texts(self, texts: Sequence[str]) -> Vectors:
        """One row for each text. An encoder that sets `has_text` supplies this."""
        raise SurgscribeError(
            f"{self.name} has no text side, so it cannot read prompts. "
            "Use it with a probe, or choose a vision-language model."
        )

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """One row for each text, not normalised, through the cache."""
        keys = [f"text:{hashlib.sha256(text.encode()).hexdigest()}" for text in texts]
        owner = self._tried(self.text_key, [partial(self.encode_texts, _TRIAL_TEXTS)])
        wanted = dict(zip(keys, texts, strict=True))
        vectors = self.cached("texts", wanted, dict.items, self.encode_texts, owner)
        return stack(vectors[key] for key in keys)

    def cached(
        self,
        title: str,
        wanted: Mapping[str, T],
        load: Callable[[dict[str, T]], Iterable[tuple[str, Any]]],
        encode: Callable[[list[Any]], Vectors],
        owner: str | None = None,
    ) -> dict[str, Vectors]:
        """Vectors by key. `load` gives the inputs of those that the cache lacks, if it can.

        Each batch is stored at once, so that a stopped job resumes.
        """
        store = Store(fingerprint(owner or self.cache_key))
        vectors = {key: np.frombuffer(value, "<f4") for key, value in store.read(wanted).items()}
        if missing := {key: item for key, item in wanted.items() if key not in vectors}:
            with progress_bar(f"Embedding {title}", len(missing)) as advance:
                for batch in batches(load(missing), self.batch_size):
                    keys, inputs = zip(*batch, strict=True)
                    new = dict(
                        zip(keys, self._checked(encode(list(inputs)), len(batch)), strict=True)
                    )
                    store.write({key: row.astype("<f4").tobytes() for key, row in new.items()})
                    vectors |= new
                    self.encoded += len(batch)
                    advance(len(batch))
        return vectors

    def _checked(self, result: Vectors, count: int) -> Vectors:
        vectors = np.asarray(result, np.float32)
        if vectors.ndim != 2 or len(vectors) != count:
            raise SurgscribeError(
                f"{self.name} gave an array of shape {vectors.shape} for {count} inputs. "
                "It must give one row for each."
            )
        if not np.isfinite(vectors).all():
            raise SurgscribeError(
                f"{self.name} gave values that are not finite. "
                "Check its weights, or try --precision float32."
            )
        return vectors


class ImageEncoder(Encoder):
    """Sees one frame at a time."""

    @abstractmethod
    def prepare(self, image: Image.Image) -> Pixels:
        """The model's own preprocessing of one RGB image. Called from several threads."""

    def prepare_whole(self, image: Image.Image) -> Pixels:
        """As `prepare`, but without resizing or cropping, where the model allows that."""
        return self.prepare(image)

    @abstractmethod
    def encode(self, pixels: Sequence[Pixels]) -> Vectors:
        """One row for each prepared image."""

    def embed_images(self, images: Iterable[Image.Image]) -> Vectors:
        """One row for each image, not normalised and not cached."""
        prepared = map_ahead(lambda image: self.prepare(to_rgb(image)), images, self.batch_size)
        return stack(
            row
            for batch in batches(prepared, self.batch_size)
            for row in self._checked(self.encode(batch), len(batch))
        )

    def _trials(self) -> list[Callable[[], Vectors]]:
        return [lambda: self.encode([self.prepare(_trial_picture(0))])]

    def embed_patches(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        """Pooled and patch features from one pass, each image resized to (width, height)."""
        raise SurgscribeError(f"{self.name} has no patch features. Try facebook/dinov2-small.")

    def embed_for_detector(self, images: Sequence[Image.Image], size: tuple[int, int]) -> Patches:
        """As `embed_patches`, with whatever more the model can tell of each patch."""
        return self.embed_patches(images, size)


class WindowEncoder(Encoder):
    """Sees the frames of a window together, so that no frame has a vector of its own."""

    batch_size = 1

    @abstractmethod
    def prepare(self, image: Image.Image) -> Pixels:
        """The model's own preprocessing of one RGB image. Called from several threads."""

    @abstractmethod
    def encode(self, windows: Sequence[Sequence[Pixels]]) -> Vectors:
        """Windows by outputs by features, for windows of one length."""

    def _trials(self) -> list[Callable[[], Vectors]]:
        def window(length: int) -> Vectors:
            return self.pool([[self.prepare(_trial_picture(seed)) for seed in range(length)]])

        return [partial(window, length) for length in (2, 16, 8, 32, 4, 1)]

    def pool(self, windows: Sequence[Sequence[Pixels]]) -> Vectors:
        """For each window, the mean of its unit outputs and then that of its plain outputs."""
        runs = (np.asarray(self.encode(list(run)), np.float32) for _, run in groupby(windows, len))
        return np.block([[unit_length(run).mean(axis=1), run.mean(axis=1)] for run in runs])

    def embed_images(self, images: Iterable[Image.Image]) -> Vectors:
        """One row for each image, taken as a window of one frame."""
        return stack(self.encode([[self.prepare(to_rgb(image))]])[0, 0] for image in images)


def _trial_picture(seed: int) -> Image.Image:
    patches = np.random.default_rng(seed).integers(0, 256, (9, 16, 3), np.uint8)
    return Image.fromarray(patches).resize((854, 480), Image.Resampling.BILINEAR)


def unit_length(vectors: Vectors) -> Vectors:
    """Scale along the last axis to length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Vectors = vectors / lengths.clip(min=1e-12).astype(np.float32)
    return scaled


def stack(rows: Iterable[Vectors]) -> Vectors:
    listed = list(rows)
    return np.array(listed, np.float32) if listed else np.empty((0, 0), np.float32)
