"""From probabilities to decisions, under a class balance, floors and limits."""

from csopt._decide.capacity import Shortlist, next_best
from csopt._decide.focus import far_from_focus
from csopt._decide.policy import Batch, Decided, Policy, group_numbers
from csopt._decide.settings import Settings, capacity_groups, check_before_search, positive_class
from csopt._decide.validation import Validation

__all__ = [
    "Batch",
    "Decided",
    "Policy",
    "Settings",
    "Shortlist",
    "Validation",
    "capacity_groups",
    "check_before_search",
    "far_from_focus",
    "group_numbers",
    "next_best",
    "positive_class",
]
