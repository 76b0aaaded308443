"""Train and compare many captioners under one protocol."""

from surgscribe.studies.study.report import Report
from surgscribe.studies.study.study import Study

__all__ = ["Report", "Study"]
