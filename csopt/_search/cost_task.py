"""Trials of a search for the least cost."""

import time
from typing import Any

import numpy as np

from csopt._core.calibration import Calibrator
from csopt._core.costs import cheapest, costs_of_rows, paid
from csopt._core.smoothing import log_loss, smoothed_cost
from csopt._model.predictor import Component
from csopt._records import Scores, TrialRecord
from csopt._search.folds import FoldFit, Folds, Training, mean_settled
from csopt._search.job import Limits, Outcome, Proposal
from csopt._search.task import Conclusion, TrialModel
from csopt.protocols import Array


class CostTask:
    background = None

    def identity(self) -> dict[str, Any]:
        return {"task": "cost"}

    def check(self, folds: Folds) -> None:
        """A cost can be measured on any fold."""

    def evaluate(self, folds: Folds, proposal: Proposal, limits: Limits) -> Outcome:
        candidate = proposal.candidate
        end = time.monotonic() + limits.seconds
        fits: list[FoldFit] = []
        steps: list[float] = []
        stopped = None
        for fold in range(len(folds)):
            # An even share of the time left lets a slow trial finish, with shorter fits.
            deadline = time.monotonic() + (end - time.monotonic()) / (len(folds) - fold)
            fits.append(folds.fit(candidate, fold, n_threads=limits.n_threads, deadline=deadline))
            margins = np.concatenate([fit.valid_margins for fit in fits])
            labels, costs, weights = _first_rows(folds, len(margins))
            trusted = candidate.loss == "cross_entropy"
            calibrator = Calibrator.fit(margins, labels, weights, trusted=trusted)
            proba = calibrator.proba(margins)
            steps.append(smoothed_cost(proba, labels, costs, weights))
            if fold + 1 == len(folds):
                break
            if fold < len(proposal.prune_above) and steps[-1] > proposal.prune_above[fold]:
                stopped = f"worse than the median after {fold + 1} of {len(folds)} folds"
            elif time.monotonic() > end and not limits.must_finish:
                stopped = "the time budget ran out"
            if stopped:
                break
        by_row = paid(labels, cheapest(proba, costs), costs)
        edges = np.cumsum([len(fit.valid_margins) for fit in fits])[:-1]
        shares = np.split(np.ones(len(labels)) if weights is None else weights, edges)
        scores = Scores(
            value=steps[-1],
            steps=steps,
            fold_scores=[
                float(part @ share / (share.sum() or 1.0))
                for part, share in zip(np.split(by_row, edges), shares, strict=True)
            ],
            metrics={
                "cv_cost": float(np.average(by_row, weights=weights)),
                "cv_log_loss": log_loss(proba, labels, weights),
            },
            curve=[float(value) for value in fits[0].fit.curve],
            settled=mean_settled([fit.fit for fit in fits]),
        )
        members = tuple(fit.member for fit in fits)
        return Outcome(scores, stopped, TrialModel(Component(members, calibrator), proba))

    def training(self, record: TrialRecord) -> Training:
        return Training()

    def conclude(
        self, folds: Folds, best: TrialRecord, model: TrialModel, blend: Array | None
    ) -> Conclusion:
        decisions = cheapest(model.proba if blend is None else blend, folds.costs)
        by_row = paid(folds.labels, decisions, folds.costs)
        return Conclusion({"cv_cost": float(np.average(by_row, weights=folds.weights))})


def _first_rows(folds: Folds, count: int) -> tuple[Array, Array, Array | None]:
    seen = slice(count)
    weights = None if folds.weights is None else folds.weights[seen]
    return folds.labels[seen], costs_of_rows(folds.costs, seen), weights
