"""Losses, cost arithmetic, calibration and blending, on NumPy alone."""
