"""The search of R and the learning-rate schedule for users' own XGBoost code."""
