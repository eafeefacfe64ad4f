"""Trials of a search for the highest F-measure. Each holds one search over t."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from csopt._core.calibration import Calibrator
from csopt._core.costs import cheapest
from csopt._core.f_rule import decision_t, smoothed_f
from csopt._core.fmeasure import FMeasure
from csopt._core.labels import Label, find_label
from csopt._core.smoothing import log_loss
from csopt._core.strategies import load_strategy
from csopt._core.t_search import check_epsilon
from csopt._data.dataset import Dataset
from csopt._errors import CsoptError, choices_hint
from csopt._model.predictor import Component
from csopt._records import Scores, TrialRecord
from csopt._search.fits_over_t import FitsOverT, training_at
from csopt._search.folds import Folds, Training, mean_settled
from csopt._search.job import Limits, Outcome, Proposal
from csopt._search.task import Conclusion, TrialModel
from csopt._spec import ComponentSpec, TaskSpec
from csopt.protocols import Array


class FMeasureTask:
    def __init__(
        self,
        task: TaskSpec,
        strategy: ComponentSpec,
        data: Dataset,
        positive: int | None,
        classes: Sequence[Label],
    ) -> None:
        self.background = background_class(task.background, data, positive, classes)
        self.measure = FMeasure(task.beta, data.n_classes, self.background)
        check_epsilon(task.epsilon)
        self.epsilon = task.epsilon
        self.strategy = load_strategy(strategy.name, strategy.params)
        self.strategy_spec = strategy
        if self.measure.totals(data.labels, data.weights).positives <= 0:
            raise CsoptError(
                "No training row is positive, so there is no F-measure to raise. "
                "Check dataset.positive, and the weights if there are any."
            )

    def identity(self) -> dict[str, Any]:
        return {
            "task": "fmeasure",
            "beta": float(self.measure.beta),
            "background": self.measure.background,
            "epsilon": self.epsilon,
            "strategy": asdict(self.strategy_spec),
        }

    def check(self, folds: Folds) -> None:
        """Refuse folds that cannot measure F."""
        data = folds.data
        positive = data.labels != self.measure.background
        if data.weights is not None:
            positive &= data.weights > 0
        # Groups or time may leave one fold without any; that is fine, as folds are scored together.
        needed = round(len(folds) / folds.repeats)
        validated = positive[np.unique(folds.rows)].sum()
        if validated < needed or not positive[folds.splits.pairs[0][0]].any():
            raise CsoptError(
                f"{positive.sum()} positive rows are too few for {folds.splits.description}: "
                "each fold needs some to learn from and one to measure F on. "
                "Bring more positive rows, or lower search.folds."
            )

    def evaluate(self, folds: Folds, proposal: Proposal, limits: Limits) -> Outcome:
        candidate = proposal.candidate
        end = time.monotonic() + limits.seconds
        over_t = FitsOverT(self.measure, folds, candidate, limits.n_threads, end)
        report = over_t.search(self.strategy, self.epsilon)
        training = training_at(self.measure, report["t"], report["class_weights"])
        fits = list(over_t.fits[report["best_fit"]])
        steps: list[float] = []
        stopped = None
        for fold in range(len(folds)):
            if fold == len(fits):
                fits.append(over_t.fit(fold, training, fits_left=len(folds) - fold))
            margins = np.concatenate([fit.valid_margins for fit in fits[: fold + 1]])
            labels = folds.labels[: len(margins)]
            weights = None if folds.weights is None else folds.weights[: len(margins)]
            trusted = candidate.loss == "cross_entropy"
            calibrator = Calibrator.fit(margins, labels, weights, trusted=trusted)
            proba = calibrator.proba(margins)
            t = decision_t(self.measure, proba, labels, weights)
            steps.append(1 - smoothed_f(self.measure, t, proba, labels, weights))
            if fold + 1 == len(folds) or fold + 1 < len(fits):
                continue
            if fold < len(proposal.prune_above) and steps[-1] > proposal.prune_above[fold]:
                stopped = f"worse than the median after {fold + 1} of {len(folds)} folds"
            elif time.monotonic() > end and not limits.must_finish:
                stopped = "the time budget ran out"
            if stopped:
                break
        costs = self.measure.costs(t)
        decisions = cheapest(proba, costs)
        edges = np.cumsum([len(fit.valid_margins) for fit in fits])[:-1]
        scores = Scores(
            value=steps[-1],
            steps=steps,
            fold_scores=[
                self.measure.score(
                    labels[part], decisions[part], None if weights is None else weights[part]
                )
                for part in np.split(np.arange(len(labels)), edges)
            ],
            metrics={
                "cv_f_measure": self.measure.score(labels, decisions, weights),
                "cv_log_loss": log_loss(proba, labels, weights),
                "t": t,
            },
            curve=[float(value) for value in fits[0].fit.curve],
            settled=mean_settled([fit.fit for fit in fits]),
            t_search=report,
        )
        as_fitted = Calibrator.identity(self.measure.n_classes)
        by_fit = tuple(
            (Component((made[0].member,), as_fitted), self.measure.costs(row["t"]))
            for made, row in zip(over_t.fits, report["fits"], strict=True)
        )
        component = Component(tuple(fit.member for fit in fits), calibrator)
        return Outcome(scores, stopped, TrialModel(component, proba, costs, by_fit))

    def training(self, record: TrialRecord) -> Training:
        report = _t_search(record)
        return training_at(self.measure, report["t"], report["class_weights"])

    def conclude(
        self, folds: Folds, best: TrialRecord, model: TrialModel, blend: Array | None
    ) -> Conclusion:
        proba = model.proba if blend is None else blend
        t = decision_t(self.measure, proba, folds.labels, folds.weights)
        costs = self.measure.costs(t)
        reached = self.measure.score(folds.labels, cheapest(proba, costs), folds.weights)
        bound = {key: value for key, value in _t_search(best).items() if key != "class_weights"}
        bound["steps"] = bound.pop("fits")
        bound |= {"trial": best.number, "strategy": self.strategy_spec.name}
        if blend is not None:
            bound["note"] += f" It is about trial {best.number} alone, not the final blend."
        return Conclusion({"cv_f_measure": reached, "t": t}, costs, {"bound": bound})


def background_class(
    given: Any, data: Dataset, positive: int | None, classes: Sequence[Label]
) -> int:
    """The class that F leaves out: the one named, else the negative, else the largest."""
    if given is None:
        if positive is not None:
            return 1 - positive
        return int(np.bincount(data.labels, data.weights).argmax())
    found = find_label(given, classes)
    if found is None:
        raise CsoptError(
            f"task.background={given!r} is not a class. {choices_hint(given, classes)}"
        )
    if found == positive:
        raise CsoptError(
            f"task.background={given!r} is the positive class, which F cannot leave out. "
            "Drop task.background, or name another dataset.positive."
        )
    return found


def _t_search(record: TrialRecord) -> dict[str, Any]:
    assert record.scores is not None
    assert record.scores.t_search is not None
    return record.scores.t_search
