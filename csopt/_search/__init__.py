"""The one way from training data and a goal to a model: spaces, folds, blends and `tune`."""
