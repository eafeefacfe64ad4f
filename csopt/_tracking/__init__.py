"""The mirror of a study in MLflow; the only importer of MLflow."""

from csopt._tracking.internals import without_autologging
from csopt._tracking.opening import log_drift, open_tracker, prepare
from csopt._tracking.tracker import Tracker
from csopt._tracking.ui import serve

__all__ = ["Tracker", "log_drift", "open_tracker", "prepare", "serve", "without_autologging"]
