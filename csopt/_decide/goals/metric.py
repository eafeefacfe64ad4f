"""The highest score on any function of the confusion matrix, by a search over costs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import scipy

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.costs import cheapest, class_priors
from csopt._base.math.labels import find_label
from csopt._base.math.smoothing import bandwidth, soft_decisions
from csopt._base.records import Scale, Scores, TrialRecord
from csopt._base.registry import component, installed
from csopt._base.result import Result, Test
from csopt._base.spec import DatasetSpec, RunSpec, TaskSpec
from csopt._decide.goals.goal import Forecast, Goal, Reweighting, Rule, Steering, Trial, calibrated
from csopt._decide.goals.over_costs import CheckedMeasure, search_costs, tidy
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.target import Target

FLOOR_KEYS = {"precision": "at_recall", "recall": "at_precision"}
_MOST_CLASSES_TO_PROBE = 50
_SHARE_WORTH_A_REFIT = 0.05
_LOCAL = (
    "These costs come from a local search on out-of-fold probabilities. Other costs or another "
    "model may score higher."
)


@dataclass(frozen=True)
class HighestScore(Goal):
    metric: str
    title: str
    order: tuple[int, ...]
    """The classes as the measure sees them."""
    registered: bool = True
    function: Any = field(default=None, compare=False)
    """The user's own, which is never stored."""

    name = "metric"
    own_keys = ("metric", "at_recall", "at_precision")
    serves: ClassVar[tuple[str, ...]] = ()
    """In a subclass, the built-in measures that it has a better search for."""
    baseline_titles: ClassVar[Mapping[str, str]] = {
        **Goal.baseline_titles,
        "cross_entropy": "one cross-entropy model with searched costs",
    }

    @classmethod
    def of(cls, spec: RunSpec, target: Target, rows: Dataset) -> HighestScore:
        given: Any = spec.task.metric
        registered = isinstance(given, str)
        if not registered and not callable(given):
            raise CsoptError(
                f"task.metric must name a measure; got {given!r}. "
                f"{choices_hint(given, installed('goal'))}"
            )
        for metric, key in FLOOR_KEYS.items():
            if getattr(spec.task, key) is not None and given != metric:
                raise CsoptError(f"task.{key} goes with task.metric={metric}; drop one of them.")
        function = _built(component("goal", given) if registered else given)
        name = given if registered else getattr(given, "__name__", type(given).__name__)
        name = "custom measure" if name == "<lambda>" else name
        order = _order(spec.dataset, target, name if getattr(function, "ordered", False) else None)
        title = str(getattr(function, "title", name))
        goal = cls(name, title, order, registered, None if registered else function)
        return cls._kind(name, registered)._completed(goal, spec, target, rows)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> HighestScore:
        kind = cls._kind(stored["metric"], stored["registered"])
        common = stored["metric"], stored["title"], tuple(stored["order"]), stored["registered"]
        return kind(*common, **stored["settings"])

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "metric": self.metric,
            "title": self.title,
            "order": list(self.order),
            "registered": self.registered,
            "settings": self._settings(),
        }

    def identity(self) -> dict[str, Any]:
        mine = {"metric": self.metric, "order": list(self.order)}
        return super().identity() | mine | self._settings()

    @classmethod
    def needs_positive(cls, task: TaskSpec) -> bool:
        return cls._kind(str(task.metric), True) is not HighestScore

    def with_function(self, function: Any) -> Self:
        return self if self.registered else replace(self, function=_built(function))

    @property
    def scale(self) -> Scale:
        return Scale(self.title, "score", "cv_score", rises=True)

    @cached_property
    def measure(self) -> CheckedMeasure:
        """Loaded on first use, since deciding needs only the costs."""
        if not self.registered and self.function is None:
            raise CsoptError(
                f"This model was tuned for the Python function {self.metric!r}, which is not "
                "saved with it, so it can decide but not be scored. Apply the function to its "
                "decisions, give costs to judge it by, or register the measure in csopt.goals."
            )
        function = _built(component("goal", self.metric)) if self.registered else self.function
        return CheckedMeasure(self.metric, function, self.order)

    def tally(self, labels: Array, decisions: Array, costs: Array) -> Any:
        size, n_rows = len(self.order), len(labels)
        cells = (np.ones(n_rows), labels * size + decisions, np.arange(n_rows + 1))
        return scipy.sparse.csr_array(cells, (n_rows, size**2))

    def score_of(self, sums: Array) -> Array:
        matrices = sums.reshape(len(sums), len(self.order), -1)
        return np.array([self.measure(each) if each.any() else 0.0 for each in matrices])

    def figures(self, rows: Dataset, decisions: Array, units: Array) -> Test:
        return {"metric": self.metric}

    def rule(self, forecast: Forecast) -> Rule:
        return search_costs(self.measure, forecast)

    def criterion(self, forecast: Forecast) -> float:
        labels, n_rows = forecast.labels, len(forecast.labels)
        shares = soft_decisions(forecast.proba, self.rule(forecast).costs, bandwidth(labels))
        weights = np.ones(n_rows) if forecast.weights is None else forecast.weights
        truth = scipy.sparse.csc_array((weights, labels, np.arange(n_rows + 1)), shares.T.shape)
        return 1 - self.measure(truth @ shares)

    def constant(self, rows: Dataset) -> int:
        counts = np.bincount(rows.labels, rows.weights, rows.n_classes) * 1.0
        scores = [self.measure(np.outer(counts, made)) for made in np.eye(rows.n_classes)]
        return int(np.lexsort((counts, np.round(scores, 9)))[-1])

    def steer(self, trial: Trial) -> Steering:
        """A loss that reads costs gets a guess, then those that its first fit implies."""
        if not trial.loss_uses_costs:
            return Steering()
        rows = trial.rows
        costs = tidy(self._guess(class_priors(rows.labels, rows.n_classes, rows.weights), rows))
        fit = trial.fit(Reweighting(costs), [])
        forecast = calibrated(trial, [fit])
        implied = self.rule(forecast).costs
        changed = cheapest(forecast.proba, implied) != cheapest(forecast.proba, costs)
        rarer = len(changed) - np.bincount(forecast.labels).max()
        if changed.sum() > _SHARE_WORTH_A_REFIT * rarer and not trial.is_out_of_time():
            again = trial.fit(Reweighting(implied), [], fit)
            if self.criterion(calibrated(trial, [again])) < self.criterion(forecast):
                costs, fit = implied, again
        return Steering(Reweighting(costs), [fit], {"trained_with": costs.tolist()})

    def reweighting(self, scores: Scores) -> Reweighting:
        costs = (scores.t_search or {}).get("trained_with")
        return Reweighting(None if costs is None else np.array(costs))

    def sections(self, best: TrialRecord, rule: Rule, *, blended: bool) -> Result:
        return (
            {"cost_search": {"note": _LOCAL, "steps": rule.report["fits"]}} if rule.report else {}
        )

    @classmethod
    def _kind(cls, metric: str, registered: bool) -> type[HighestScore]:
        special = (kind for base in cls.__subclasses__() for kind in base.__subclasses__())
        return next((kind for kind in special if registered and metric in kind.serves), cls)

    @classmethod
    def _completed(
        cls, goal: HighestScore, spec: RunSpec, target: Target, rows: Dataset
    ) -> HighestScore:
        """The goal with the settings of its kind, once they are checked against the rows."""
        if rows.n_classes > _MOST_CLASSES_TO_PROBE and not goal.measure.has_gradient:
            raise CsoptError(
                f"The measure {goal.metric!r} has no `gradient` method, and probing for one takes "
                f"too long beyond {_MOST_CLASSES_TO_PROBE} classes; there are {rows.n_classes}. "
                "Add the method, or choose a built-in measure."
            )
        # A faulty measure shows itself now, and not as a failure of every trial.
        goal._guess(class_priors(rows.labels, rows.n_classes, rows.weights), rows)
        goal.constant(rows)
        goal.measure.check_varies(np.bincount(rows.labels, rows.weights, rows.n_classes))
        return goal

    def _settings(self) -> dict[str, Any]:
        return {}

    def _guess(self, priors: Array, rows: Dataset) -> Array:
        """The costs of a model halfway between chance and perfection."""
        return self.measure.implied_costs(
            len(rows) * (np.diag(priors) + np.outer(priors, priors)) / 2
        )


def _built(measure: Any) -> Any:
    return measure() if isinstance(measure, type) else measure


def _order(options: DatasetSpec, target: Target, needed_by: str | None) -> tuple[int, ...]:
    """As given; else sorted, but with a class that was named positive last."""
    classes, given = target.classes, options.order
    if given is None:
        if needed_by and len(classes) > 2 and any(isinstance(label, str) for label in classes):
            raise CsoptError(
                f"{needed_by} depends on the order of the classes, which their names do not give. "
                f"List {listing(classes)} from lowest to highest in dataset.order."
            )
        flipped = options.positive is not None and target.positive == 0
        return (1, 0) if flipped else tuple(range(len(classes)))
    labels = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    order = []
    for label in labels:
        if (at := find_label(label, classes)) is None:
            raise CsoptError(
                f"dataset.order names {str(label)!r}, which is not a class. "
                f"{choices_hint(label, classes)}"
            )
        order.append(at)
    if sorted(order) != list(range(len(classes))):
        raise CsoptError(
            f"dataset.order must list each of {listing(classes)} once; got {listing(labels)}."
        )
    return tuple(order)
