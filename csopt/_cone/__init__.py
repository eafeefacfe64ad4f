"""The F-measure, its bounds and the search over t, on NumPy alone."""

from csopt._cone.bounds import cones
from csopt._cone.f_rule import decision_t, smoothed_f
from csopt._cone.fmeasure import Errors, FMeasure, Totals, check_beta
from csopt._cone.strategies import Auto, load_strategy, widest_middle
from csopt._cone.t_search import TSearch, check_epsilon, search_t

__all__ = [
    "Auto",
    "Errors",
    "FMeasure",
    "TSearch",
    "Totals",
    "check_beta",
    "check_epsilon",
    "cones",
    "decision_t",
    "load_strategy",
    "search_t",
    "smoothed_f",
    "widest_middle",
]
