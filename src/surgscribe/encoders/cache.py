"""An encoder's vectors in the cache."""

from collections.abc import Iterable, Mapping
from itertools import count

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.store import Store

Vectors = NDArray[np.float32]
_ROUNDING = 1e-5


class EmbeddingCache:
    """One encoder's vectors, by what they were made from."""

    def __init__(self, encoder_key: str) -> None:
        self._store = Store(fingerprint(encoder_key))

    def read(self, keys: Iterable[str]) -> dict[str, Vectors]:
        return {key: np.frombuffer(value, "<f4") for key, value in self._store.read(keys).items()}

    def write(self, vectors: Mapping[str, Vectors]) -> None:
        self._store.write({key: row.astype("<f4").tobytes() for key, row in vectors.items()})


def key_by_answer(key: str, answer: Vectors) -> str:
    """A key for each network that has gone by `key`, told apart by its answer to one input.

    Answers are compared, not hashed, as other machines round their sums differently.
    """
    store, answer = Store("answers"), np.nan_to_num(answer).astype("<f4").ravel()
    for number in count():
        known = np.frombuffer(store.remember(fingerprint([key, number]), answer.tobytes), "<f4")
        if len(known) == len(answer) and np.allclose(
            known, answer, rtol=0, atol=_ROUNDING * float(np.abs(known).max(initial=0))
        ):
            break
    return f"{key}-{fingerprint(known.tolist())}"
