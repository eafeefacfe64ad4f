"""From probabilities to decisions: the class balance, floors, a share, then the capacity."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.costs import expected_costs
from csopt._base.wording import amount
from csopt._data.costs.costs import Costs
from csopt._decide.constraints import Shortlist, next_best
from csopt._decide.exploring import propensities, second_choices
from csopt._decide.fitted_limits import FittedLimits, estimate_priors
from csopt._decide.settings import Settings
from csopt._decide.validation import Validation
from csopt.protocols import Array

_MOST_ROWS_FOR_PRIORS = 200_000
_NO_ROOM_TO_EXPLORE = (
    "Exploring wants more places than the capacity has, so it takes them all and its propensities "
    "are too high. Lower decide.explore."
)
_ON_A_SUMMARY = (
    " This copy holds only a summary of its rows; the model in its run's folder, or one saved "
    "with keep_rows=True, may support more."
)


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of the input."""

    proba: Array
    costs: Array
    groups: Any = None
    """A value for each row; the capacity holds within each value."""
    start: int = 0
    draws: Array | None = None
    """Each row's random number, (n, 1). Without them nothing is explored."""


@dataclass(frozen=True)
class Decided:
    decisions: Array
    expected_cost: Array
    proba: Array
    propensity: Array | None = None
    """When exploring, the probability of the decision that each row got."""
    price: float = 0.0
    """What exploring is expected to cost on these rows in all."""


class Policy:
    """Settings fitted to one input, after which its batches can be decided one at a time.

    `batches` is read once to estimate the class balance and once for a capacity, if at all.
    `validation_costs` are the costs in force for the validation rows, where they are known.
    `limits` are those of these very settings and costs, if they were stored.
    `decides_by` are costs to decide by in place of the batches' own.
    """

    def __init__(
        self,
        settings: Settings,
        table: Costs,
        batches: Iterable[Batch],
        validation: Validation | None,
        validation_costs: Array | None,
        limits: FittedLimits | None = None,
        decides_by: Array | None = None,
    ) -> None:
        self.settings, self.table = settings, table
        self.warnings: list[str] = []
        self.worth: dict[Any, float] = {}
        """For each group that the capacity binds, what one more row would save."""
        self._admitted: Array | None = None
        self.decides_by = decides_by
        validation_costs = validation_costs if decides_by is None else decides_by
        self.fitted_limits = limits or self._fit_limits(batches, validation, validation_costs)
        self.notes = list(self.fitted_limits.notes)
        if self.fitted_limits.price:
            self._warn_of_floors("share")
        if settings.capacity is not None:
            self._ration(settings.capacity, batches)

    def decide(self, batch: Batch) -> Decided:
        proba = self.fitted_limits.rebalanced(batch.proba)
        expected = expected_costs(proba, batch.costs)
        ranking_costs = expected if self.decides_by is None else proba @ self.decides_by
        ranked = self.fitted_limits.ranked(self.settings, batch.proba, ranking_costs)
        decisions = ranked.argmin(axis=1)
        if self._admitted is not None:
            first, last = np.searchsorted(self._admitted, [batch.start, batch.start + len(proba)])
            refused = decisions == self.settings.limited
            refused[self._admitted[first:last] - batch.start] = False
            decisions[refused] = next_best(ranked[refused], self.settings.limited)[0]
        decided = Decided(decisions, expected[np.arange(len(proba)), decisions], proba)
        return decided if batch.draws is None else self._explored(decided, batch, ranked, expected)

    def _explored(self, decided: Decided, batch: Batch, ranked: Array, expected: Array) -> Decided:
        rows, taken = np.arange(len(ranked)), np.eye(ranked.shape[1])[decided.decisions]
        others, chance = second_choices(
            self.settings, self.fitted_limits, batch.proba, ranked, taken
        )
        second = others.argmin(axis=1)
        if self._admitted is not None:
            # More rows may be drawn than the capacity has places.
            is_drawn = (batch.draws < chance)[:, 0]
            has_no_place = ~np.isin(_reserved(batch.start + rows), self._admitted)
            chance[is_drawn & has_no_place & (second == self.settings.limited)] = 0.0
        decisions = np.where((batch.draws < chance)[:, 0], second, decided.decisions)
        price = float(chance[:, 0] @ (expected[rows, second] - decided.expected_cost))
        propensity = propensities(batch.draws, chance)[:, 0]
        return Decided(decisions, expected[rows, decisions], decided.proba, propensity, price)

    def departure(self, costs: Array, own: Array) -> Array | None:
        """Costs that alone would draw this policy's boundaries, or None if `own` draws them."""
        price = self.fitted_limits.price if self.settings.share else 0.0
        if self.worth and self.settings.capacity:
            price += float(np.median(list(self.worth.values())))
        costs = costs + price * np.eye(costs.shape[-1])[self.settings.limited]
        if self.fitted_limits.ratios is not None:
            costs = costs * self.fitted_limits.ratios[:, None]
        return None if np.array_equal(costs, own) else costs

    def _fit_limits(
        self, batches: Iterable[Batch], validation: Validation | None, costs: Array | None
    ) -> FittedLimits:
        settings, table, limits = self.settings, self.table, FittedLimits()
        if settings.estimates_priors or settings.priors is not None:
            limits = self._balance(_needed(validation, rows=False), batches)
        if floors := settings.floors:
            label = table.classes[floors.label]
            known = _needed(validation)
            try:
                limits = limits.with_floors(floors, known, costs, label)
            except CsoptError as error:
                raise CsoptError(f"{error}{_ON_A_SUMMARY * bool(known.n_summarised)}") from None
        if settings.share is not None:
            decision = table.decisions[settings.limited]
            limits = limits.with_share(settings, _needed(validation), costs, decision)
        return limits

    def _balance(self, validation: Validation, batches: Iterable[Batch]) -> FittedLimits:
        old, errors = validation.priors, None
        priors = self.settings.priors
        if priors is None:
            sample = _sample(batches)
            priors, errors = estimate_priors(sample, old)
            # The calibration that the estimate leans on came from a sample too.
            errors *= 1.96 * math.sqrt(1 + len(sample) / validation.n_rows)
        shares = ", ".join(
            f"{label} {priors[at]:.1%}{'' if errors is None else f' ± {errors[at]:.1%}'} "
            f"(in training {old[at]:.1%})"
            for at, label in enumerate(self.table.classes)
        )
        source = "given" if errors is None else "estimated from these rows"
        note = f"Probabilities follow the class balance {source}: {shares}."
        if errors is not None and (abs(priors - old) < errors).all():
            self.warnings.append(
                "The estimated class balance is within noise of the one in training, so "
                "adjusting to it may only add error. Leave out decide.priors, or bring more rows."
            )
        return FittedLimits(priors, priors / old, notes=(note,))

    def _ration(self, capacity: int, batches: Iterable[Batch]) -> None:
        limited, shortlist = self.settings.limited, Shortlist(capacity)
        numbers: dict[Any, int] = {}
        n_wanting = 0
        for batch in batches:
            costs = batch.costs if self.decides_by is None else self.decides_by
            expected = expected_costs(self.fitted_limits.rebalanced(batch.proba), costs)
            ranked = self.fitted_limits.ranked(self.settings, batch.proba, expected)
            rows = np.flatnonzero(ranked.argmin(axis=1) == limited)
            # Of the rows that only a floor flags, those that lose least by it come first.
            ranked[:, limited] = expected[:, limited] + self.fitted_limits.price
            savings = next_best(ranked[rows], limited)[1]
            groups, n_wanting = group_numbers(batch, numbers), n_wanting + len(rows)
            shortlist.offer(batch.start + rows, savings, groups[rows])
            if batch.draws is not None:
                drawn = np.flatnonzero(batch.draws < self.settings.explore)
                first = np.full(len(drawn), np.inf)
                shortlist.offer(_reserved(batch.start + drawn), first, groups[drawn])
        self._admitted = shortlist.admitted()
        names = list(numbers)
        self.worth = {names[at]: max(x, 0.0) for at, x in shortlist.worth_of_one_more().items()}
        if math.inf in self.worth.values():
            self.warnings.append(_NO_ROOM_TO_EXPLORE)
            self.worth = {name: x for name, x in self.worth.items() if x < math.inf}
        n_given = int((self._admitted >= 0).sum())
        self.notes.append(self._rationing(capacity, n_wanting, n_given, names))
        if self.worth:
            self._warn_of_floors("capacity")

    def _warn_of_floors(self, limit: str) -> None:
        floors, limited = self.settings.floors, self.settings.limited
        if floors and floors.decision == limited and floors.recall:
            self.warnings.append(
                f"The {limit} turns away flagged rows, so the floor on recall does not hold."
            )
        if floors and floors.decision != limited and floors.precision:
            self.warnings.append(
                f"Rows that the {limit} turns away may be flagged instead, and the floor on "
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


def _reserved(rows: Array) -> Array:
    """What stands in a shortlist for the places that are kept for rows drawn to be explored."""
    return -1 - rows


def exploring_in_words(share: float, price: float, n_rows: int) -> str:
    return (
        f"Exploring gives {share * 100:.4g}% of rows their second-best decision by chance, which "
        f"is expected to cost {amount(price / max(n_rows, 1))} a row, or {amount(price)} on these "
        f"{n_rows:,}."
    )


def group_numbers(batch: Batch, numbers: dict[Any, int]) -> Array:
    """Each row's group as a number. `numbers` grows, so that batches agree."""
    if batch.groups is None:
        return np.full(len(batch.proba), numbers.setdefault(None, 0))
    codes, names = pd.factorize(pd.Series(batch.groups))
    if (codes < 0).any():
        raise CsoptError(
            f"Row {batch.start + codes.argmin() + 1:,} has no value for decide.per, so it belongs "
            "to no group. Fill it in."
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


def _needed(validation: Validation | None, *, rows: bool = True) -> Validation:
    if validation is None:
        raise CsoptError(
            "Floors, a share and a new class balance need validation rows, and this model has "
            "none. Use the final model of a search."
        )
    if rows and validation.n_summarised and validation.edges is None:
        raise CsoptError(
            "This model was saved without its validation rows by an earlier csopt, so it cannot "
            "set floors or a share. Use the run's own model, or train again."
        )
    return validation
