"""A model as one graph from raw columns to the decision, written as SQL or as ONNX."""

from csopt._export.columns import Columns
from csopt._export.deciding import Program, program_of
from csopt._export.graph import clip
from csopt._export.learners import EXPORTED, margins_of
from csopt._export.onnx import to_onnx
from csopt._export.probabilities import calibrated, mean_of, pooled
from csopt._export.sql import to_sql

__all__ = [
    "EXPORTED",
    "Columns",
    "Program",
    "calibrated",
    "clip",
    "margins_of",
    "mean_of",
    "pooled",
    "program_of",
    "to_onnx",
    "to_sql",
]
