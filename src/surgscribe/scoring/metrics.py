"""The caption metrics by name."""

from collections.abc import Iterable
from typing import NamedTuple

from surgscribe.core.errors import SurgscribeError, look_up
from surgscribe.core.names import listed
from surgscribe.core.scene import Triplet
from surgscribe.scoring.ngrams import CIDER_SCALE


class Metric(NamedTuple):
    label: str
    lower_is_better: bool = False
    maximum: float = 1.0


LANGUAGE = {
    **{f"bleu{order}": Metric(f"BLEU-{order}") for order in (1, 2, 3, 4)},
    "meteor": Metric("METEOR"),
    "rouge_l": Metric("ROUGE-L"),
    "cider_d": Metric("CIDEr-D", maximum=CIDER_SCALE),
}
ERRORS = {
    f"wrong_{part}": Metric(f"Wrong {part}", lower_is_better=True) for part in Triplet._fields
}
FACTUAL = {
    "exact_set": Metric("Exact set"),
    "triplet_precision": Metric("Triplet precision"),
    "triplet_recall": Metric("Triplet recall"),
    "triplet_f1": Metric("Triplet F1"),
    "instrument_hallucination": Metric("Instrument hallucination", lower_is_better=True),
    **ERRORS,
}
METRICS = LANGUAGE | FACTUAL

_GROUPS = {name: [name] for name in METRICS} | {
    "bleu": [name for name in LANGUAGE if name.startswith("bleu")],
    "language": list(LANGUAGE),
    "factual": list(FACTUAL),
}


def choose_metrics(names: Iterable[str] | str) -> list[str]:
    """The metrics that some names or groups stand for. A string may list several with commas."""
    keys = [name.lower().replace("-", "_").replace("bleu_", "bleu") for name in listed(names)]
    chosen = {metric for key in keys for metric in look_up(_GROUPS, key, "metric")}
    if not chosen:
        raise SurgscribeError("No metric was named. Name one, such as cider_d.")
    return [metric for metric in METRICS if metric in chosen]
