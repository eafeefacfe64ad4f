"""One candidate's search over t, made on as few folds as can steer it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from csopt._base.math.costs import zero_one
from csopt._base.math.link import softmax
from csopt._decide.cone.fmeasure import Errors, FMeasure
from csopt._decide.cone.t_search import noise_of, search_t
from csopt._decide.goals.goal import Forecast, Reweighting, Steering, Trial, TriedFit, calibrated
from csopt.protocols import Array, Strategy

_POSITIVES_TO_STEER = 100


def reweighting_at(measure: FMeasure, t: float, class_weights: list[float] | None) -> Reweighting:
    """a(t) as class weights if there are any, else as the costs of the loss."""
    if class_weights is None:
        return Reweighting(costs=measure.costs(t))
    return Reweighting(class_weights=np.array(class_weights))


class FitsOverT:
    """A stiff learner is steered by the first fold's training rows, which gives a true bound.

    A flexible one makes no errors there, so it is steered by validation rows.
    """

    def __init__(self, measure: FMeasure, trial: Trial) -> None:
        self.measure, self.trial = measure, trial
        self.n_folds = self._folds_to_validate() if trial.flexible else 1
        pairs = trial.splits.pairs[: self.n_folds]
        rows = np.concatenate([valid if trial.flexible else train for train, valid in pairs])
        self.labels = trial.rows.labels[rows]
        self.weights = None if trial.rows.weights is None else trial.rows.weights[rows]
        self.tried: list[float] = []
        self.fits: list[list[TriedFit]] = []
        """For each t tried, its fits to the steering folds."""

    def search(
        self,
        strategy: Strategy,
        epsilon: float | None,
        criterion: Callable[[Forecast], float] | None,
        wording: Mapping[str, Any],
    ) -> Steering:
        """The best fit is that of the lowest `criterion`, if given, else of the highest F."""
        trial, totals = self.trial, self.measure.totals(self.labels, self.weights)
        found = search_t(
            self._fit_at, strategy, totals, epsilon=epsilon, out_of_time=trial.is_out_of_time
        )
        best = self._steadiest(criterion) if criterion else found.best()[0]
        t, weights = self.tried[best], self._class_weights(self.tried[best])
        models = f"{trial.backend} model with these hyperparameters"
        report = found.report(
            self._rows_in_words(), models, estimate=trial.flexible, noise=self.noise(), **wording
        )
        return Steering(
            reweighting_at(self.measure, t, weights),
            self.fits[best],
            report | {"t": t, "class_weights": weights, "best_fit": best},
            [(fits[0], self._own_costs(t)) for t, fits in zip(self.tried, self.fits, strict=True)],
        )

    def noise(self) -> float:
        return noise_of(self._n_positive(self.labels))

    def _steadiest(self, criterion: Callable[[Forecast], float]) -> int:
        """Judge the fits as trials are judged: the peak of a counted F turns on a few rows."""
        if len(self.fits) == 1:
            return 0
        for _ in range(self.n_folds, self._folds_to_validate()):
            if self.trial.is_out_of_time():
                break
            for t, fits in zip(self.tried, self.fits, strict=True):
                fits.append(
                    self.trial.fit(reweighting_at(self.measure, t, self._class_weights(t)), fits)
                )
        return int(np.argmin([criterion(calibrated(self.trial, fits)) for fits in self.fits]))

    def _fit_at(self, t: float) -> Errors:
        trial, reweighting = self.trial, reweighting_at(self.measure, t, self._class_weights(t))
        nearest = self.fits[np.abs(np.subtract(self.tried, t)).argmin()] if self.fits else []
        fits: list[TriedFit] = []
        for fold in range(self.n_folds):
            fits.append(trial.fit(reweighting, fits, nearest[fold] if nearest else None))
        self.tried.append(t)
        self.fits.append(fits)
        if trial.flexible:
            margins = np.concatenate([fit.valid_margins for fit in fits])
        else:
            margins = trial.training_margins(fits[0])
        if trial.gives_probabilities:
            picks, scores = self.measure.flags_of_proba(softmax(margins), t)
        else:
            # It decides by its highest score, with the class weights left in.
            picks, scores = self.measure.flags_of_margins(
                margins - reweighting.offset(margins.shape[1])
            )
        return self.measure.scored_errors(self.labels, picks, scores, self.weights)

    def _own_costs(self, t: float) -> Array:
        """The costs whose cheapest decision is the fit's own."""
        if self.trial.gives_probabilities:
            return self.measure.costs(t)
        return self.measure.class_weights(t)[:, None] * zero_one(self.measure.n_classes)

    def _class_weights(self, t: float) -> list[float] | None:
        if self.trial.loss_uses_costs:
            return None
        weights, rows = self.measure.class_weights(t), self.trial.rows
        # With a mean weight of 1, a penalty means the same at every t.
        return (weights / np.average(weights[rows.labels], weights=rows.weights)).tolist()

    def _folds_to_validate(self) -> int:
        labels, splits = self.trial.rows.labels, self.trial.splits
        seen = np.cumsum([self._n_positive(labels[valid]) for _, valid in splits.pairs])
        return int(np.searchsorted(seen, min(_POSITIVES_TO_STEER, seen[splits.n_folds - 1]))) + 1

    def _n_positive(self, labels: Array) -> int:
        return int(np.count_nonzero(labels != self.measure.background))

    def _rows_in_words(self) -> str:
        kind = "validation" if self.trial.flexible else "training"
        folds = "fold" if self.n_folds == 1 else f"{self.n_folds} folds"
        return f"the {len(self.labels):,} {kind} rows of the first {folds}"
