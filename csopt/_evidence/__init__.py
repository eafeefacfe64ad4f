"""A model beside its baselines on rows that it has not seen."""
