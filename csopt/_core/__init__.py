"""Costs, decisions, losses, F-measure and bounds, on NumPy alone."""
