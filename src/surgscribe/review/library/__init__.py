"""Search the recordings that were described into one folder."""

from surgscribe.review.library.hits import Hit, Hits, Results
from surgscribe.review.library.library import Library
from surgscribe.review.library.searching import Request

__all__ = ["Hit", "Hits", "Library", "Request", "Results"]
