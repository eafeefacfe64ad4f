"""A scorecard's settings that are not searched: the user's own cuts, and the lenders' scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.link import softmax
from csopt._base.math.smoothing import SAY_OF_ANY_ROW, near_cutoffs
from csopt._base.spec import is_number
from csopt._data.io.cells import find_name
from csopt._data.loading.training import TrainingData
from csopt._data.table.dataset import Dataset
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._learners.scorecard.backend import Scorecard
from csopt._learners.scorecard.candidates import MOST_CUTS
from csopt._learners.scorecard.model import PointScale, ScorecardModel, indicators
from csopt._model.predictor import Component, Predictor
from csopt._search.plan import Plan
from csopt._search.space import PLAIN
from csopt.protocols import Array

SCORECARD = "scorecard"
_MOST_POINTS = 1e6


def with_card_settings(plan: Plan, data: TrainingData) -> Plan:
    """The plan with `backend.scale` and `backend.cuts` checked, and taken out of the search."""
    if SCORECARD not in plan.backend.names():
        return plan
    params = dict(plan.backend.params)
    own = params
    if isinstance(params.get(SCORECARD), Mapping):
        own = params[SCORECARD] = dict(params[SCORECARD])
    scale, cuts = (own.pop(key, params.pop(key, None)) for key in ("scale", "cuts"))
    plan = replace(plan, backend=replace(plan.backend, params=params))
    if scale is not None:
        _check_can_scale(plan, data)
        plan = replace(plan, scale=_scale(scale))
    if found := _cuts(cuts, data.schema):
        named = {data.schema.columns[at]: list(found[at]) for at in sorted(found)}
        learners: Any = {**plan.learners, SCORECARD: Scorecard(cuts=found)}
        plan = replace(plan, learners=learners, identity={**plan.identity, "cuts": named})
    return plan


def _check_can_scale(plan: Plan, data: TrainingData) -> None:
    if plan.backend.names(["auto"]) != [SCORECARD] or plan.features.names([PLAIN]) != [PLAIN]:
        raise CsoptError(
            "backend.scale needs one table of points on your own columns. Set backend=scorecard "
            "and features=plain."
        )
    if len(data.target.classes) != 2 or data.target.positive is None:
        raise CsoptError(
            "backend.scale is about the odds of two classes. Name the bad one with "
            "dataset.positive, or leave the scale out."
        )


def _scale(given: Any) -> PointScale:
    known = vars(PointScale())
    if isinstance(given, Mapping) and set(given) <= set(known):
        values = known | dict(given)
        are_sound = all(is_number(x) and abs(x) <= _MOST_POINTS for x in values.values())
        if are_sound and values["odds"] > 0 and values["pdo"] >= 1:
            return PointScale(**values)
    raise CsoptError(
        "backend.scale is written {score:600,odds:50,pdo:20}: that score at 50 negatives to one "
        f"positive, and pdo points more, at least 1, as those odds double. Got {given!r}."
    )


def _cuts(given: Any, schema: Schema) -> dict[int, tuple[float, ...]]:
    if not isinstance(given, Mapping | None):
        raise CsoptError(
            f"backend.cuts lists each column's cuts, as in {{age:[25,40]}}; got {given!r}."
        )
    found = {}
    for name, cuts in (given or {}).items():
        if (spelt := find_name(name, schema.columns)) is None:
            raise CsoptError(
                f"backend.cuts names {str(name)!r}, which is not among the model's columns. "
                f"{choices_hint(name, schema.columns)}"
            )
        at, listed = schema.columns.index(spelt), [cuts] if np.ndim(cuts) == 0 else list(cuts)
        column = schema.features[at] if schema.features else Number(spelt)
        if not isinstance(column, Number):
            raise CsoptError(f"backend.cuts names {spelt!r}, which is read as text. Leave it out.")
        values = column.typed_in(listed)
        if not np.isfinite(values).all() or len(set(values)) > MOST_CUTS:
            kind = "dates such as 2024-01-31" if column.dates else "numbers"
            raise CsoptError(
                f"The cuts of {spelt!r} must be at most {MOST_CUTS} {kind}; got {listed!r:.200}."
            )
        found[at] = tuple(np.unique(values).tolist())
    return found


def on_scale(
    predictor: Predictor, scale: PointScale, positive: int, rows: Dataset, proba: Array
) -> tuple[Predictor, Array]:
    """The same conditions, with points that are the log-odds on the scale; and `proba` likewise.

    A scale is a straight line where the calibration may bend. The line goes through the rows near
    the cut-offs of `rows.costs`, so that the decisions stay.
    """
    (component,) = predictor.components
    (member,) = component.members
    card = member.model
    assert isinstance(card, ScorecardModel)
    safety = np.where(np.arange(2) == positive, -1.0, 1.0)

    def log_odds(totals: Array) -> Array:
        return component.calibrator.margins(card.margins_of(totals) + member.offset) @ safety

    def proba_at(odds: Array) -> Array:
        return softmax(np.outer(odds, safety / 2))

    met = indicators(card.conditions, member.encoder.transform(rows.features))
    totals = card.points @ met
    odds, weights = log_odds(totals), np.ones(len(rows)) if rows.weights is None else rows.weights
    nearness = near_cutoffs(proba_at(odds), rows.costs)
    near = weights * (nearness + 1e-9)
    pivot, level = np.average([totals, odds], axis=1, weights=near)
    say = weights * (nearness + SAY_OF_ANY_ROW) * proba_at(odds).prod(axis=1) * (totals - pivot)
    slope = say @ (odds - level) / (say @ (totals - pivot) or 1.0)

    points = np.round(card.points * slope * scale.factor).astype(np.int64)
    base = round(scale.offset + scale.factor * level - np.average(points @ met, weights=near))
    kept = np.flatnonzero(points)
    scaled = replace(
        card,
        conditions=tuple(card.conditions[at] for at in kept),
        points=points[kept],
        slopes=safety / 2 / scale.factor,
        intercepts=safety / 2 * (base - scale.offset) / scale.factor,
        usual=None if card.usual is None else card.usual[kept],
        scale=scale,
        base=base,
    )
    member = replace(member, model=scaled, offset=np.zeros(2))
    grid = pivot + np.linspace(-2, 2, 1_001) * (abs(card.points).sum() + 1) * (np.sign(slope) or 1)
    straightened = np.interp(np.log(proba) @ safety, log_odds(grid), level + slope * (grid - pivot))
    return Predictor.plain(Component.uncalibrated(member)), proba_at(straightened)
