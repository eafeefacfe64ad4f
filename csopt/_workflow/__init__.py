"""A run: settings in; a folder, MLflow runs and a report out."""

from csopt._workflow.runner import run
from csopt._workflow.tracked import Tracked

__all__ = ["Tracked", "run"]
