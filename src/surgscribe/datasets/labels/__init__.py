"""Per-frame labels of the workflow benchmarks: one reader for each format."""

from surgscribe.datasets.labels.footage import find_footage
from surgscribe.datasets.labels.label_set import LabelledVideo, LabelSet
from surgscribe.datasets.labels.registry import READERS, read_labels, recognise
from surgscribe.datasets.labels.summary import LabelSummary, summarise_labels

__all__ = [
    "READERS",
    "LabelSet",
    "LabelSummary",
    "LabelledVideo",
    "find_footage",
    "read_labels",
    "recognise",
    "summarise_labels",
]
