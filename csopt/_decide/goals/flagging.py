"""Measures of the rows that are flagged, where one threshold is all there is to choose."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.math.costs import zero_one
from csopt._base.records import Scores, TrialRecord
from csopt._base.result import Result, Test
from csopt._base.spec import RunSpec, is_number
from csopt._base.wording import amount
from csopt._decide.cone.fmeasure import FMeasure, jaccard_of
from csopt._decide.goals.fmeasure import HighestF, background_class, in_full
from csopt._decide.goals.goal import Forecast, Goal, Reweighting, Rule, Steering, Trial
from csopt._decide.goals.metric import FLOOR_KEYS, HighestScore
from csopt._decide.goals.over_costs import tidy
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._data.table.dataset import Dataset
    from csopt._data.table.split import Splits
    from csopt._data.table.target import Target

_WINDOW = np.linspace(-1.5, 1.5, 13)


@dataclass(frozen=True)
class Flagging(HighestScore):
    """The measure sees two classes: the background, and all others pooled as in micro-F."""

    n_classes: int = 2
    background: int = 0

    baseline_titles: ClassVar[Mapping[str, str]] = Goal.baseline_titles

    @property
    def f1(self) -> HighestF:
        return HighestF(FMeasure(1.0, self.n_classes, self.background))

    def tally(self, labels: Array, decisions: Array, costs: Array) -> Array:
        real, flagged = labels != self.background, decisions != self.background
        hit = real & (labels == decisions)
        return 1.0 * np.column_stack([~real & ~flagged, flagged & ~hit, real & ~hit, hit])

    def constant(self, rows: Dataset) -> int:
        return self.f1.constant(rows)

    def counted_classes(self) -> list[int]:
        return self.f1.counted_classes()

    def check(self, rows: Dataset, splits: Splits) -> None:
        self.f1.check(rows, splits)

    def _settings(self) -> dict[str, Any]:
        return {"n_classes": self.n_classes, "background": self.background}


@dataclass(frozen=True)
class HighestJaccard(Flagging):
    """Jaccard's index rises with F1, so it has F1's costs, search and bounds."""

    search: HighestF | None = field(default=None, compare=False)

    serves = ("jaccard",)

    @classmethod
    def _completed(
        cls, goal: HighestScore, spec: RunSpec, target: Target, rows: Dataset
    ) -> HighestScore:
        if spec.task.beta != 1:
            raise CsoptError("The Jaccard index has no beta; drop task.beta.")
        search = HighestF.of(spec, target, rows)
        background = search.measure.background
        title = in_full(goal.title, target.classes, background)
        return cls(goal.metric, title, (0, 1), True, None, rows.n_classes, background, search)

    @property
    def f1(self) -> HighestF:
        return self.search or super().f1

    def identity(self) -> dict[str, Any]:
        return self.f1.identity() | super().identity()

    def figures(self, rows: Dataset, decisions: Array, units: Array) -> Test:
        lowest = self.f1.figures(rows, decisions, units)["lower_bound"]
        return {"metric": self.metric, "lower_bound": jaccard_of(lowest)}

    def rule(self, forecast: Forecast) -> Rule:
        return self.f1.rule(forecast)

    def criterion(self, forecast: Forecast) -> float:
        return 1 - jaccard_of(1 - self.f1.criterion(forecast))

    def steer(self, trial: Trial) -> Steering:
        return self.f1.steer(trial, title=self.title, of_f=jaccard_of)

    def reweighting(self, scores: Scores) -> Reweighting:
        return self.f1.reweighting(scores)

    def sections(self, best: TrialRecord, rule: Rule, *, blended: bool) -> Result:
        return self.f1.sections(best, rule, blended=blended)


@dataclass(frozen=True)
class AtFloor(Flagging):
    """The best precision at a recall, or the best recall at a precision."""

    floor: float = 0.0

    serves = tuple(FLOOR_KEYS)
    has_floor = True

    @classmethod
    def _completed(
        cls, goal: HighestScore, spec: RunSpec, target: Target, rows: Dataset
    ) -> HighestScore:
        key = FLOOR_KEYS[goal.metric]
        floor, held = getattr(spec.task, key), key.removeprefix("at_")
        if not is_number(floor) or not 0 < floor <= 1:
            raise CsoptError(
                f"{goal.title.capitalize()} alone is trivial to raise, so it needs a floor on "
                f"{held}: set task.{key} to a share above 0 and up to 1, such as 0.8"
                + ("." if floor is None else f"; got {floor!r}.")
            )
        background = background_class(spec.task.background, rows, target)
        title = in_full(goal.title, target.classes, background, f" at {floor * 100:g}% {held}")
        return cls(goal.metric, title, (0, 1), True, None, rows.n_classes, background, float(floor))

    @property
    def held(self) -> str:
        return FLOOR_KEYS[self.metric].removeprefix("at_")

    def figures(self, rows: Dataset, decisions: Array, units: Array) -> Test:
        other = Flagging(self.held, self.held, (0, 1), True, None, self.n_classes, self.background)
        value = other.score(rows.labels, decisions, rows.costs, rows.weights)
        floor = {"measure": self.held, "at_least": self.floor, "value": value}
        return {"metric": self.metric, "floor": floor | {"met": value >= self.floor - 1e-12}}

    def remarks(self, test: Test) -> list[str]:
        floor = test["floor"]
        found = f"Its {self.held} there is {amount(floor['value'])}, which"
        if floor["met"]:
            return [f"{found} meets the floor of {self.floor:g}."]
        return [
            f"{found} misses the floor of {self.floor:g}. "
            f"To hold a floor with a stated confidence, set decide.min_{self.held}."
        ]

    def rule(self, forecast: Forecast) -> Rule:
        cuts, scores, held, counts = self._curve(forecast)
        # Wilson's bound at one standard error: a bare estimate would miss the floor half the time.
        spread = np.sqrt(held * (1 - held) * counts + 0.25)
        sure = (held * counts + 0.5 - spread) / (counts + 1)
        allowed = sure >= min(self.floor, sure.max() - 1e-12)
        cut = float(np.clip(cuts[np.where(allowed, scores, -1).argmax()], 1e-9, 1 - 1e-9))
        return Rule(tidy(self.f1.measure.costs(2 * cut)), {"threshold": cut})

    def criterion(self, forecast: Forecast) -> float:
        """The mean over floors within noise of the real one, and nearness where it is far off."""
        _, scores, held, counts = self._curve(forecast)
        noise = 0.5 / np.sqrt(max(counts[np.abs(held - self.floor).argmin()], 100))
        floors = np.minimum(self.floor + noise * _WINDOW, 1 - 1e-12)
        best = [scores.max(where=held >= floor, initial=1e-3 * held.max()) for floor in floors]
        return 1 - float(np.mean(best))

    def constant(self, rows: Dataset) -> int:
        flag = super().constant(rows)
        is_precise = np.average(rows.labels == flag, weights=rows.weights) >= self.floor
        return flag if self.held == "recall" or is_precise else self.background

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"floor": self.floor}

    def _guess(self, priors: Array, rows: Dataset) -> Array:
        return zero_one(len(priors)) / np.sqrt(priors)[:, None]

    def _curve(self, forecast: Forecast) -> tuple[Array, Array, Array, Array]:
        """Each threshold, its score, the rate that is held, and the rows behind that rate."""
        picks, chance = self.f1.measure.likeliest_foreground(forecast.proba)
        weights = np.ones(len(picks)) if forecast.weights is None else forecast.weights
        order = np.argsort(-chance)
        real, ranked = weights * (forecast.labels != self.background), chance[order]
        last = np.flatnonzero(np.diff(ranked, append=-1.0))
        terms = np.stack([weights * (picks == forecast.labels), weights, weights**2])
        hits, flagged, squares = np.cumsum(terms[:, order], axis=1)[:, last] + [
            [0],
            [1e-100],
            [1e-100],
        ]
        cuts = (ranked[last] + np.append(ranked[1:], 0.0)[last]) / 2
        precision, recall = np.minimum([hits / flagged, hits / max(real.sum(), 1e-100)], 1.0)
        # Kish's effective number of rows.
        if self.held == "precision":
            return cuts, recall, precision, flagged**2 / squares
        return (
            cuts,
            precision,
            recall,
            np.full(len(cuts), real.sum() ** 2 / max(real @ real, 1e-100)),
        )
