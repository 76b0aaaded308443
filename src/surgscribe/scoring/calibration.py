"""How well confidences match how often statements hold."""

import numpy as np
from numpy.typing import ArrayLike

BINS = 10


def calibration_error(confidences: ArrayLike, holds: ArrayLike) -> float:
    """The expected calibration error, over ten bins of equal width."""
    said, true = np.asarray(confidences, dtype=float), np.asarray(holds, dtype=float)
    bins = np.minimum(said * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, said - true)).sum() / len(said)) if len(said) else np.nan


def brier_score(confidences: ArrayLike, holds: ArrayLike) -> float:
    """Unlike the calibration error, it also rewards telling right from wrong."""
    gaps = np.asarray(confidences, dtype=float) - np.asarray(holds, dtype=float)
    return float(np.mean(gaps**2)) if gaps.size else np.nan
