"""What a model remembers of the rows that it was validated on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from csopt._math import class_priors
from csopt._table import Dataset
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

    @classmethod
    def of(cls, data: Dataset, rows: Array, proba: Array, final: Any) -> Validation:
        """`proba` belongs to `rows` of `data`."""
        part = data.take(rows)
        is_refit = any(len(component.members) == 1 for component in final.components)
        refitted = final.proba(part.features) if is_refit else None
        return cls(proba, part.labels, part.costs, part.weights, part.groups, refitted)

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
