"""What a model is tuned for. Nothing outside this package asks which goal it is."""

from csopt._goals.catalogue import goal_from_json, goal_named
from csopt._goals.checked import CheckedMeasure
from csopt._goals.cost import LeastCost
from csopt._goals.goal import Forecast, Goal
from csopt._goals.new_data import lower_bound
from csopt._goals.over_costs import search_costs
from csopt._goals.trial import Tilt

__all__ = [
    "CheckedMeasure",
    "Forecast",
    "Goal",
    "LeastCost",
    "Tilt",
    "goal_from_json",
    "goal_named",
    "lower_bound",
    "search_costs",
]
