"""The feature step: from typed columns to the matrix that a learner trains on."""

from csopt._features.encoder import Encoder

__all__ = ["Encoder"]
