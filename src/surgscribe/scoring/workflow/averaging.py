"""Means that leave out what is undefined, without NumPy's warning where everything is."""

import numpy as np

from surgscribe.scoring.arrays import Floats, ratio


def mean_of_defined(values: Floats, axis: int) -> Floats:
    return ratio(np.nansum(values, axis=axis), np.sum(~np.isnan(values), axis=axis))
