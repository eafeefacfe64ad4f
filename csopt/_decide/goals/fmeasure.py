"""The highest F-measure. Each trial holds one search over t."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.labels import Label, find_label
from csopt._base.records import Scale, Scores, TrialRecord
from csopt._base.result import Result, Test
from csopt._base.spec import ComponentSpec, RunSpec, TaskSpec
from csopt._decide.cone.fmeasure import FMeasure, decision_t, smoothed_f
from csopt._decide.cone.strategies import Auto, Dinkelbach, load_strategy
from csopt._decide.cone.t_search import check_epsilon, with_advice
from csopt._decide.goals.fits_over_t import FitsOverT, reweighting_at
from csopt._decide.goals.goal import Forecast, Goal, Reweighting, Rule, Steering, Trial, ratio
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.split import Splits
    from csopt._data.table.target import Target

_RISK = 0.05


@dataclass(frozen=True)
class HighestF(Goal):
    measure: FMeasure
    epsilon: float | None = None
    strategy: ComponentSpec = field(default_factory=ComponentSpec)
    classes: tuple[str, ...] = ()
    """Their names, for the title."""

    name = "fmeasure"

    @classmethod
    def needs_positive(cls, task: TaskSpec) -> bool:
        return True

    @classmethod
    def of(cls, spec: RunSpec, target: Target, rows: Dataset) -> Self:
        background = background_class(spec.task.background, rows, target)
        measure = FMeasure(spec.task.beta, rows.n_classes, background)
        check_epsilon(spec.task.epsilon)
        load_strategy(str(spec.strategy.name), spec.strategy.params)
        if measure.totals(rows.labels, rows.weights).positives <= 0:
            raise CsoptError(
                "No training row is positive, so there is no F-measure to raise. "
                "Check dataset.positive, and the weights if there are any."
            )
        return cls(measure, spec.task.epsilon, spec.strategy, tuple(map(str, target.classes)))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        measure = FMeasure(stored["beta"], stored["n_classes"], stored["background"])
        return cls(measure, classes=tuple(map(str, stored.get("classes", ()))))

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "beta": float(self.measure.beta),
            "n_classes": self.measure.n_classes,
            "background": self.measure.background,
            "classes": list(self.classes),
        }

    def identity(self) -> dict[str, Any]:
        return {
            "task": self.name,
            "beta": float(self.measure.beta),
            "background": self.measure.background,
            "epsilon": self.epsilon,
            "strategy": {"name": self.strategy.name, "params": self.strategy.params},
        }

    @property
    def scale(self) -> Scale:
        title = in_full(f"F{self.measure.beta:g}", self.classes, self.measure.background)
        return Scale(title, "f_measure", "cv_f_measure", rises=True)

    def tally(self, labels: Array, decisions: Array, costs: Array) -> Array:
        weight, background = self.measure.beta**2, self.measure.background
        real, flagged = labels != background, decisions != background
        found = real & (decisions == labels)
        return np.column_stack([(1 + weight) * found, weight * real + flagged])

    def score_of(self, sums: Array) -> Array:
        return ratio(sums)

    def rule(self, forecast: Forecast) -> Rule:
        t = decision_t(self.measure, forecast.proba, forecast.weights)
        return Rule(self.measure.costs(t), {"t": t})

    def criterion(self, forecast: Forecast) -> float:
        t = self.rule(forecast).metrics["t"]
        return 1 - smoothed_f(self.measure, t, forecast.proba, forecast.labels, forecast.weights)

    def constant(self, rows: Dataset) -> int:
        # Flagging nothing scores an F of 0, so the best constant is the largest class that counts.
        counts = np.bincount(rows.labels, rows.weights, rows.n_classes)
        counts[self.measure.background] = 0
        return int(counts.argmax())

    def figures(self, rows: Dataset, decisions: Array, units: Array) -> Test:
        return {
            "metric": self.scale.title,
            "score": self.score(rows.labels, decisions, rows.costs, rows.weights),
            "lower_bound": lower_bound(self.measure, rows.labels, decisions, rows.weights, units),
        }

    def counted_classes(self) -> list[int]:
        return [at for at in range(self.measure.n_classes) if at != self.measure.background]

    def check(self, rows: Dataset, splits: Splits) -> None:
        positive = rows.labels != self.measure.background
        if rows.weights is not None:
            positive &= rows.weights > 0
        # Groups or time may leave one fold without any; that is fine, as folds are scored together.
        validated = positive[np.unique(splits.validated)].sum()
        if validated < splits.n_folds or not positive[splits.pairs[0][0]].any():
            raise CsoptError(
                f"{positive.sum()} positive rows are too few for {splits.description}: "
                "each fold needs some to learn from and one to measure F on. "
                "Bring more positive rows, or lower search.folds."
            )

    def steer(self, trial: Trial, **wording: Any) -> Steering:
        """`wording` goes to `TSearch.report`, for a measure that rises with F."""
        fits = FitsOverT(self.measure, trial)
        strategy = load_strategy(str(self.strategy.name), self.strategy.params)
        criterion = None
        if isinstance(strategy, Auto):
            settings: Any = vars(strategy) | {"tolerance": fits.noise()} | self.strategy.params
            # A loss that reads costs attends to their boundary, so even costs would waste a fit.
            strategy = (Dinkelbach if trial.loss_uses_costs else Auto)(**settings)
            criterion = self.criterion
        return fits.search(strategy, self.epsilon, criterion, {"title": self.scale.title} | wording)

    def reweighting(self, scores: Scores) -> Reweighting:
        assert scores.t_search is not None
        return reweighting_at(self.measure, scores.t_search["t"], scores.t_search["class_weights"])

    def sections(self, best: TrialRecord, rule: Rule, *, blended: bool) -> Result:
        bound = dict(best.scored.t_search or {})
        del bound["class_weights"]
        bound = with_advice(bound)
        bound |= {"steps": bound.pop("fits"), "trial": best.number, "strategy": self.strategy.name}
        if blended:
            bound["note"] += f" It is about trial {best.number} alone, not the final blend."
        return {"bound": bound}


def in_full(measure: str, classes: Sequence[Label], background: int, condition: str = "") -> str:
    """A measure's name with the classes that it is about."""
    if len(classes) > 2:
        return f"micro-{measure}{condition}, leaving out {classes[background]}"
    return f"{measure} of class {classes[1 - background]}{condition}" if classes else measure


def background_class(given: Any, data: Dataset, target: Target) -> int:
    """The class that F leaves out: the one named, else the negative, else the largest."""
    positive, classes = target.positive, target.classes
    if given is None:
        if positive is not None:
            return 1 - positive
        return int(np.bincount(data.labels, data.weights).argmax())
    found = find_label(given, classes)
    if found is None:
        raise CsoptError(
            f"task.background={given!r} is not a class. {choices_hint(given, classes)}"
        )
    if found == positive:
        raise CsoptError(
            f"task.background={given!r} is the positive class, which F cannot leave out. "
            "Drop task.background, or name another dataset.positive."
        )
    return found


def lower_bound(
    measure: FMeasure, labels: Array, decisions: Array, weights: Array | None, units: Array
) -> float:
    """A one-sided 95% bound on F for new rows. Those of one unit may depend on each other.

    F is 2J / (1 + J), where J is the share of hits among the hits and the weighted mistakes.
    Clopper and Pearson's bound on a share adds one failure to the sample. Here that failure is as
    heavy as a typical unit, and the beta distribution takes the variance of the units. For F1
    of independent rows of two classes, that is their exact bound.
    """
    weights = np.ones(len(labels)) if weights is None else weights
    real, flagged = labels != measure.background, decisions != measure.background
    square = measure.beta**2
    hits = np.bincount(units, weights * (real & (labels == decisions))) * (1 + square) / 2
    sizes = np.bincount(units, weights * (square * real + flagged)) - hits
    if not hits.any():
        return 0.0
    # The dearer mistake may be rare enough to be missing from the sample.
    failure = max(_typical(sizes), max(square, 1.0) * _typical(weights[real | flagged]))
    total = sizes.sum() + failure
    share = hits.sum() / total
    variance = (np.square(hits - share * sizes).sum() + (share * failure) ** 2) / total**2
    count = share * (1 - share) / variance
    lowest = scipy.special.betaincinv(share * count, (1 - share) * count, _RISK)
    return float(2 * lowest / (1 + lowest))


def _typical(weights: Array) -> float:
    """The mean weight, with each unit counted by its part in the variance."""
    return float(np.average(weights, weights=weights**2))
