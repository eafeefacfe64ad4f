"""Scorecards: a few conditions on the user's own columns, each worth whole points."""

from csopt._scorecard.cuts import as_moments
from csopt._scorecard.model import Condition, Interval, OneOf, ScorecardModel, as_feature

__all__ = ["Condition", "Interval", "OneOf", "ScorecardModel", "as_feature", "as_moments"]
