"""What a goal may do with a candidate before it is cross-validated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.split import Splits


@dataclass(frozen=True)
class Reweighting:
    """How one fit departs from the data's own costs and weights."""

    costs: Array | None = None
    class_weights: Array | None = None
    """Undone in the model's margins, so that they still estimate the true posterior."""

    def offset(self, n_classes: int) -> Array:
        """What undoes the class weights, when added to the margins."""
        if self.class_weights is None:
            return np.zeros(n_classes)
        return -np.log(np.maximum(self.class_weights, 1e-12))


class TriedFit(Protocol):
    @property
    def valid_margins(self) -> Array: ...


class Trial(Protocol):
    rows: Dataset
    splits: Splits
    backend: str
    flexible: bool
    """Whether it fits its training rows so well that their errors say nothing."""
    gives_probabilities: bool
    loss_uses_costs: bool

    def fit(self, tilt: Reweighting, earlier: Sequence[Any], warm: Any = None) -> TriedFit:
        """Fit the fold that follows the `earlier` fits, perhaps starting from `warm`."""

    def training_margins(self, fit: Any) -> Array:
        """The margins of the first fold's training rows."""

    def is_out_of_time(self) -> bool:
        """Whether another fit would leave too little time for all the folds."""


@dataclass(frozen=True)
class Steering:
    tilt: Reweighting = field(default_factory=Reweighting)
    made: Sequence[Any] = ()
    """The first folds, if they are fitted with `tilt` already."""
    report: dict[str, Any] | None = None
    """Stored with the trial's scores."""
    tried: Sequence[tuple[Any, Array]] = ()
    """For each of the report's `fits`: its fit to the first fold, and the costs it decides by."""
