"""A timeline as one HTML file that needs no network."""

from surgscribe.review.report.page import render_report

__all__ = ["render_report"]
