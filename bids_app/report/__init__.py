"""The reports and the methods paragraph. They read the output folder alone."""

from .citation import write_citation
from .group import group_report
from .participant import participant_report

__all__ = ["group_report", "participant_report", "write_citation"]
