"""Turn recordings into timelines, each in a folder with its report."""

from surgscribe.review.describing.batch import Described, describe

__all__ = ["Described", "describe"]
