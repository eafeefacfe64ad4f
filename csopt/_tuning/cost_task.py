"""Trials of a search for the least cost."""

import time
from typing import Any

import numpy as np

from csopt._base import TrialRecord
from csopt._math import cheapest, costs_of_rows, paid, smoothed_cost
from csopt._study import Limits, Outcome, Proposal
from csopt._tuning.fold_walk import walk_folds
from csopt._tuning.folds import FoldFit, Folds, Training
from csopt._tuning.task import Conclusion, TrialModel
from csopt.protocols import Array, Params


class CostTask:
    background = None

    def identity(self) -> dict[str, Any]:
        return {"task": "cost"}

    def check(self, folds: Folds) -> None:
        """A cost can be measured on any fold."""

    def evaluate(self, folds: Folds, proposal: Proposal, limits: Limits) -> Outcome:
        def fit(fold: int, deadline: float, settled: Params) -> FoldFit:
            return folds.fit(
                proposal.candidate,
                fold,
                n_threads=limits.n_threads,
                deadline=deadline,
                settled=settled,
            )

        def criterion(proba: Array, labels: Array, weights: Array | None) -> float:
            costs = costs_of_rows(folds.costs, slice(len(labels)))
            return smoothed_cost(proba, labels, costs, weights)

        end = time.monotonic() + limits.seconds
        walk = walk_folds(folds, proposal, limits, end, fit, criterion)
        scores = walk.scores("cv_cost", lambda rows: _realised(folds, walk.proba, rows))
        return Outcome(scores, walk.stopped, TrialModel(walk.component, walk.proba))

    def training(self, record: TrialRecord) -> Training:
        return Training()

    def conclude(
        self, folds: Folds, best: TrialRecord, model: TrialModel, blend: Array | None
    ) -> Conclusion:
        proba = model.proba if blend is None else blend
        return Conclusion({"cv_cost": _realised(folds, proba, slice(None))})


def _realised(folds: Folds, proba: Array, rows: slice) -> float:
    """The mean cost of some out-of-fold rows; 0 if they have no weight."""
    costs = costs_of_rows(folds.costs, rows)
    by_row = paid(folds.labels[rows], cheapest(proba[rows], costs), costs)
    weights = np.ones(len(by_row)) if folds.weights is None else folds.weights[rows]
    return float(by_row @ weights / (weights.sum() or 1.0))
