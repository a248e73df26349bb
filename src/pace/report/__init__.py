"""Pages for people: one HTML file each, which opens offline."""

from pace.report.fit_page import write_report

__all__ = ["write_report"]
