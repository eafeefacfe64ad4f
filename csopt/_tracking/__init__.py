"""The mirror of a study in MLflow; the only importer of MLflow."""

from csopt._tracking.tracker import Tracker, open_tracker, prepare
from csopt._tracking.ui import serve

__all__ = ["Tracker", "open_tracker", "prepare", "serve"]
