"""A scorecard as people read it: in the user's own units, with its cut-offs."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from csopt._base.math.costs import regrets
from csopt._base.math.stacking import pool
from csopt._data.io.cells import OTHERS
from csopt._data.io.dates import as_moments
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._decide.policy import Batch
from csopt._learners.scorecard.model import Condition, OneOf, ScorecardModel
from csopt._model.applying import estimates_priors, policy_for, row_by_row
from csopt._model.fitted import Fitted
from csopt.protocols import Array

_ADD = (
    "Start from the base, and add the points of every condition that a row meets. A missing value, "
    "or a category that training did not see, meets only the conditions that say so."
)
_BY_ROW = (
    "The costs differ from row to row, and so does the cut-off: take the decision with the lowest "
    "expected cost at the total's probabilities."
)
_IN_PROPORTION = "The cut-offs hold while a row's costs keep the proportions they had in training."
_BY_BATCH = "A capacity, or an estimated class balance, depends on the other rows and comes on top."


def scorecard_of(model: Fitted) -> dict[str, Any] | None:
    """None unless the model is one scorecard on the columns as they are."""
    member, *others = model.predictor.members
    card = member.model
    if others or not isinstance(card, ScorecardModel) or member.features != "plain":
        return None
    # More points speak for the positive class, or else for the last.
    toward = -1 if model.target.positive is None else model.target.positive
    sign = -1 if card.slopes[toward] < card.slopes.mean() else 1
    points = (sign * card.points).tolist()
    base = -sum(each for each in points if each < 0)
    reachable = {base}
    for each in points:
        reachable |= {total + each for total in reachable}
    totals = sorted(reachable)
    margins = card.margins_of(sign * (np.array(totals) - base)) + member.offset
    calibrated = model.predictor.components[0].calibrator.proba(margins)
    proba = model.predictor.calibrator.proba(pool([calibrated], model.predictor.shares))
    cutoffs, proba, notes = _cutoffs(model, totals, proba)
    rows = [
        _row(condition, each, model.schema)
        for condition, each in _in_reading_order(card.conditions, points)
    ]
    return {
        "base": base,
        "rows": rows,
        "cutoffs": cutoffs,
        "totals": [
            {"total": total, "probabilities": each}
            for total, each in zip(totals, proba.tolist(), strict=True)
        ],
        "notes": [_ADD, *notes],
    }


def _in_reading_order(conditions: tuple[Condition, ...], points: list[int]) -> list[Any]:
    """The column with the most points first, and its conditions from low to high."""
    weight = np.bincount([condition.column for condition in conditions], np.abs(points))

    def place(entry: tuple[Condition, int]) -> tuple[Any, ...]:
        one = entry[0]
        within = (-entry[1],) if isinstance(one, OneOf) else (one.missing, one.low, one.high)
        return -weight[one.column], one.column, *within

    return sorted(zip(conditions, points, strict=True), key=place)


def _row(condition: Condition, points: int, schema: Schema) -> dict[str, Any]:
    name = schema.columns[condition.column]
    column: Any = schema.features[condition.column] if schema.features else Number(name)
    if isinstance(condition, OneOf):
        is_number = isinstance(column, Number)
        names = column.words if is_number else column.spellings or column.categories
        values = [names[code] for code in condition.codes]
        terms: dict[str, Any] = {"values": values}
        named = ["rare or unseen" if value == OTHERS else f'"{value}"' for value in values]
        named += ["missing" if OTHERS in names else "missing or unseen"] * condition.missing
        text = f"is {' or '.join(named)}"
    else:
        low, high = (_written(end, column) for end in (condition.low, condition.high))
        terms = {"low": low[0], "high": high[0]}
        sides = [f"{sign} {end[1]}" for sign, end in ((">=", low), ("<", high)) if end[1]]
        named = [" and ".join(sides)] * (condition.low < condition.high)
        absent = "is missing or no number" if column.words else "is missing"
        text = " or ".join(named + [absent] * condition.missing)
    row = {"column": name, "condition": text, "points": points}
    return row | terms | {"missing": condition.missing}


def _written(end: float, column: Number) -> tuple[float | str | None, str]:
    """An end of an interval as a program and as a person would want it."""
    if math.isinf(end):
        return None, ""
    if column.dates:
        moment = str(as_moments(np.array([end]))[0]).replace("T", " ").removesuffix(" 00:00:00")
        return moment, moment
    if column.unit == "%":
        return end, f"{100 * end:z.14g}%"
    return end, f"{end:z.15g} {column.unit}".strip()


def _cutoffs(
    model: Fitted, totals: list[int], proba: Array
) -> tuple[list[dict[str, Any]] | None, Array, list[str]]:
    """The runs of totals that get each decision, the probabilities behind them, and caveats."""
    limits = row_by_row(model.limits)
    notes = [_BY_BATCH] * (estimates_priors(model.limits) or model.limits.capacity is not None)
    if model.validation is None and model.pricing.varies:
        return None, proba, [_BY_ROW]
    costs = model.pricing.bind() if model.validation is None else model.validation.costs
    policy = policy_for(model, limits, model.pricing, costs, [])
    is_shared = costs.ndim == 2
    if not is_shared:
        shapes = regrets(costs)
        stakes = shapes.max(axis=(1, 2))
        shapes = shapes[stakes > 0] / stakes[stakes > 0, None, None]
        is_shared = not policy.fitted_limits.price and np.allclose(shapes, shapes[:1], 1e-9, 1e-12)
        notes.insert(0, _IN_PROPORTION if is_shared else _BY_ROW)
        costs = costs[stakes.argmax()]
    decided = policy.decide(Batch(proba, costs))
    runs = list(_runs(totals, decided.decisions, model)) if is_shared else None
    return runs, decided.proba, notes + policy.notes


def _runs(totals: list[int], decisions: Array, model: Fitted) -> Iterator[dict[str, Any]]:
    start = totals[0]
    for decision, run in groupby(zip(totals, decisions, strict=True), key=lambda pair: pair[1]):
        end = max(run)[0]
        yield {"from": start, "to": end, "decision": model.pricing.decisions[decision]}
        start = end + 1
