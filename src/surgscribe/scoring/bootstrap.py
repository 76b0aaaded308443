"""The paired bootstrap, over any metric that is a formula of per-unit counts.

Without `videos`, units are resampled as if independent, which is the GRAC paper's method. With
them, whole videos are resampled, so that the frames of one video never count as separate evidence.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.table import Interval
from surgscribe.scoring.arrays import Floats
from surgscribe.scoring.corpus import number
from surgscribe.scoring.counts import Counts

RESAMPLES = 10_000
MAX_RESAMPLES = 1_000_000
ALPHA = 0.05

_BATCH_VALUES = 1 << 20
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """The chosen method's score minus another's, each averaged over its seeds."""

    method: str
    other: str
    metric: str
    difference: float
    interval: Interval
    """95%, not adjusted for the number of comparisons."""
    p: float
    """Two-sided."""
    p_holm: float
    """Adjusted over the comparisons of this metric."""


def resample(
    methods: Sequence[Sequence[Counts]],
    videos: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[dict[str, Floats]]:
    """Each method's scores on each resample, averaged over its runs. All runs share the draws."""
    if not 1 < resamples <= MAX_RESAMPLES or seed < 0:
        raise SurgscribeError(f"Use 2 to {MAX_RESAMPLES:,} resamples and a seed of 0 or more.")
    runs = [run for method in methods for run in method]
    if len({len(run.rows) for run in runs} | ({len(videos)} if videos is not None else set())) > 1:
        raise SurgscribeError("A paired bootstrap needs the same units in every run.")
    means = list(map(Counts.mean_of, methods))
    whole = Counts.join(means).rows
    if videos is not None:
        names, owners = number(videos)
        frames, whole = whole, np.zeros((len(names), whole.shape[1]))
        np.add.at(whole, owners, frames)
    units = len(whole)
    edges = np.cumsum([mean.rows.shape[1] for mean in means])[:-1]
    random = np.random.default_rng(seed)
    step = max(_BATCH_VALUES // max(whole.shape), 32)
    parts = []
    for done in range(0, resamples, step):
        draws = random.integers(units, size=(min(step, resamples - done), units), dtype=np.int32)
        draws += units * np.arange(len(draws), dtype=np.int32)[:, None]
        weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        totals = np.split(weights.astype(float) @ whole, edges, axis=1)
        parts.append([mean.formula(total) for mean, total in zip(means, totals, strict=True)])
    return [
        {metric: np.concatenate([part[metric] for part in method]) for metric in method[0]}
        for method in zip(*parts, strict=True)
    ]


def intervals(
    counts: Counts,
    videos: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> dict[str, Interval]:
    """A 95% percentile interval for each score. `videos` names the video of each unit.

    Over videos, the percentiles move outwards as Student's t does, because the plain ones are too
    narrow for small samples. One video gives no interval (NaN).
    """
    (samples,) = resample([[counts]], videos, resamples, seed)
    tail = ALPHA / 2
    if videos is not None:
        tail = math.erfc(_standard_errors(len(set(videos))) / math.sqrt(2)) / 2
    return {metric: _percentiles(scores, tail) for metric, scores in samples.items()}


def compare_methods(
    methods: Mapping[str, Sequence[Counts]],
    chosen: str,
    videos: Sequence[Hashable] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> list[Difference]:
    """Test `chosen` against each other method, on each metric. A method has one run a seed."""
    look_up(methods, chosen, "method")
    samples = dict(
        zip(methods, resample([*methods.values()], videos, resamples, seed), strict=True)
    )
    observed = {name: Counts.mean_of(runs).total() for name, runs in methods.items()}
    results = []
    for metric in observed[chosen]:
        family = []
        for other in methods:
            if other == chosen or metric not in observed[other]:
                continue
            gap = float(_subtract(observed[chosen][metric], observed[other][metric]))
            gaps = _subtract(samples[chosen][metric], samples[other][metric])
            gaps = gaps[~np.isnan(gaps)]
            if math.isnan(gap) or len(gaps) < 2:
                interval, p = Interval(math.nan, math.nan), math.nan
            elif videos is None:
                interval, p = _test_over_frames(gaps)
            else:
                interval, p = _test_over_videos(gap, gaps, len(set(videos)))
            family.append(Difference(chosen, other, metric, gap, interval, p, p))
        adjusted = holm([test.p for test in family])
        results += [replace(test, p_holm=p) for test, p in zip(family, adjusted, strict=True)]
    return results


def videos_needed(comparisons: int = 1) -> int:
    """The fewest videos on which a difference can be significant after Holm's adjustment.

    With fewer, a method could win on every video by chance too often.
    """
    return math.floor(math.log2(max(comparisons, 1) / ALPHA)) + 2


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment. A NaN stays one, and does not count as a test."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1))
    return [float(value) for value in np.minimum(values, 1)]


def _test_over_frames(gaps: Floats) -> tuple[Interval, float]:
    rarer_side = min(np.count_nonzero(gaps <= 0), np.count_nonzero(gaps >= 0))
    return _percentiles(gaps, ALPHA / 2), min(2 * (int(rarer_side) + 1) / (len(gaps) + 1), 1.0)


def _test_over_videos(gap: float, gaps: Floats, videos: int) -> tuple[Interval, float]:
    """A t-test on the bootstrap's standard error: percentiles overstate what few videos show."""
    from scipy.special import stdtr

    if videos < 2:
        return Interval(math.nan, math.nan), math.nan
    spread = float(gaps.std(ddof=1))
    error = max(spread * math.sqrt(videos / (videos - 1)), _ROUNDING)
    margin = spread * _standard_errors(videos)
    winning_all_by_chance = 2.0 ** (1 - videos)
    p = max(2 * float(stdtr(videos - 1, -abs(gap) / error)), winning_all_by_chance)
    return Interval(gap - margin, gap + margin), p


def _standard_errors(videos: int) -> float:
    """How many bootstrap standard errors make half a 95% interval."""
    from scipy.special import stdtrit

    if videos < 2:
        return math.nan
    return float(stdtrit(videos - 1, 1 - ALPHA / 2)) * math.sqrt(videos / (videos - 1))


def _percentiles(scores: Floats, tail: float) -> Interval:
    defined = scores[~np.isnan(scores)]
    if math.isnan(tail) or not len(defined):
        return Interval(math.nan, math.nan)
    return Interval(*np.quantile(defined, [tail, 1 - tail]).tolist())


def _subtract(first: Floats | float, second: Floats | float) -> Floats:
    # Equal scores that were summed in another order must still tie.
    return np.where(np.abs(first - second) < _ROUNDING, 0.0, first - second)
