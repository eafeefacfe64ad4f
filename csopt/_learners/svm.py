"""A linear support vector machine, trained by LIBLINEAR."""

import time
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.costs import class_priors, of_true_class, regrets
from csopt._learners.models import SvmModel, centre_of
from csopt._learners.params import number
from csopt.protocols import Array, Choice, Fit, FitRequest, Float, Params, Problem, Rows, Space

# LIBLINEAR's own stopping rule for the dual is 0.1; scikit-learn's takes far longer to no gain.
_SOLVERS: dict[str, dict[str, Any]] = {
    "squared": {"loss": "squared_hinge", "dual": False, "tol": 1e-3},
    "plain": {"loss": "hinge", "dual": True, "tol": 0.1},
}
_MOST_ITERATIONS = 1_000
_SECONDS_PER_VALUE = {"squared": 5e-8, "plain": 3e-9}
_LIGHTEST_CLASS = 1e-3
# Under the squared hinge a score estimates 2p - 1, which is half the log-odds near p = 1/2.
_LOG_ODDS_PER_SCORE = 2.0


class Svm:
    """A linear SVM, each class against the rest. Costs enter as class weights."""

    space: ClassVar[Space] = {
        "C": Float(2.0**-8, 2.0**6, log=True),
        "hinge": Choice(tuple(_SOLVERS)),
    }
    defaults: ClassVar[Params] = {"C": 1.0, "hinge": "squared"}
    encoding: ClassVar[Literal["scaled"]] = "scaled"
    own_loss: ClassVar[str | None] = "hinge"
    flexible: ClassVar[bool] = False

    def declines(self, problem: Problem) -> str | None:
        return None

    def fit(self, request: FitRequest) -> Fit:
        rows = request.train
        weights = np.ones(len(rows.labels)) if rows.weights is None else rows.weights
        priors = class_priors(rows.labels, rows.n_classes, weights)
        slopes, biases = np.zeros((rows.features.shape[1], rows.n_classes)), np.log(priors)
        kept = weights > 0
        if len(np.unique(rows.labels[kept])) < 2:
            return Fit(SvmModel(slopes, biases))
        stakes = _class_stakes(rows, weights)
        stakes /= stakes @ priors
        machine = _machine(request)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            # LIBLINEAR mixes up its classes if all rows of one weigh nothing.
            features = rows.features if kept.all() else rows.features[kept]
            machine.fit(features, rows.labels[kept], (weights * stakes[rows.labels])[kept])
        present = machine.classes_
        signs = np.array([[-0.5, 0.5]]) if len(present) == 2 else np.eye(len(present))
        slopes[:, present] = _LOG_ODDS_PER_SCORE * machine.coef_.T @ signs
        biases[present] = _LOG_ODDS_PER_SCORE * machine.intercept_ @ signs - np.log(stakes[present])
        return Fit(SvmModel(slopes, biases, centre_of(rows)))

    def load(self, arrays: Mapping[str, Array]) -> SvmModel:
        return SvmModel.from_arrays(arrays)


def _machine(request: FitRequest) -> LinearSVC:
    hinge, rows = request.params["hinge"], request.train
    if hinge not in _SOLVERS:
        raise CsoptError(f"svm has no hinge called {hinge!r}. {choices_hint(hinge, _SOLVERS)}")
    # LIBLINEAR cannot be interrupted, so a deadline becomes a number of iterations.
    n_machines = 1 if rows.n_classes == 2 else rows.n_classes
    seconds_each = _SECONDS_PER_VALUE[hinge] * max(rows.features.size, 1) * n_machines
    affordable = (request.deadline - time.monotonic()) / seconds_each
    return LinearSVC(
        C=number(request.params, "C", 1e-12),
        max_iter=int(np.clip(affordable, 2, _MOST_ITERATIONS)),
        random_state=request.seed,
        **_SOLVERS[hinge],
    )


def _class_stakes(rows: Rows, weights: Array) -> Array:
    """The mean regret of each class's decisions. Rows' own costs are left to the decision."""
    by_row = of_true_class(regrets(rows.costs), rows.labels).mean(axis=1)
    totals = np.bincount(rows.labels, weights, rows.n_classes)
    stakes = np.bincount(rows.labels, weights * by_row, rows.n_classes) / np.maximum(totals, 1e-300)
    return np.maximum(stakes, _LIGHTEST_CLASS * stakes.max()) if stakes.any() else stakes + 1
