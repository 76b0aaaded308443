"""Tell networks apart, so that none gets another's vectors from the cache."""

from itertools import count

import numpy as np
from numpy.typing import NDArray

from surgscribe.core.cache import fingerprint
from surgscribe.core.store import Store, digest_files

__all__ = ["Vectors", "digest_files", "key_by_answer"]

Vectors = NDArray[np.float32]
_ROUNDING = 1e-5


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
