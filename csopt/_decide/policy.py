"""From probabilities to decisions: the class balance first, then floors, then the capacity."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from csopt._base import CsoptError, amount
from csopt._costs import Costs
from csopt._decide.capacity import Shortlist, next_best
from csopt._decide.floors import Scored, precision_threshold, recall_threshold
from csopt._decide.priors import estimate_priors, shifted
from csopt._decide.settings import Floors, Settings
from csopt._decide.validation import Validation
from csopt._math import cheapest, expected_costs
from csopt.protocols import Array

_MOST_ROWS_FOR_PRIORS = 200_000


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the input."""

    proba: Array
    costs: Array
    groups: Any = None
    """A value for each row; the capacity holds within each value."""
    start: int = 0


@dataclass(frozen=True)
class Decided:
    decisions: Array
    expected_cost: Array
    proba: Array


class Policy:
    """Settings fitted to one input, after which its batches can be decided one at a time.

    `batches` is read once to estimate the class balance and once for a capacity, if at all.
    `validation_costs` are the costs in force for the validation rows, where they are known.
    """

    def __init__(
        self,
        settings: Settings,
        table: Costs,
        batches: Iterable[Batch],
        validation: Validation | None,
        validation_costs: Array | None,
    ) -> None:
        self.settings = settings
        self.table = table
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.priors: Array | None = None
        self.ratios: Array | None = None
        """Each class's share now, over its share in training."""
        self.worth: dict[Any, float] = {}
        """For each group that the capacity binds, what one more row would save."""
        self._always_from, self._never_below = math.inf, -math.inf
        self._admitted: Array | None = None
        if settings.estimates_priors or settings.priors is not None:
            self._balance(_needed(validation), batches)
        if settings.floors:
            self._hold(settings.floors, _needed(validation), validation_costs)
        if settings.capacity is not None:
            self._ration(settings.capacity, batches)

    def decide(self, batch: Batch) -> Decided:
        proba = self.rebalanced(batch.proba)
        expected = expected_costs(proba, batch.costs)
        decisions, allowed = self._unlimited(batch.proba, expected)
        if self._admitted is not None:
            first, last = np.searchsorted(self._admitted, [batch.start, batch.start + len(proba)])
            refused = decisions == self.settings.limited
            refused[self._admitted[first:last] - batch.start] = False
            decisions[refused] = next_best(allowed[refused], self.settings.limited)[0]
        return Decided(decisions, expected[np.arange(len(proba)), decisions], proba)

    def rebalanced(self, proba: Array) -> Array:
        return proba if self.ratios is None else shifted(proba, self.ratios)

    def departure(self, costs: Array, own: Array) -> Array | None:
        """Costs that alone would draw this policy's boundaries, or None if `own` draws them."""
        if self.worth and self.settings.capacity:
            costs = costs.copy()
            costs[..., self.settings.limited] += np.median(list(self.worth.values()))
        if self.ratios is not None:
            costs = costs * self.ratios[:, None]
        return None if np.array_equal(costs, own) else costs

    def _unlimited(self, proba: Array, expected: Array) -> tuple[Array, Array]:
        """The decisions before any capacity, and `expected` without what a floor forbids."""
        floors = self.settings.floors
        if floors is None:
            return expected.argmin(axis=1), expected
        scores = proba[:, floors.label]
        allowed = expected.copy()
        # Finite, so that a forbidden decision still ranks before one that has run out.
        allowed[scores < self._never_below, floors.decision] = np.finfo(float).max / 4
        decisions = allowed.argmin(axis=1)
        decisions[scores >= self._always_from] = floors.decision
        return decisions, allowed

    def _balance(self, validation: Validation, batches: Iterable[Batch]) -> None:
        old, errors = validation.priors, None
        self.priors = self.settings.priors
        if self.priors is None:
            sample = _sample(batches)
            self.priors, errors = estimate_priors(sample, old)
            # The calibration that the estimate leans on came from a sample too.
            errors *= 1.96 * math.sqrt(1 + len(sample) / len(validation.labels))
        self.ratios = self.priors / old
        shares = ", ".join(
            f"{label} {self.priors[at]:.1%}{'' if errors is None else f' ± {errors[at]:.1%}'} "
            f"(in training {old[at]:.1%})"
            for at, label in enumerate(self.table.classes)
        )
        source = "given" if errors is None else "estimated from these rows"
        self.notes.append(f"Probabilities follow the class balance {source}: {shares}.")
        if errors is not None and (abs(self.priors - old) < errors).all():
            self.warnings.append(
                "The estimated class balance is within noise of the one in training, so "
                "adjusting to it may only add error. Leave out decide.priors, or bring more rows."
            )

    def _hold(self, floors: Floors, validation: Validation, costs: Array | None) -> None:
        rows = Scored(
            validation.proba[:, floors.label],
            validation.labels == floors.label,
            validation.weights,
            validation.groups,
        )
        confidence = floors.confidence
        if floors.recall and floors.precision and confidence:
            confidence = 1 - (1 - confidence) / 2
        promises = []
        if floors.recall:
            lowest = recall_threshold(rows, floors.recall, confidence)
            self._always_from = min(validation.readings(floors.label, lowest))
            promises.append(f"recall at least {floors.recall:g}")
        if floors.precision:
            if costs is None:
                raise CsoptError(
                    "A floor on precision is checked on the validation rows, which have no such "
                    "per-row costs. Use the run's own costs or plain numbers, or train again."
                )
            wanted = cheapest(self.rebalanced(validation.proba), costs) == floors.decision
            ratios = np.ones(len(self.table.classes)) if self.ratios is None else self.ratios
            highest = precision_threshold(
                rows.where(wanted | (rows.scores >= self._always_from)),
                floors.precision,
                confidence,
                ratios[floors.label] / np.delete(ratios, floors.label).max(),
            )
            self._never_below = max(validation.readings(floors.label, highest))
            promises.append(f"precision at least {floors.precision:g}")
        if self._never_below > self._always_from:
            raise CsoptError(
                f"The data cannot support {' and '.join(promises)} at once: the rows that the "
                "recall needs bring the precision too low. Lower one floor, or decide.confidence."
            )
        self.notes.append(self._promise(floors, promises, len(rows.scores)))

    def _promise(self, floors: Floors, promises: list[str], n_rows: int) -> str:
        rules = []
        if math.isfinite(self._always_from):
            rules.append(f"always flagged from a probability of {self._always_from:.3g}")
        if math.isfinite(self._never_below):
            rules.append(f"never flagged below a probability of {self._never_below:.3g}")
        scale = "" if self.ratios is None else " (under the balance of training)"
        how = f"a row is {' and '.join(rules)}{scale}" if rules else "the costs alone achieve it"
        sure = f"{floors.confidence * 100:g}% confidence" if floors.confidence else "no margin"
        return (
            f"For {str(self.table.classes[floors.label])!r}, {' and '.join(promises)} with {sure}, "
            f"judged on {n_rows:,} validation rows: {how}."
        )

    def _ration(self, capacity: int, batches: Iterable[Batch]) -> None:
        limited, shortlist = self.settings.limited, Shortlist(capacity)
        numbers: dict[Any, int] = {}
        for batch in batches:
            expected = expected_costs(self.rebalanced(batch.proba), batch.costs)
            decisions, allowed = self._unlimited(batch.proba, expected)
            rows = np.flatnonzero(decisions == limited)
            savings = next_best(allowed[rows], limited)[1]
            shortlist.offer(batch.start + rows, savings, group_numbers(batch, numbers)[rows])
        self._admitted = shortlist.admitted()
        names = list(numbers)
        self.worth = {names[at]: max(x, 0.0) for at, x in shortlist.worth_of_one_more().items()}
        self.notes.append(
            self._rationing(capacity, shortlist.n_offered, len(self._admitted), names)
        )
        floors = self.settings.floors
        if self.worth and floors and floors.decision == limited and floors.recall:
            self.warnings.append(
                "The capacity turns away flagged rows, so the floor on recall does not hold."
            )
        if self.worth and floors and floors.decision != limited and floors.precision:
            self.warnings.append(
                "Rows that the capacity turns away may be flagged instead, and the floor on "
                "precision was not checked with them."
            )

    def _rationing(self, capacity: int, n_wanting: int, n_given: int, names: list[Any]) -> str:
        decision = repr(str(self.table.decisions[self.settings.limited]))
        grouped = names not in ([], [None])
        limit = f"The capacity of {capacity:,}" + (" a group" if grouped else "")
        if not self.worth:
            return (
                f"{limit} is not exceeded: {n_given:,} rows get {decision}, and no more would pay."
            )
        best = max(self.worth, key=self.worth.__getitem__)
        where = f" It binds in {len(self.worth):,} of {len(names):,} groups." if grouped else ""
        return (
            f"{limit} gives {decision} to {n_given:,} of the {n_wanting:,} rows that call for it."
            f"{where} One more{f' in {str(best)!r}' if grouped else ''} would save an expected "
            f"{amount(self.worth[best])}{', the most of any group' if grouped else ''}."
        )


def group_numbers(batch: Batch, numbers: dict[Any, int]) -> Array:
    """Each row's group as a number. `numbers` grows, so that batches agree."""
    if batch.groups is None:
        return np.full(len(batch.proba), numbers.setdefault(None, 0))
    codes, names = pd.factorize(pd.Series(batch.groups))
    if (codes < 0).any():
        raise CsoptError(
            f"Row {batch.start + codes.argmin() + 1:,} has no value for decide.per, so it belongs "
            "to no group. Fill the gap."
        )
    known = [numbers.setdefault(name, len(numbers)) for name in names.tolist()]
    return np.array(known, dtype=np.intp)[codes]


def _sample(batches: Iterable[Batch]) -> Array:
    """Every row's probabilities, or a uniform sample that does not depend on the batching."""
    rng = np.random.default_rng(0)
    keys, parts = np.empty(0), []
    for batch in batches:
        keys = np.concatenate([keys, rng.random(len(batch.proba))])
        parts.append(batch.proba)
        if len(keys) > _MOST_ROWS_FOR_PRIORS:
            kept = np.sort(np.argpartition(keys, _MOST_ROWS_FOR_PRIORS)[:_MOST_ROWS_FOR_PRIORS])
            keys, parts = keys[kept], [np.concatenate(parts)[kept]]
    if not len(keys):
        raise CsoptError("There are no rows to estimate the class balance from.")
    return np.concatenate(parts)


def _needed(validation: Validation | None) -> Validation:
    if validation is None:
        raise CsoptError(
            "Floors and a new class balance need validation rows, and this model has none. "
            "Use the final model of a search."
        )
    return validation
