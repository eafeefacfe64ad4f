"""A model beside its baselines on rows that it has not seen."""

from csopt._evidence.comparison import judge

__all__ = ["judge"]
