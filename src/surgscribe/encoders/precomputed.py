"""Embeddings that were computed elsewhere: a folder with one `.npz` file for each recording."""

import zipfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.errors import SurgscribeError, name_some, suggest
from surgscribe.core.names import folded
from surgscribe.core.store import digest_files
from surgscribe.datasets.files import files_below
from surgscribe.encoders.base import Encoder, stack
from surgscribe.encoders.cache import Vectors
from surgscribe.video.windows import FrameTimes

TEXTS = "texts"
MAX_UNPACKED_BYTES = 8 << 30
_DEPTH = 8


class PrecomputedEncoder(Encoder):
    """`NAME.npz` holds `times` and `embeddings`; `texts.npz` holds `texts` and `embeddings`."""

    def __init__(self, folder: Path) -> None:
        self.name = f"precomputed:{folder}"
        self._folder = folder
        self._files = {
            path.relative_to(folder).with_suffix("").as_posix(): path
            for path in sorted(files_below(folder, _DEPTH))
            if path.suffix.lower() == ".npz"
        }
        if not self._files:
            raise SurgscribeError(f"{folder} holds no .npz files. Give the embeddings' folder.")
        self._spellings: dict[str, list[str]] = {}
        for name in self._files:
            self._spellings.setdefault(folded(name), []).append(name)
        self.has_text = TEXTS in self._files
        self._first: tuple[Path, int] | None = None

    @cached_property
    def key(self) -> str:
        digests = digest_files(list(self._files.values()))
        return f"precomputed-{fingerprint([list(self._files), digests])}"

    def frames_of(self, recording: str) -> tuple[FrameTimes, Vectors]:
        alike = self._spellings.get(folded(recording), [])
        if recording not in self._files and len(alike) != 1:
            raise SurgscribeError(
                f"{self._folder} has no {recording}.npz. {suggest(recording, self._files)}"
            )
        path = self._files.get(recording) or self._files[alike[0]]
        times, vectors = self._read(path, "times", "fiu")
        order = np.argsort(times)
        starts = times[order].astype(float)
        if not (np.isfinite(starts).all() and (np.diff(starts) > 0).all()):
            raise SurgscribeError(f"{path} has a repeated or missing time. Give each row its own.")
        return FrameTimes(str(path), starts), vectors[order]

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        if not self.has_text:
            return self.encode_texts(texts)
        known, vectors = self._read(self._files[TEXTS], "texts", "U")
        rows = dict(zip(map(str.strip, known.tolist()), vectors, strict=True))
        if absent := [repr(text) for text in texts if text.strip() not in rows]:
            raise SurgscribeError(
                f"{self._files[TEXTS]} has no embedding for {name_some(absent, 2)}. "
                "Add the prompts to it, or pass those that it holds with --prompts."
            )
        return stack(rows[text.strip()] for text in texts)

    def _read(self, path: Path, label: str, kinds: str) -> tuple[NDArray[Any], Vectors]:
        remedy = f"Write it with numpy.savez(path, {label}=..., embeddings=...)."
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
            with np.load(path, allow_pickle=False) as arrays:
                labels, stored = np.asarray(arrays[label]), arrays["embeddings"]
            with np.errstate(over="ignore"):
                vectors = stored.astype(np.float32, casting="same_kind")
        except Exception as error:  # NumPy and zipfile document no narrower set for damaged data.
            raise SurgscribeError(f"Cannot read {path}: {error}. {remedy}") from error
        if vectors.ndim != 2 or not vectors.size or labels.shape != vectors.shape[:1]:
            raise SurgscribeError(
                f"{path} has {label} of shape {labels.shape} and embeddings of shape "
                f"{vectors.shape}. Give one row of embeddings for each of the {label}."
            )
        if labels.dtype.kind not in kinds or not np.isfinite(vectors).all():
            raise SurgscribeError(
                f"{path} has {label} of the wrong type, or embeddings that are not finite. {remedy}"
            )
        first, width = self._first = self._first or (path, vectors.shape[1])
        if vectors.shape[1] != width:
            raise SurgscribeError(
                f"{path} has {vectors.shape[1]} features and {first} has {width}. "
                "Keep each model's embeddings in a folder of their own."
            )
        return labels, vectors
