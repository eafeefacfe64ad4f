"""The search over hyperparameters; the only importer of Optuna."""
