"""How often each bootstrap finds a difference between two methods that are equally good.

The scores are synthetic. A frame's difference is normal, and `correlation` is the share of its
variance that it has in common with the other frames of its video. A sound test is wrong 5% of the
time or less.
"""

import numpy as np

from surgscribe.core.table import Table
from surgscribe.scoring import Counts, compare_methods

TRIALS = 2000
RESAMPLES = 1000
DESIGNS = {
    "3 of 130": [130] * 3,
    "6 of 65": [65] * 6,
    "14 of 28": [28] * 14,
    "14 of 4 to 56": list(range(4, 57, 4)),
    "40 of 10": [10] * 40,
}


def false_positive_rates(lengths, correlation, trials=TRIALS, resamples=RESAMPLES):
    """The share of trials with p < 0.05, over frames and over videos of these lengths."""
    rng = np.random.default_rng(0)
    videos = np.repeat(range(len(lengths)), lengths).tolist()

    def method():
        shared, own = rng.normal(size=len(lengths))[videos], rng.normal(size=len(videos))
        return [Counts.means({"score": correlation**0.5 * shared + (1 - correlation) ** 0.5 * own})]

    found = np.zeros(2)
    for trial in range(trials):
        methods = {"a": method(), "b": method()}
        found += [
            compare_methods(methods, "a", units, resamples, seed=trial)[0].p < 0.05
            for units in (None, videos)
        ]
    return (found / trials).tolist()


def main():
    rows = [
        [name, correlation, *false_positive_rates(lengths, correlation)]
        for name, lengths in DESIGNS.items()
        for correlation in (0.0, 0.3)
    ]
    columns = ["Videos and their frames", "Correlation", "Over frames", "Over videos"]
    note = f"Synthetic: {TRIALS} trials of {RESAMPLES} resamples; standard error 0.005 at 0.05."
    print(Table("False positives at p < 0.05", columns, rows, [note], digits=3).to_markdown())


if __name__ == "__main__":
    main()
