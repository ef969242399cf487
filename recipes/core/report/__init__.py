"""A run's report.html, and the baseline that it compares the run with."""

from recipes.core.report.baseline import text_only_scores
from recipes.core.report.page import write_report, write_text_report

__all__ = ["text_only_scores", "write_report", "write_text_report"]
