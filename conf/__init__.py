"""Hydra config groups and the bundled example data."""
