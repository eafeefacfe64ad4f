"""From probabilities to decisions, under a class balance, floors and limits."""

from csopt._decide.capacity import Shortlist, next_best
from csopt._decide.constraints import Constraints
from csopt._decide.focus import far_from_focus
from csopt._decide.policy import Batch, Decided, Policy, group_numbers
from csopt._decide.settings import (
    Settings,
    batch_size,
    capacity_groups,
    positive_class,
    settings_for,
)
from csopt._decide.terms import FORBIDDEN, Terms
from csopt._decide.validation import Validation

__all__ = [
    "FORBIDDEN",
    "Batch",
    "Constraints",
    "Decided",
    "Policy",
    "Settings",
    "Shortlist",
    "Terms",
    "Validation",
    "batch_size",
    "capacity_groups",
    "far_from_focus",
    "group_numbers",
    "next_best",
    "positive_class",
    "settings_for",
]
