"""A fitted scikit-learn classifier as a model. It sees the user's rows as they were given."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._errors import CsoptError
from csopt.protocols import Array

WRAPPED = "estimator"
# Trees and neighbours answer 0 and 1, which no calibration could move.
_SMALLEST_PROBABILITY = 1e-6
_UNSEEN_MARGIN = -30.0


@dataclass(frozen=True)
class WrappedModel:
    estimator: Any
    seen: Array
    """For each class, whether training had it. The estimator numbers those from 0."""

    def margins(self, features: Any) -> Array:
        estimator = self.estimator
        if hasattr(estimator, "predict_proba"):
            scores = np.log(np.maximum(estimator.predict_proba(features), _SMALLEST_PROBABILITY))
        elif hasattr(estimator, "decision_function"):
            scores = np.asarray(estimator.decision_function(features))
            if scores.ndim == 1:
                scores = np.column_stack([np.zeros(len(scores)), scores])
        else:
            scores = np.asarray(estimator.predict(features))[:, None] == range(self.seen.sum())
        margins = np.full((len(scores), len(self.seen)), _UNSEEN_MARGIN)
        margins[:, self.seen] = scores
        return margins

    def arrays(self) -> Mapping[str, Array]:
        try:
            pickled = pickle.dumps(self.estimator)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise CsoptError(
                f"The wrapped estimator cannot be pickled ({error}). Replace its lambdas and "
                "local classes with ones defined at the top of a module."
            ) from error
        return {"pickle": np.frombuffer(pickled, np.uint8), "seen": self.seen}


class Unpickler:
    """The part of the backend that a saved model needs. Loading runs code from the file."""

    def load(self, arrays: Mapping[str, Array]) -> WrappedModel:
        try:
            estimator = pickle.loads(arrays["pickle"].tobytes())
        except (ImportError, AttributeError) as error:
            raise CsoptError(
                f"The wrapped estimator needs code that is missing here ({error}). Install the "
                "packages that it was saved with."
            ) from error
        return WrappedModel(estimator, arrays["seen"])
