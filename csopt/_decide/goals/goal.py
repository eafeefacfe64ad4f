"""What every goal tells the search, the model and the evidence, and the goals by name."""

from __future__ import annotations

import math
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.calibration import Calibrator
from csopt._base.records import Scale, Scores, TrialRecord
from csopt._base.result import Result, Test
from csopt._base.spec import RunSpec, TaskSpec
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.split import Splits
    from csopt._data.table.target import Target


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
    """What a goal may do with a candidate before it is cross-validated."""

    rows: Dataset
    splits: Splits
    backend: str
    flexible: bool
    """Whether it fits its training rows so well that their errors say nothing."""
    gives_probabilities: bool
    loss_uses_costs: bool

    def fit(self, reweighting: Reweighting, earlier: Sequence[Any], warm: Any = None) -> TriedFit:
        """Fit the fold that follows the `earlier` fits, perhaps starting from `warm`."""

    def training_margins(self, fit: Any) -> Array:
        """The margins of the first fold's training rows."""

    def is_out_of_time(self) -> bool:
        """Whether another fit would leave too little time for all the folds."""


@dataclass(frozen=True)
class Steering:
    reweighting: Reweighting = field(default_factory=Reweighting)
    made: Sequence[Any] = ()
    """The first folds, if they are fitted with `reweighting` already."""
    report: dict[str, Any] | None = None
    """Stored with the trial's scores."""
    tried: Sequence[tuple[Any, Array]] = ()
    """For each of the report's `fits`: its fit to the first fold, and the costs it decides by."""


@dataclass(frozen=True)
class Forecast:
    """Labelled rows, with calibrated probabilities from models that did not train on them."""

    proba: Array
    labels: Array
    costs: Array
    weights: Array | None


@dataclass(frozen=True)
class Rule:
    """The costs whose cheapest decision serves a goal best."""

    costs: Array
    metrics: dict[str, float] = field(default_factory=dict)
    """Numbers that describe the costs, such as `t`."""
    report: dict[str, Any] = field(default_factory=dict)
    """How they were found, as in `Steering.report`."""


class Goal(ABC):
    """A subclass in a module of this package is found by its `name`, which is the task's."""

    name: ClassVar[str]
    uses_costs: ClassVar[bool] = False
    """Whether it is judged by the user's prices, rather than choosing costs of its own."""
    own_keys: ClassVar[tuple[str, ...]] = ()
    """The keys under `task` that no other goal takes."""
    has_floor: ClassVar[bool] = False
    """Whether a baseline that is not tuned for it could score well by breaking its floor."""
    baseline_titles: ClassVar[Mapping[str, str]] = {
        "cost_blind": "predicting the likeliest class",
        "cross_entropy": "cross-entropy with a tuned threshold",
    }

    @classmethod
    @abstractmethod
    def of(cls, spec: RunSpec, target: Target, rows: Dataset) -> Goal:
        """The goal that the settings describe, for these training rows."""

    @classmethod
    @abstractmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Goal: ...

    @classmethod
    def needs_positive(cls, task: TaskSpec) -> bool:
        """Whether it matters which of two classes is positive."""
        return False

    def with_function(self, function: Any) -> Self:
        """A stored goal with the user's own measure, which is never stored, back in place."""
        return self

    def to_json(self) -> dict[str, Any]:
        """What it takes to judge a saved model."""
        return {"name": self.name}

    def identity(self) -> dict[str, Any]:
        """The settings that must not change when a study is resumed."""
        return {"task": self.name}

    @property
    @abstractmethod
    def scale(self) -> Scale: ...

    @abstractmethod
    def tally(self, labels: Array, decisions: Array, costs: Array) -> Any:
        """Terms for each row, (n, m), whose weighted sums are all that the score depends on."""

    @abstractmethod
    def score_of(self, sums: Array) -> Array:
        """The score of each row of `sums`, (r, m)."""

    def score(self, labels: Array, decisions: Array, costs: Array, weights: Array | None) -> float:
        weights = np.ones(len(labels)) if weights is None else weights
        return float(self.score_of(weights[None] @ self.tally(labels, decisions, costs))[0])

    @abstractmethod
    def rule(self, forecast: Forecast) -> Rule: ...

    @abstractmethod
    def criterion(self, forecast: Forecast) -> float:
        """What the search minimises: a smoothed cost, or one minus a smoothed score."""

    @abstractmethod
    def constant(self, rows: Dataset) -> int:
        """The best decision to give to every row."""

    def in_words(self, score: str, interval: str = "") -> str:
        """What follows "the model" in a verdict."""
        return f"scores {score}{interval} in {self.scale.title}"

    def figures(self, rows: Dataset, decisions: Array, units: Array) -> Test:
        """Further fields of a test's result. Rows of one unit may depend on each other."""
        return {}

    def remarks(self, test: Test) -> list[str]:
        """Those figures in a verdict."""
        if test.get("lower_bound") is None:
            return []
        lowest = math.floor(test["lower_bound"] * 1000) / 1000
        return [f"With 95% confidence it scores at least {lowest:.3f} on new data of this kind."]

    def counted_classes(self) -> list[int] | None:
        """The classes whose precision and recall it is made of."""
        return None

    def check(self, rows: Dataset, splits: Splits) -> None:  # noqa: B027
        """Refuse folds that cannot measure this goal."""

    def steer(self, trial: Trial) -> Steering:
        """Choose the costs that a candidate trains with, by fitting it if need be."""
        return Steering()

    def reweighting(self, scores: Scores) -> Reweighting:
        """How to refit a trial that `steer` guided."""
        return Reweighting()

    def sections(self, best: TrialRecord, rule: Rule, *, blended: bool) -> Result:
        """Further sections of the result, such as `bound`."""
        return {}


def calibrated(trial: Trial, fits: Sequence[TriedFit]) -> Forecast:
    """What fits to the first folds say of those folds' validation rows."""
    valid = np.concatenate([valid for _, valid in trial.splits.pairs[: len(fits)]])
    rows, margins = trial.rows, np.concatenate([fit.valid_margins for fit in fits])
    labels, weights = rows.labels[valid], None if rows.weights is None else rows.weights[valid]
    proba = Calibrator.fit(margins, labels, weights).proba(margins)
    return Forecast(proba, labels, rows.costs, weights)


def ratio(sums: Array) -> Array:
    """The first column over the second; 0 where that is 0."""
    above, below = sums.T
    return np.divide(above, below, out=np.zeros(len(sums)), where=below > 0)


def goal_named(name: str) -> type[Goal]:
    if name not in _goals():
        raise CsoptError(f"task.name cannot be {name!r}. {choices_hint(name, _goals())}")
    return _goals()[name]


def goal_from_json(stored: Mapping[str, Any]) -> Goal:
    return goal_named(stored["name"]).from_json(stored)


@cache
def _goals() -> dict[str, type[Goal]]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return {kind.name: kind for kind in Goal.__subclasses__()}
