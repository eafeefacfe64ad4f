"""A model applied to rows, under the costs and settings of the moment."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from csopt._base import CostsSpec, DecideSpec, Notes, warn
from csopt._costs import CostTable, cost_array, cost_table, is_per_row, unnamed_decisions
from csopt._decide import Batch, Decided, Policy, Settings, far_from_focus, positive_class
from csopt._math import Label, find_label
from csopt._model.columns import Columns
from csopt.protocols import Array

if TYPE_CHECKING:
    from csopt._model.model import DecisionModel

_COSTS_BY_OUTCOME = {"fn", "fp", "tp", "tn"}


def apply(model: DecisionModel, X: Any, costs: Any, spec: DecideSpec) -> tuple[Policy, Decided]:
    proba = model.predict_proba(X)
    table, prices = costs_in_force(model, X, costs, len(proba))
    batch = Batch(proba, prices, Columns(model.schema).groups(X, spec.per, len(proba)))
    policy = policy_for(model, spec, table, prices, [batch])
    doubts = [] if table == model.table or is_per_row(costs) else table.doubts(prices)
    for warning in doubts + policy.warnings:
        warn(warning)
    return policy, policy.decide(batch)


def costs_in_force(
    model: DecisionModel, X: Any, costs: Any, n_rows: int
) -> tuple[CostTable, Array]:
    """The table that names the decisions, and the costs of these rows."""
    if is_per_row(costs):
        by_row = cost_array(costs, model.classes, n_rows)
        return _table_of_width(model, by_row.shape[2]), by_row
    table = model.table if costs is None else _table_of(model, costs)
    return table, Columns(model.schema).costs(X, table)


def repriced(model: DecisionModel, costs: CostsSpec, notes: Notes | None = None) -> CostTable:
    """Single keys amend the user's earlier costs, but not those that an F-measure chose."""
    base = None if model.about.get("task") == "fmeasure" else model.table
    return cost_table(costs, model.target, base, notes)


def policy_for(
    model: DecisionModel, spec: DecideSpec, table: CostTable, costs: Array, batches: Iterable[Batch]
) -> Policy:
    """Fit `spec` to `batches`. `costs` are those of the first batch."""
    known = model.validation
    positive = positive_class(model.target.positive, known.priors if known else None)
    settings = Settings.of(spec, table, positive, costs)
    own = known.costs if known and model.about.get("task") != "fmeasure" else None
    if own is None and not model.table.columns:
        own = model.table.array()
    like_own = table == model.table and own is not None and own.ndim == 3
    policy = Policy(
        settings, table, batches, known, costs if costs.ndim == 2 else own if like_own else None
    )
    if own is not None and len(costs) and (asked := policy.departure(costs, own)) is not None:
        priors = known.priors if known else np.ones(len(model.classes))
        if warning := far_from_focus(model.about, own, asked, priors):
            policy.warnings.append(warning)
    return policy


def _table_of(model: DecisionModel, costs: Any) -> CostTable:
    if isinstance(costs, Mapping):
        by_label = any(find_label(key, model.classes) is not None for key in costs)
        if costs and set(costs) <= _COSTS_BY_OUTCOME and not by_label:
            return repriced(model, CostsSpec(**costs))
    table = CostTable.parse(costs, model.classes)
    if isinstance(costs, list | tuple | np.ndarray):
        table = replace(_table_of_width(model, len(table.decisions)), cells=table.cells)
    return table


def _table_of_width(model: DecisionModel, n_decisions: int) -> CostTable:
    """Unnamed columns are the model's own decisions if they are as many."""
    if n_decisions == len(model.decisions):
        return model.table
    decisions = (*model.classes, *unnamed_decisions(model.classes, n_decisions))[:n_decisions]
    return CostTable(model.classes, decisions, ((0.0,) * n_decisions,) * len(model.classes))


def as_frame(decided: Decided, table: CostTable, index: Any = None) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "decision": label_array(table.decisions)[decided.decisions],
            "expected_cost": decided.expected_cost,
            **{f"p_{label}": decided.proba[:, at] for at, label in enumerate(table.classes)},
        },
        index=index,
    )


def label_array(labels: tuple[Label, ...]) -> Array:
    """An array in which each label keeps its type."""
    alike = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if alike else object)
