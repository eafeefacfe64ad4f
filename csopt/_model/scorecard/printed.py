"""A scorecard as people read it: in the user's own units, with its cut-offs."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

import numpy as np

from csopt._base.math.costs import regrets
from csopt._base.math.stacking import pool
from csopt._decide.policy import Batch
from csopt._learners.scorecard.model import Condition, OneOf
from csopt._model.applying import estimates_priors, policy_for, row_by_row
from csopt._model.fitted import Fitted
from csopt._model.scorecard.bins import described
from csopt._model.scorecard.card import Card
from csopt.protocols import Array

_ADD = (
    "Start from the base, and add the points of every condition that a row meets. A missing value, "
    "or a category that training did not see, meets only the conditions that say so."
)
_BY_ROW = (
    "The costs differ from row to row, and so does the cut-off: take the decision with the lowest "
    "expected cost at the score's probabilities."
)
_IN_PROPORTION = "The cut-offs hold while a row's costs keep the proportions they had in training."
_BY_BATCH = "A capacity, or an estimated class balance, depends on the other rows and comes on top."


def scorecard_of(model: Fitted) -> dict[str, Any] | None:
    """None unless the model is one scorecard on the columns as they are."""
    if (card := Card.of(model)) is None:
        return None
    fitted, base, points = card.fitted, card.base, card.points.tolist()
    reachable = {base}
    for each in points:
        reachable |= {total + each for total in reachable}
    totals = sorted(reachable)
    margins = fitted.margins_of(card.sign * (np.array(totals) - base))
    margins += model.predictor.members[0].offset
    calibrated = model.predictor.components[0].calibrator.proba(margins)
    proba = model.predictor.calibrator.proba(pool([calibrated], model.predictor.shares))
    cutoffs, proba, notes = _cutoffs(model, totals, proba)
    rows = [
        described(condition, card.column(condition.column)) | {"points": each}
        for condition, each in _in_reading_order(fitted.conditions, points)
    ]
    return {
        "base": base,
        "rows": rows,
        "bins": [each for column in card.columns for each in column.bins],
        "scale": fitted.scale and asdict(fitted.scale),
        "cutoffs": cutoffs,
        "totals": [
            {"total": total, "probabilities": each}
            for total, each in zip(totals, proba.tolist(), strict=True)
        ],
        "notes": [_ADD, *_scale_in_words(card), *notes],
    }


def _in_reading_order(conditions: tuple[Condition, ...], points: list[int]) -> list[Any]:
    """The column with the most points first, and its conditions from low to high."""
    weight = np.bincount([condition.column for condition in conditions], np.abs(points))

    def place(entry: tuple[Condition, int]) -> tuple[Any, ...]:
        one = entry[0]
        within = (-entry[1],) if isinstance(one, OneOf) else (one.missing, one.low, one.high)
        return -weight[one.column], one.column, *within

    return sorted(zip(conditions, points, strict=True), key=place)


def _scale_in_words(card: Card) -> list[str]:
    scale, target = card.fitted.scale, card.model.target
    if scale is None or target.positive is None:
        return []
    bad, good = (target.classes[at] for at in (target.positive, 1 - target.positive))
    return [
        f"A score of {scale.score:g} means odds of {scale.odds:g} to 1 that the class is {good} "
        f"and not {bad}, and every {scale.pdo:g} points more double those odds."
    ]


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
