"""A fitted scikit-learn classifier as a model. It sees the user's rows as they were given."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import cloudpickle
import numpy as np

from csopt._base.errors import CsoptError, listing
from csopt._base.matrices import is_sparse
from csopt._base.notes import Notes
from csopt._data.table.schema import Schema
from csopt.protocols import Array

WRAPPED = "wrapped"
# Trees and neighbours answer 0 and 1, which no calibration could move.
_SMALLEST_PROBABILITY = 1e-6
_UNSEEN_MARGIN = -30.0


@dataclass(frozen=True)
class RawRows:
    """Rows in any form that scikit-learn can index, such as a list of texts."""

    given: Any

    @property
    def shape(self) -> tuple[int, int]:
        shape: Any = getattr(self.given, "shape", None) or (len(self.given),)
        return shape[0], shape[1] if len(shape) > 1 else 1

    def __getitem__(self, rows: Array | slice) -> RawRows:
        from sklearn.utils import _safe_indexing

        return RawRows(_safe_indexing(self.given, rows))


class RawSchema(Schema):
    """Matches a frame's columns to `file_columns` by name, and changes nothing else."""

    def apply(self, X: Any, notes: Notes | None = None) -> RawRows:
        if is_sparse(X):
            return RawRows(X.tocsr())
        wanted, names = list(self.file_columns), list(getattr(X, "columns", ()))
        if wanted and any(isinstance(name, str) for name in names) and names != wanted:
            if missing := [name for name in wanted if name not in names]:
                raise CsoptError(
                    f"The rows lack columns that the model was trained on: {listing(missing)}. "
                    "Add or rename them."
                )
            X = X[wanted]
        return RawRows(X if hasattr(X, "__len__") else np.asarray(X))


@dataclass(frozen=True)
class WrappedModel:
    estimator: Any
    seen: Array
    """For each class, whether training had it. The estimator numbers those from 0."""

    def margins(self, rows: Any) -> Array:
        estimator, features = self.estimator, rows.given
        if objective := objective_of(estimator):
            scores = np.log(objective.proba(estimator, features))
        elif hasattr(estimator, "predict_proba"):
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
            pickled = cloudpickle.dumps(self.estimator)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise CsoptError(
                f"The wrapped estimator cannot be pickled ({error}). Take out what it "
                "holds of open files, connections or locks."
            ) from error
        return {"pickle": np.frombuffer(pickled, np.uint8), "seen": self.seen}


def objective_of(estimator: Any) -> Any:
    """The csopt objective, if any, of a booster or of the one that a pipeline ends in."""
    while hasattr(estimator, "steps"):
        estimator = estimator.steps[-1][1]
    objective = getattr(estimator, "objective", None)
    return objective if hasattr(objective, "decide") else None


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
