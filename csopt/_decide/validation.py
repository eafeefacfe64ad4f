"""What a model remembers of the rows that it was validated on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csopt._base.math.costs import class_priors, regrets
from csopt._base.math.smoothing import log_loss
from csopt._decide.goals.goal import Forecast
from csopt.protocols import Array

_LEARNT_BY_HEART = 0.95


@dataclass(frozen=True)
class Validation:
    """Training rows, each with its calibrated probabilities from a fold that left it out."""

    proba: Array
    labels: Array
    costs: Array
    weights: Array | None = None
    groups: Array | None = None
    refitted: Array | None = None
    """The final model's own probabilities for these rows, if it is not the folds' models."""
    n_summarised: int = 0
    """If the rows are gone, how many there were. One made-up row then stands for each class."""

    def to_state(self) -> dict[str, Any]:
        return {
            "proba": self.proba,
            "labels": self.labels,
            "costs": self.costs,
            "weights": self.weights,
            "groups": self.groups,
            "refitted": self.refitted,
            "n_summarised": self.n_summarised,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Validation:
        keys = ("proba", "labels", "costs", "weights", "groups", "refitted")
        return replace(
            cls(*(state[key] for key in keys)), n_summarised=state.get("n_summarised", 0)
        )

    def summary(self) -> Validation:
        """The class balance and some mean costs, and nothing of any single row."""
        priors, costs = self.priors, self.costs
        if costs.ndim == 3:
            # Averaged in the order of their proportions, they still show whether those differ.
            shapes = regrets(costs).reshape(len(costs), -1)
            keys = shapes @ np.sqrt(np.arange(shapes.shape[1])) / shapes.sum(axis=1).clip(1e-300)
            parts = np.array_split(np.argsort(keys.round(9), kind="stable"), len(priors))
            costs = np.array([costs[rows].mean(axis=0) for rows in parts])
        labels = np.arange(len(priors))
        return Validation(np.eye(len(priors)), labels, costs, priors, n_summarised=len(self.labels))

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
        own, held = (log_loss(p, self.labels, self.weights) for p in (self.refitted, self.proba))
        return self.refitted if own > _LEARNT_BY_HEART * held else self.proba

    def readings(self, label: int, threshold: float) -> list[float]:
        """A threshold on `proba`, and the final model's that flags as many of these rows.

        A refit may score on another scale than the folds did, above all with the Bregman loss.
        """
        n_below = np.count_nonzero(self.proba[:, label] < threshold)
        if self.refitted is None or not np.isfinite(threshold):
            return [threshold]
        return [threshold, float(np.partition(self.refitted[:, label], n_below)[n_below])]
