"""The table that a prediction gives: decisions, probabilities, any score and any reasons."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import listing
from csopt._base.spec import ReasonsSpec
from csopt._data.costs.costs import Costs
from csopt._decide.policy import Decided
from csopt._graph.nodes import concat
from csopt._graph.runner import Runner
from csopt._model.applying import M, label_array
from csopt._model.explain.reasons import reasons_for
from csopt._model.fitted import Fitted
from csopt._model.reason_codes import Reason, nameable
from csopt._model.scorecard.card import Card
from csopt._model.scorecard.points_lost import RankedReasons, points_lost, unless_explored
from csopt.protocols import Array


def answers(
    model: Fitted, X: Any, features: Any, decided: Decided, table: Costs, costs: Array, count: int
) -> pd.DataFrame:
    """`features` are those of the rows `X`. Only a scorecard and `count` reasons need them."""
    columns: dict[str, Any] = {
        "decision": label_array(table.decisions)[decided.decisions],
        "expected_cost": decided.expected_cost,
        **{f"p_{label}": decided.proba[:, at] for at, label in enumerate(table.classes)},
        **({} if decided.propensity is None else {"propensity": decided.propensity}),
    }
    if card := Card.of(model):
        columns |= _of_card(card, features, decided, count * card.has_safe_side)
    if count and not (card and card.has_safe_side):
        columns |= reasons_for(model, X, features, decided, table, costs, count)
    return pd.DataFrame(columns)


def with_reason_codes(model: M, spec: ReasonsSpec) -> tuple[M, list[str]]:
    """Also any warning about a new table of codes."""
    model = replace(model, reason_codes=model.reason_codes.overlaid(spec, model.schema))
    return model, [] if spec.codes is None else uncoded_columns(model)


def uncoded_columns(model: Fitted) -> list[str]:
    """A warning, if the table of codes lacks a column that can be a reason."""
    codes, card, names = model.reason_codes, Card.of(model), model.schema.columns
    if not codes.table:
        return []
    used = [bins.position for bins in card.columns] if card else range(len(names))
    may_name = nameable(model.schema, codes)
    lacking = [names[at] for at in used if may_name[at] and names[at] not in codes.table]
    warning = (
        f"reasons.codes has no row for {listing(lacking)}, so such a reason has an empty code. "
        "Add the rows, or name the columns in reasons.exclude."
    )
    return [warning] if lacking else []


def _of_card(card: Card, features: Any, decided: Decided, count: int) -> dict[str, Any]:
    table, codes = card.model.predictor.graph(features).table, card.model.reason_codes

    def build() -> tuple[Runner, Any]:
        ranks, reasons = points_lost(card, table, count) if count else RankedReasons([], [])
        return Runner(concat([card.score(table), *ranks])), reasons

    runner, reasons = table.once((Card, count, repr(codes)), build)
    score, *ranks = table.compute(runner, features).T
    if count and decided.propensity is not None:
        ranks = unless_explored(ranks, decided.propensity, reasons)
    found: dict[str, Any] = {"score": score.astype(np.int64)}
    words = pd.DataFrame(reasons, columns=Reason._fields, dtype="str") if count else {}
    for rank, numbers in enumerate(ranks, 1):
        for name, field in codes.fields(rank).items():
            found[name] = words[field].array.take(numbers.astype(int))
    return found
