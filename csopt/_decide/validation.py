"""What a model remembers of the rows that it was validated on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._math import class_priors
from csopt.protocols import Array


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

    def to_state(self) -> dict[str, Any]:
        return {
            "proba": self.proba,
            "labels": self.labels,
            "costs": self.costs,
            "weights": self.weights,
            "groups": self.groups,
            "refitted": self.refitted,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Validation:
        keys = ("proba", "labels", "costs", "weights", "groups", "refitted")
        return cls(*(state[key] for key in keys))

    @property
    def priors(self) -> Array:
        """The class balance that the probabilities were calibrated to."""
        return class_priors(self.labels, self.proba.shape[1], self.weights)

    def readings(self, label: int, threshold: float) -> list[float]:
        """A threshold on `proba`, and the final model's that flags as many of these rows.

        A refit may score on another scale than the folds did, above all with the Bregman loss.
        """
        n_below = np.count_nonzero(self.proba[:, label] < threshold)
        if self.refitted is None or not np.isfinite(threshold):
            return [threshold]
        return [threshold, float(np.partition(self.refitted[:, label], n_below)[n_below])]
