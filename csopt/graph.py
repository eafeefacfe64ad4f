"""The nodes in which a plugin's `to_graph` describes a fitted model or feature step.

Prediction, reasons, ONNX and SQL all read that one description.
"""

from csopt._graph.lookups import Find, Pick
from csopt._graph.nodes import Dense, Formula, Node, Pool, concat
from csopt._graph.runner import run_on
from csopt._graph.tables import Columns
from csopt._graph.trees import Ensemble, Trees

__all__ = [
    "Columns",
    "Dense",
    "Ensemble",
    "Find",
    "Formula",
    "Node",
    "Pick",
    "Pool",
    "Trees",
    "concat",
    "run_on",
]
