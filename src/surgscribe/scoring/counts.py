"""A score split into counts that add up over frames or videos, and a formula for their total."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from surgscribe.scoring.arrays import Floats, offsets_of, ratio

Formula = Callable[[Floats], Mapping[str, Floats]]


@dataclass(frozen=True)
class Counts:
    """One row of counts for each unit, such as a frame or a video.

    `formula` turns totals of shape (..., columns) into named scores of shape (...), with NaN for
    a score that is undefined. That is all a bootstrap needs to recompute any metric.
    """

    rows: Floats
    formula: Formula

    def __repr__(self) -> str:
        return f"<Counts of {len(self.rows):,} units>"

    @staticmethod
    def means(values: Mapping[str, ArrayLike]) -> "Counts":
        """Scores that are means over units. A unit whose value is NaN is left out."""
        table = np.column_stack([np.asarray(column, float) for column in values.values()])
        names = list(values)

        def formula(totals: Floats) -> dict[str, Floats]:
            means = ratio(totals[..., : len(names)], totals[..., len(names) :])
            return {name: means[..., column] for column, name in enumerate(names)}

        return Counts(np.hstack([np.nan_to_num(table), ~np.isnan(table)]), formula)

    @staticmethod
    def join(parts: Sequence["Counts"], keep: Collection[str] | None = None) -> "Counts":
        """Several metrics on the same units as one, reporting the scores named in `keep`."""
        edges = offsets_of([part.rows.shape[1] for part in parts])
        formulas = [part.formula for part in parts]

        def formula(totals: Floats) -> dict[str, Floats]:
            return {
                name: score
                for at, part in enumerate(formulas)
                for name, score in part(totals[..., edges[at] : edges[at + 1]]).items()
                if keep is None or name in keep
            }

        return Counts(np.hstack([part.rows for part in parts]), formula)

    @staticmethod
    def mean_of(runs: Sequence["Counts"]) -> "Counts":
        """Runs on the same units as one, whose scores are the means of theirs."""
        edges = np.cumsum([run.rows.shape[1] for run in runs])[:-1]

        def formula(totals: Floats) -> dict[str, Floats]:
            parts = np.split(totals, edges, axis=-1)
            scores = [run.formula(part) for run, part in zip(runs, parts, strict=True)]
            return {name: np.mean([run[name] for run in scores], axis=0) for name in scores[0]}

        return Counts(np.hstack([run.rows for run in runs]), formula)

    def total(self) -> dict[str, float]:
        return {name: float(score) for name, score in self.formula(self.rows.sum(axis=0)).items()}

    def per_unit(self) -> Mapping[str, Floats]:
        return self.formula(self.rows)
