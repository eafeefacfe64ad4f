"""The built-in backends. Each is registered by entry point, and loads only when named."""

from csopt._learners.derivatives import SOFTMAX_DAMPING, Derivatives, link_params, probabilities
from csopt._learners.margin_loss import MarginLoss
from csopt._learners.once import answering_once
from csopt._learners.params import count, number

__all__ = [
    "SOFTMAX_DAMPING",
    "Derivatives",
    "MarginLoss",
    "answering_once",
    "count",
    "link_params",
    "number",
    "probabilities",
]
