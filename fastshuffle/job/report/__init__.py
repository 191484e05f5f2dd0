"""Says how a job went and what to tune: as text, in a notebook, or as a page."""

from fastshuffle.job.report.page import summary_html, write_report
from fastshuffle.job.report.summary import summary_text

__all__ = ["summary_html", "summary_text", "write_report"]
