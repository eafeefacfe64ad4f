"""The seam between the search and what it optimises: a cost or an F-measure."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from csopt._base import TrialRecord
from csopt._model import Component
from csopt._study import Limits, Outcome, Proposal
from csopt._tuning.folds import Folds, Training
from csopt.protocols import Array


@dataclass(frozen=True)
class TrialModel:
    """The payload of an outcome: the fold models, with a calibrator fitted out of fold."""

    component: Component
    proba: Array
    """Calibrated out-of-fold probabilities, in the order of `Folds.rows`."""
    costs: Array | None = None
    """The costs that this model decides by, if not the data's own."""
    by_fit: tuple[tuple[Component, Array], ...] = ()
    """For each fit over t: its model of the first fold, uncalibrated, and its costs a(t)."""


@dataclass(frozen=True)
class Conclusion:
    """How the final model decides, and how it did out of fold."""

    metrics: dict[str, float]
    """Joins `best` in the result: `cv_cost`, or `cv_f_measure` and `t`."""
    costs: Array | None = None
    """The costs to decide by, if not the data's own."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further sections of the result, such as `bound`."""


class Task(Protocol):
    @property
    def background(self) -> int | None:
        """The class that an F-measure leaves out."""

    def identity(self) -> dict[str, Any]:
        """The settings that must not change on resume."""

    def check(self, folds: Folds) -> None:
        """Refuse folds that cannot measure what this task optimises."""

    def evaluate(self, folds: Folds, proposal: Proposal, limits: Limits) -> Outcome:
        """Cross-validate a candidate. The payload is a `TrialModel`, for a stopped trial too."""

    def training(self, record: TrialRecord) -> Training:
        """How to refit a complete trial to all rows."""

    def conclude(
        self, folds: Folds, best: TrialRecord, model: TrialModel, blend: Array | None
    ) -> Conclusion:
        """`blend` holds the out-of-fold probabilities of the blend, if that is the final model."""
