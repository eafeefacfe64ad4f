"""A saved model applied to files."""

from csopt._scoring.evaluation import evaluate
from csopt._scoring.monitoring import monitor
from csopt._scoring.prediction import predict

__all__ = ["evaluate", "monitor", "predict"]
