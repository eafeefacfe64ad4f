"""What a model remembers of the rows that it was validated on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from csopt._base.math.costs import class_priors
from csopt._base.math.smoothing import log_loss
from csopt._decide.floors import Scored
from csopt._decide.goals.goal import Forecast
from csopt.protocols import Array

_LEARNT_BY_HEART = 0.95


@dataclass(frozen=True)
class Validation:
    """Training rows, each with its calibrated probabilities from a fold that left it out.

    In a summary, a cell of several rows takes the place of each row.
    """

    proba: Array
    labels: Array
    costs: Array
    weights: Array | None = None
    groups: Array | None = None
    refitted: Array | None = None
    """The final model's own probabilities for these rows, if it is not the folds' models."""
    n_summarised: int = 0
    """Of a summary, how many rows it stands for."""
    squares: Array | None = None
    """What each cell adds to the divisor of Kish's effective size."""
    edges: Array | None = None
    """Each cell's probabilities for setting a floor: they understate those of its own class and
    overstate the others, so that no threshold looks better than on the rows. Without them, a
    summary tells only the class balance and the costs.
    """
    refitted_edges: Array | None = None
    """The final model's reading of each cell's edge for its own class."""

    @property
    def n_rows(self) -> int:
        return self.n_summarised or len(self.labels)

    def scored(self, label: int) -> Scored:
        hits = self.labels == label
        if self.edges is None:
            return Scored(self.proba[:, label], hits, self.weights, self.groups)
        # Only at the edges of the class's own cells is it known how many of its rows are flagged.
        steps = np.unique([0, *self.edges[hits, label]])
        scores = steps[np.searchsorted(steps, self.edges[:, label], side="right") - 1]
        return Scored(scores, hits, self.weights, squares=self.squares)

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.proba, self.labels, self.costs, self.weights)

    @property
    def priors(self) -> Array:
        """The class balance that the probabilities were calibrated to."""
        return class_priors(self.labels, self.proba.shape[1], self.weights)

    @property
    def like_final(self) -> Array:
        """Probabilities that are spread as the final model's will be on new rows.

        A refit's own are, unless it has learnt these rows by heart.
        """
        if self.refitted is None:
            return self.proba
        if self.n_summarised:
            return self.refitted
        own, held = (log_loss(p, self.labels, self.weights) for p in (self.refitted, self.proba))
        return self.refitted if own > _LEARNT_BY_HEART * held else self.proba

    def readings(self, label: int, threshold: float) -> list[float]:
        """A threshold on `proba`, and the final model's that flags as many of these rows.

        A refit may score on another scale than the folds did, above all with the Bregman loss.
        """
        if not np.isfinite(threshold):
            return [threshold]
        if self.edges is not None and self.refitted_edges is not None:
            own = self.labels == label
            scales = np.sort(self.edges[own, label]), np.sort(self.refitted_edges[own])
            return [threshold, float(np.interp(threshold, *scales))]
        if self.refitted is None:
            return [threshold]
        n_below = np.count_nonzero(self.proba[:, label] < threshold)
        return [threshold, float(np.partition(self.refitted[:, label], n_below)[n_below])]
