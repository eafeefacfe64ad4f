"""The mirror of a study in MLflow; the only importer of MLflow."""
