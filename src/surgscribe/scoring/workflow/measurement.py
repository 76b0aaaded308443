"""What one run's predictions amount to, before intervals and floors."""

from dataclasses import dataclass, field

from surgscribe.scoring.arrays import Floats, Ints
from surgscribe.scoring.counts import Counts


@dataclass(frozen=True)
class Measurement:
    metrics: dict[str, float]
    counts: Counts
    """One row for each video, giving the metrics that have intervals."""
    per_class: dict[str, Floats]
    per_video: dict[str, Floats]
    confusion: Ints | None = None
    components: dict[str, dict[str, float]] = field(default_factory=dict)
