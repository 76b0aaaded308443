"""Turn a fact's chance into how often such facts hold in videos that the model has not seen."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from surgscribe.captioning.graphs.graph import Features

_STEPS, _MOST_VIDEOS = 20, 10
_SHAPE = (_STEPS + 1, _MOST_VIDEOS + 1, _MOST_VIDEOS + 1)


class Cues(NamedTuple):
    chance: float
    videos_with_fact: int
    videos_with_rarest_instrument: int
    """Of those in the scene. An unfamiliar one makes every fact about the scene doubtful."""


def uncalibrated() -> Features:
    """A table of confidence by cues, which gives each chance back."""
    chances = np.linspace(0, 1, _STEPS + 1, dtype=np.float32)
    return np.broadcast_to(chances[:, None, None], _SHAPE).copy()


def fit_table(cues: Sequence[Cues], holds: Sequence[bool], seed: int) -> Features:
    """A random forest that rises with every cue, tabulated so that it can be stored as an array."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        50,
        max_features=2,
        min_samples_leaf=0.05,
        monotonic_cst=[1, 1, 1],
        random_state=seed % 2**32,
    )
    forest.fit([_cell(entry) for entry in cues], holds)
    table: Features = forest.predict(list(product(*map(range, _SHAPE)))).astype(np.float32)
    return table.reshape(_SHAPE)


def confidence(table: Features, cues: Cues) -> float:
    return round(float(table[_cell(cues)]), 4)


def _cell(cues: Cues) -> tuple[int, ...]:
    chance, *videos = cues
    return round(chance * _STEPS), *(min(int(count), _MOST_VIDEOS) for count in videos)
