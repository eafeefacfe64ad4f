"""A run: settings in; a folder, MLflow runs and a report out."""

from csopt._workflow.runner import run

__all__ = ["run"]
