"""The prices of decisions, in every form that users give them."""

from csopt._costs.alone import classes_for, costs_for
from csopt._costs.costs import Costs, term_of
from csopt._costs.divergence import bregman_divergence
from csopt._costs.parsing import (
    classes_named,
    count_classes,
    is_per_row,
    needs_positive,
    parse_costs,
)

__all__ = [
    "Costs",
    "bregman_divergence",
    "classes_for",
    "classes_named",
    "costs_for",
    "count_classes",
    "is_per_row",
    "needs_positive",
    "parse_costs",
    "term_of",
]
