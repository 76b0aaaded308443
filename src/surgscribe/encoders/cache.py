"""An encoder's vectors in the cache."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.store import Store

Vectors = NDArray[np.float32]


class EmbeddingCache:
    """One encoder's vectors, by what they were made from."""

    def __init__(self, encoder_key: str) -> None:
        self._store = Store(fingerprint(encoder_key))

    def read(self, keys: Iterable[str]) -> dict[str, Vectors]:
        return {key: np.frombuffer(value, "<f4") for key, value in self._store.read(keys).items()}

    def write(self, vectors: Mapping[str, Vectors]) -> None:
        self._store.write({key: row.astype("<f4").tobytes() for key, row in vectors.items()})
