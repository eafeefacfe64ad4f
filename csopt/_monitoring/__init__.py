"""Unlabelled rows compared with those that a model was trained on."""
