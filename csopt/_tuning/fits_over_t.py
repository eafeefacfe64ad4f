"""One candidate's search over t, made on as few folds as can steer it."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

from csopt._cone import Errors, FMeasure, search_t
from csopt._math import softmax, zero_one
from csopt._model import Component, Member
from csopt._study import Proposal
from csopt._tuning.fold_walk import fold_deadline, settled_by
from csopt._tuning.folds import FoldFit, Folds, Training
from csopt.protocols import Array, Params, Strategy

_POSITIVES_TO_STEER = 100


def training_at(measure: FMeasure, t: float, class_weights: list[float] | None) -> Training:
    """a(t) as class weights if there are any, else as the costs of the loss."""
    if class_weights is None:
        return Training(costs=measure.costs(t))
    return Training(class_weights=np.array(class_weights))


class FitsOverT:
    """A stiff learner is steered by the first fold's training rows, which gives a true bound.

    A flexible one makes no errors there, so it is steered by validation rows.
    """

    def __init__(
        self, measure: FMeasure, folds: Folds, proposal: Proposal, n_threads: int, end: float
    ) -> None:
        self.measure, self.folds, self.proposal = measure, folds, proposal
        self.candidate = proposal.candidate
        self.n_threads, self.end = n_threads, end
        self.backend = folds.backend(self.candidate.backend)
        self.n_folds = self._folds_to_steer()
        pairs = folds.splits.pairs[: self.n_folds]
        rows = np.concatenate([valid if self.backend.flexible else train for train, valid in pairs])
        self.labels = folds.data.labels[rows]
        self.weights = None if folds.data.weights is None else folds.data.weights[rows]
        self.totals = measure.totals(self.labels, self.weights)
        self.tried: list[float] = []
        self.fits: list[list[FoldFit]] = []
        """For each t tried, its fits to the steering folds."""
        self._seconds_per_fit = 0.0

    def search(self, strategy: Strategy, epsilon: float | None) -> dict[str, Any]:
        """The search's report, with the `t` and `class_weights` that the other folds train with."""
        found = search_t(
            self._fit_at, strategy, self.totals, epsilon=epsilon, out_of_time=self._out_of_time
        )
        t = self.tried[found.best()[0]]
        models = f"{self.candidate.backend} model with these hyperparameters"
        report = found.report(self._rows_in_words(), models, estimate=self.backend.flexible)
        return report | {"t": t, "class_weights": self._class_weights(t)}

    def noise(self) -> float:
        """About half the standard error of F on the steering rows."""
        return 0.25 / math.sqrt(max(self._n_positive(self.labels), 1))

    def fit(
        self,
        training: Training,
        fold: int,
        deadline: float,
        settled: Params,
        warm: Member | None = None,
    ) -> FoldFit:
        started = time.monotonic()
        fit = self.folds.fit(
            self.candidate,
            fold,
            training,
            n_threads=self.n_threads,
            deadline=deadline,
            warm=warm,
            settled=settled,
        )
        self._seconds_per_fit = time.monotonic() - started
        return fit

    def models(self) -> tuple[tuple[Component, Array], ...]:
        """For each t tried: its model of the first fold, uncalibrated, and its costs."""
        return tuple(
            (Component.uncalibrated(fits[0].member), self._own_costs(t))
            for t, fits in zip(self.tried, self.fits, strict=True)
        )

    def _fit_at(self, t: float) -> Errors:
        training = training_at(self.measure, t, self._class_weights(t))
        nearest = self.fits[np.abs(np.subtract(self.tried, t)).argmin()] if self.fits else []
        fits: list[FoldFit] = []
        for fold in range(self.n_folds):
            deadline = fold_deadline(self.end, len(self.folds) - fold)
            warm = nearest[fold].member if nearest else None
            settled = settled_by(self.folds, self.proposal, fits)
            fits.append(self.fit(training, fold, deadline, settled, warm))
        self.tried.append(t)
        self.fits.append(fits)
        member = fits[0].member
        if self.backend.flexible:
            margins = np.concatenate([fit.valid_margins for fit in fits])
        else:
            features = self.folds.encoded(self.candidate.backend, 0).train.features
            margins = member.model.margins(features) + member.offset
        if self.backend.own_loss == "hinge":
            # Its scores are not probabilities, so it decides by the highest.
            picks, scores = self.measure.flags_of_margins(margins - member.offset)
        else:
            picks, scores = self.measure.flags_of_proba(softmax(margins), t)
        return self.measure.scored_errors(self.labels, picks, scores, self.weights)

    def _own_costs(self, t: float) -> Array:
        """The costs whose cheapest decision is the fit's own."""
        if self.backend.own_loss != "hinge":
            return self.measure.costs(t)
        return self.measure.class_weights(t)[:, None] * zero_one(self.measure.n_classes)

    def _class_weights(self, t: float) -> list[float] | None:
        if self.folds.loss(self.candidate).uses_costs:
            return None
        weights, data = self.measure.class_weights(t), self.folds.data
        # With a mean weight of 1, a penalty means the same at every t.
        return (weights / np.average(weights[data.labels], weights=data.weights)).tolist()

    def _out_of_time(self) -> bool:
        """Whether another t would leave too little time for the other folds."""
        return time.monotonic() + self._seconds_per_fit * len(self.folds) > self.end

    def _folds_to_steer(self) -> int:
        if not self.backend.flexible:
            return 1
        labels = self.folds.data.labels
        seen = np.cumsum([self._n_positive(labels[valid]) for _, valid in self.folds.splits.pairs])
        one_repeat = round(len(self.folds) / self.folds.repeats)
        return int(np.searchsorted(seen, min(_POSITIVES_TO_STEER, seen[one_repeat - 1]))) + 1

    def _n_positive(self, labels: Array) -> int:
        return int(np.count_nonzero(labels != self.measure.background))

    def _rows_in_words(self) -> str:
        kind = "validation" if self.backend.flexible else "training"
        folds = "fold" if self.n_folds == 1 else f"{self.n_folds} folds"
        return f"the {len(self.labels):,} {kind} rows of the first {folds}"
