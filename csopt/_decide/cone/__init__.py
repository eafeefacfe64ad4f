"""The F-measure, its bounds and the search over t, on NumPy alone."""
