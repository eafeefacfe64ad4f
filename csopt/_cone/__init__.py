"""The F-measure, its bounds and the search over t, on NumPy alone."""

from csopt._cone.bounds import cones
from csopt._cone.f_rule import decision_t, smoothed_f
from csopt._cone.fmeasure import Errors, FMeasure, Totals, check_beta, jaccard_of
from csopt._cone.strategies import Auto, Dinkelbach, load_strategy, widest_middle
from csopt._cone.t_search import TSearch, advice, check_epsilon, noise_of, search_t, with_advice

__all__ = [
    "Auto",
    "Dinkelbach",
    "Errors",
    "FMeasure",
    "TSearch",
    "Totals",
    "advice",
    "check_beta",
    "check_epsilon",
    "cones",
    "decision_t",
    "jaccard_of",
    "load_strategy",
    "noise_of",
    "search_t",
    "smoothed_f",
    "widest_middle",
    "with_advice",
]
