"""Running and storing trials, with no idea of models; the only importer of Optuna."""
