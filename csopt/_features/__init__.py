"""The feature step: from typed columns to the matrix that a learner trains on."""

from csopt._features.encoder import Encoder
from csopt._features.extended import Addition, Encoding, Extended, encode_once, load_encoding
from csopt._features.view import View, inner_splits

__all__ = [
    "Addition",
    "Encoder",
    "Encoding",
    "Extended",
    "View",
    "encode_once",
    "inner_splits",
    "load_encoding",
]
