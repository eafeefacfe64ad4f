"""The terminal summary, the charts and the HTML report."""

from csopt._report.curves import HeldOut
from csopt._report.html import write_comparison, write_drift, write_report
from csopt._report.paired import paired_differences

__all__ = ["HeldOut", "paired_differences", "write_comparison", "write_drift", "write_report"]
