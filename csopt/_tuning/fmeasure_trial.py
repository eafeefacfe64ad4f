"""Trials of a search for the highest F-measure. Each holds one search over t."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from csopt._base import ComponentSpec, CsoptError, TaskSpec, TrialRecord, choices_hint
from csopt._cone import Auto, FMeasure, check_epsilon, decision_t, load_strategy, smoothed_f
from csopt._math import Label, cheapest, find_label
from csopt._study import Limits, Outcome, Proposal
from csopt._table import Dataset
from csopt._tuning.fits_over_t import FitsOverT, training_at
from csopt._tuning.fold_walk import walk_folds
from csopt._tuning.folds import Folds, Training
from csopt._tuning.task import Conclusion, TrialModel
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
        self.background = _background_class(task.background, data, positive, classes)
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
        measure, end = self.measure, time.monotonic() + limits.seconds
        over_t = FitsOverT(measure, folds, proposal, limits.n_threads, end)
        strategy = self.strategy
        if isinstance(strategy, Auto) and "tolerance" not in self.strategy_spec.params:
            strategy = replace(strategy, tolerance=over_t.noise())
        report = over_t.search(strategy, self.epsilon)
        training = training_at(measure, report["t"], report["class_weights"])

        def shortfall(proba: Array, labels: Array, weights: Array | None) -> float:
            t = decision_t(measure, proba, weights)
            return 1 - smoothed_f(measure, t, proba, labels, weights)

        fit = partial(over_t.fit, training)
        made = over_t.fits[report["best_fit"]]
        walk = walk_folds(folds, proposal, limits, end, fit, shortfall, made)
        t = decision_t(measure, walk.proba, walk.weights)
        decisions = cheapest(walk.proba, measure.costs(t))

        def f_of(rows: slice) -> float:
            weights = None if walk.weights is None else walk.weights[rows]
            return measure.score(walk.labels[rows], decisions[rows], weights)

        scores = walk.scores("cv_f_measure", f_of, t_search=report)
        scores.metrics["t"] = t
        model = TrialModel(walk.component, walk.proba, measure.costs(t), over_t.models())
        return Outcome(scores, walk.stopped, model)

    def training(self, record: TrialRecord) -> Training:
        report = _t_search(record)
        return training_at(self.measure, report["t"], report["class_weights"])

    def conclude(
        self, folds: Folds, best: TrialRecord, model: TrialModel, blend: Array | None
    ) -> Conclusion:
        proba = model.proba if blend is None else blend
        t = decision_t(self.measure, proba, folds.weights)
        costs = self.measure.costs(t)
        reached = self.measure.score(folds.labels, cheapest(proba, costs), folds.weights)
        bound = {key: value for key, value in _t_search(best).items() if key != "class_weights"}
        bound["steps"] = bound.pop("fits")
        bound |= {"trial": best.number, "strategy": self.strategy_spec.name}
        if blend is not None:
            bound["note"] += f" It is about trial {best.number} alone, not the final blend."
        return Conclusion({"cv_f_measure": reached, "t": t}, costs, {"bound": bound})


def _background_class(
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
