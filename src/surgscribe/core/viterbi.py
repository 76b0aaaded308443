"""The likeliest states of a sequence: Viterbi's algorithm, and the forward-backward algorithm."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def viterbi(costs: Iterable[NDArray[Any]], change: float) -> list[int]:
    """The cheapest state at each step, given each state's cost there and the cost of any `change`.

    Rows are read once, and one bit of each cost is kept, so `costs` may be a long generator.
    """
    total: NDArray[np.float64] = np.zeros(1)
    bests: list[int] = []
    stayed = bytearray()
    for row in costs:
        best = int(total.argmin())
        stays = total <= total[best] + change
        total = np.where(stays, total, total[best] + change) + row
        if bests:
            stayed += np.packbits(stays, bitorder="little").tobytes()
        bests.append(best)
    path, width = [int(total.argmin())], -(-len(total) // 8)
    for step in range(len(bests) - 1, 0, -1):
        byte, bit = divmod(path[-1], 8)
        path.append(path[-1] if stayed[(step - 1) * width + byte] >> bit & 1 else bests[step])
    return path[::-1] if bests else []


def forward_backward(
    likelihoods: NDArray[np.float64], transitions: Sequence[NDArray[np.float64]]
) -> NDArray[np.float64]:
    """The chance of each state at each step of a hidden Markov model, given all steps.

    The first axis of `likelihoods` is the step and the last the state; any between are models run
    side by side. Its first and last rows include the chances of starting and ending there.
    `transitions[t][i, j]` is the chance of going from `i` at step `t` to `j` at the next.
    """
    chances = likelihoods.copy()
    for step, transition in enumerate(transitions, 1):
        chances[step] *= chances[step - 1] @ transition
        chances[step] /= chances[step].sum(-1, keepdims=True)
    later = np.ones_like(chances[0])
    for step in reversed(range(len(transitions))):
        later = (later * likelihoods[step + 1]) @ transitions[step].T
        later /= later.sum(-1, keepdims=True)
        chances[step] *= later
    chances /= chances.sum(-1, keepdims=True)
    return chances
