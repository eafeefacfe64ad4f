"""A scorecard as a committee reads it: what each bin and each cut-off means for the training rows.

The test rows are kept out of it, since a reader may move the cut-off by what it shows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from csopt._base.math.costs import right_decisions
from csopt._data.table.dataset import Dataset
from csopt._evidence.comparison import decided_by
from csopt._graph.nodes import concat
from csopt._graph.runner import Runner
from csopt._model.applying import decided_row_by_row
from csopt._model.fitted import Fitted
from csopt._model.scorecard.card import Card
from csopt._model.scorecard.printed import scorecard_of
from csopt.protocols import Array

_NEIGHBOURS = np.array([-0.1, -0.05, -0.02, 0.0, 0.02, 0.05, 0.1])
"""How far the approval rate of each neighbouring cut-off lies from the model's."""


def scorecard_table(model: Fitted, rows: Dataset) -> dict[str, Any] | None:
    """The result's section of this name. None unless the model is a scorecard."""
    if (card := Card.of(model)) is None:
        return None
    table = model.predictor.graph(rows.features).table
    numbers = (one.picked(card.reads(table), np.arange(len(one.bins))) for one in card.columns)
    runner = Runner(concat([card.score(table), *numbers]))
    scores, *places = table.compute(runner, rows.features).astype(int).T
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    bins = [
        found | _figures(card, rows, weights, own == at)
        for column, own in zip(card.columns, places, strict=True)
        for at, found in enumerate(column.bins)
    ]
    cutoffs = list(_cutoffs(card, rows, weights, scores)) if card.has_safe_side else []
    return {"n_rows": len(rows), "base": card.base, "bins": bins, "cutoffs": cutoffs}


def _figures(card: Card, rows: Dataset, weights: Array, inside: Array) -> dict[str, Any]:
    mass = np.bincount(rows.labels[inside], weights[inside], rows.n_classes)
    rates = (mass / mass.sum()).tolist() if mass.sum() else None
    return {
        "n_rows": int(inside.sum()),
        "share": float(mass.sum() / weights.sum()),
        "bad_rate": rates[card.model.target.positive] if rates and card.has_safe_side else None,
        "class_rates": rates,
    }


def _cutoffs(card: Card, rows: Dataset, weights: Array, scores: Array) -> Iterator[dict[str, Any]]:
    """The strictest first. Where each row has its own cut-off, the model's line has none."""
    model, goal, bad = card.model, card.model.goal, card.model.target.positive
    assert bad is not None
    costs = rows.costs if goal.uses_costs else model.pricing.bind()
    proba = model.predictor.proba(rows.features)
    made = decided_row_by_row(model, proba, decided_by(model, rows, None)).decisions
    approve, decline = right_decisions(costs)[[1 - bad, bad]]
    bands = (scorecard_of(model) or {})["cutoffs"]
    is_fixed = bands is not None
    safety, is_approved = card.safer * scores, made == approve

    def line(decisions: Array, **known: Any) -> dict[str, Any]:
        figures = _figures(card, rows, weights, decisions == approve)
        outcome = {goal.scale.key: goal.score(rows.labels, decisions, costs, rows.weights)}
        return (
            known | {"approval_rate": figures["share"], "bad_rate": figures["bad_rate"]} | outcome
        )

    otherwise = np.full(len(rows), decline)
    if not is_fixed:
        yield line(made, cutoff=None, is_chosen=True)
    elif not is_approved.all():
        # A row that loses its approval gets the next band's decision, such as a review.
        otherwise = np.where(is_approved, made[~is_approved][safety[~is_approved].argmax()], made)
    levels, ranks = np.unique(-safety, return_inverse=True)
    rates = np.bincount(ranks, weights).cumsum() / weights.sum()
    wanted = np.average(is_approved, weights=weights) + _NEIGHBOURS
    nearest = abs(rates[:, None] - wanted).argmin(axis=0)
    beside = np.clip(np.median(nearest).astype(int) + np.array([-1, 1]), 0, len(levels) - 1)
    for level in -levels[np.union1d(nearest, beside)]:
        decisions = np.where(safety >= level, approve, otherwise)
        is_chosen = is_fixed and bool((decisions == made).all())
        cutoff = int(card.safer * level)
        if is_chosen:
            # No training row may have had the very score at which the printed band begins.
            band = next(one for one in bands if one["from"] <= cutoff <= one["to"])
            cutoff = band["from" if card.safer > 0 else "to"]
        yield line(decisions, cutoff=cutoff, is_chosen=is_chosen)
