"""The prices of decisions, in every form that users give them."""

from csopt._costs.costs import CostTable, cost_array, is_per_row, unnamed_decisions
from csopt._costs.divergence import bregman_divergence
from csopt._costs.keys import cost_table, renamed_columns, single_costs

__all__ = [
    "CostTable",
    "bregman_divergence",
    "cost_array",
    "cost_table",
    "is_per_row",
    "renamed_columns",
    "single_costs",
    "unnamed_decisions",
]
