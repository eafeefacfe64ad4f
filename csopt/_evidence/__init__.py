"""A model beside its baselines on rows that it has not seen."""

from csopt._evidence.comparison import judge
from csopt._evidence.contest import Contest
from csopt._evidence.intervals import Bootstrap

__all__ = ["Bootstrap", "Contest", "judge"]
