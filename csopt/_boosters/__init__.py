"""The loss as an objective for users' own XGBoost and LightGBM code."""
