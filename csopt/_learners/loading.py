"""Fitted models from their arrays."""

from collections.abc import Mapping
from typing import Any

from csopt._base.registry import component
from csopt._learners.boosted import BoostedTrees
from csopt._learners.models import LinearModel, SvmModel
from csopt._learners.network_model import NetworkModel
from csopt._learners.scorecard.model import ScorecardModel
from csopt._learners.trees import ForestModel
from csopt.protocols import Array, Model

# The backends themselves import the libraries that train.
_BUILT_IN: dict[str, Any] = {
    "forest": ForestModel,
    "linear": LinearModel,
    "network": NetworkModel,
    "scorecard": ScorecardModel,
    "svm": SvmModel,
    "xgboost": BoostedTrees,
}


def load_model(backend: str, arrays: Mapping[str, Array]) -> Model:
    if backend in _BUILT_IN:
        return _BUILT_IN[backend].from_arrays(arrays)
    return component("backend", backend)().load(arrays)
