"""The terminal summary, the charts and the HTML report."""

from csopt._report.curves import HeldOut
from csopt._report.html import write_comparison, write_report

__all__ = ["HeldOut", "write_comparison", "write_report"]
