"""A Hydra sweeper on current Optuna."""
