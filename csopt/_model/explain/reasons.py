"""Which columns pushed a row toward its decision."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._base.errors import CsoptError
from csopt._base.math.costs import expected_costs, right_decisions
from csopt._base.matrices import is_sparse
from csopt._data.costs.costs import Costs
from csopt._data.table.columns import Text
from csopt._decide.policy import Decided
from csopt._model.explain.contributions import check_explains, parts_of, usual_proba
from csopt._model.explain.texts import Reasons, reason_columns
from csopt._model.fitted import Fitted
from csopt._model.reason_codes import EXPLORED, ReasonCodes, nameable
from csopt.protocols import Array

_MOST_REASONS = 100
# Rounding errors, which depend on the rows nearby, must neither make a reason nor break a tie.
_DIGITS = 6
_VALUES_TRIED, _COLUMNS_TRIED = 32, 12


def check_reasons(model: Fitted, count: Any) -> None:
    is_whole = isinstance(count, Integral) and not isinstance(count, bool)
    if not is_whole or count not in range(_MOST_REASONS + 1):
        raise CsoptError(f"The number of reasons must be from 0 to {_MOST_REASONS}; got {count!r}.")
    if count:
        check_explains(model.predictor)


def reasons_for(
    model: Fitted, X: Any, features: Any, decided: Decided, table: Costs, costs: Array, count: int
) -> dict[str, Any]:
    """The columns `reason_1`, `reason_1_text` and so on. `features` are those of the rows `X`."""
    schema, usual = model.schema, usual_proba(model.predictor, features)
    codes, bad, decisions = model.reason_codes, model.target.positive, decided.decisions
    if codes.table and bad is not None and len(usual) == 2:
        # A code's text speaks against the row, whatever its decision was.
        decisions = np.full(len(decisions), right_decisions(costs)[bad])
    favoured = favoured_classes(decisions, costs, decided.proba, usual)
    may_name = nameable(schema, codes)
    sharing = _sharing_a_code(schema.columns, codes)
    blocks = parts_of(model.predictor, features, favoured)
    ranked = [strongest(block * may_name, count, sharing) for block in blocks]
    columns, sizes = (np.hstack(each) for each in zip(*ranked, strict=True))
    from_best = (columns[0] < 0) & favoured.any(axis=1) & ~favoured.all(axis=1)
    if from_best.any() and model.profile and model.profile.columns:
        for classes in np.unique(favoured[from_best], axis=0):
            rows = np.flatnonzero(from_best & (favoured == classes).all(axis=1))
            lost = _against_best(model, features.iloc[rows], classes, may_name)
            columns[:, rows], sizes[:, rows] = strongest(lost, count, sharing)
    cells = features if is_sparse(features) else schema.columns_of(X)
    toward = pa.array(map(str, table.decisions), pa.string()).take(decisions)
    found = reason_columns(Reasons(columns, sizes, from_best, toward), schema.columns, cells, codes)
    if decided.propensity is not None:
        # No column is the reason for a decision that was drawn.
        drawn = {name: getattr(EXPLORED, field) for name, field in codes.fields(1).items()}
        for name, texts in found.items():
            texts[decided.propensity < 0.5] = drawn.get(name, "")
    return found


def _sharing_a_code(names: Sequence[str], codes: ReasonCodes) -> Array | None:
    """For each column a number, which is equal for those of one code. None if no two share one."""
    if len({code for code, _ in codes.table.values()}) == len(codes.table):
        return None
    keys = [codes.group_of(name, at) for at, name in enumerate(names)]
    return pd.factorize(np.array(keys, dtype=object))[0]


def favoured_classes(decisions: Array, costs: Array, proba: Array, usual: Array) -> Array:
    """(n, J): the classes whose probability speaks for each row's decision.

    They are those for which no other decision is as cheap. A decision that is the cheapest for
    none, such as a review, is set against one other: what a row with the `usual` probabilities
    would get, or else the row's own second choice.
    """
    rows, made = np.arange(len(decisions)), np.arange(costs.shape[-1])
    each = np.broadcast_to(costs, (len(rows), *costs.shape[-2:]))
    is_cheapest = costs == costs.min(axis=-1, keepdims=True)
    is_sole = is_cheapest & (is_cheapest.sum(axis=-1, keepdims=True) == 1)
    favoured = np.broadcast_to(is_sole, each.shape)[rows, :, decisions]
    if len(rest := np.flatnonzero(~favoured.any(axis=1))):
        prices, taken, rows = each[rest], decisions[rest], np.arange(len(rest))
        second = np.where(made == taken[:, None], np.inf, expected_costs(proba[rest], prices))
        other = (usual @ prices).argmin(axis=1)
        other = np.where(other == taken, second.argmin(axis=1), other)
        favoured[rest] = prices[rows, :, taken] < prices[rows, :, other]
    return favoured


def strongest(pushes: Any, count: int, groups: Array | None = None) -> tuple[Array, Array]:
    """Each row's largest positive entries, (count, n): their columns, or -1, and their sizes.

    Of the columns that have one number in `groups`, only the largest is taken.
    """
    rows, names = np.arange(pushes.shape[0]), None
    if is_sparse(pushes):
        pushes = pushes.tocsr()
        pushes.sort_indices()
        lengths = np.diff(pushes.indptr)
        stored = np.arange(lengths.max(initial=1)) < lengths[:, None]
        names, packed = np.zeros(stored.shape, int), np.zeros(stored.shape)
        names[stored], packed[stored] = pushes.indices, pushes.data
        pushes = packed
    pushes = pushes.round(_DIGITS)
    columns, sizes = np.full((count, len(rows)), -1), np.zeros((count, len(rows)))
    for rank in range(min(count, pushes.shape[1])):
        best = pushes.argmax(axis=1)
        columns[rank], sizes[rank] = (
            best if names is None else names[rows, best],
            pushes[rows, best],
        )
        pushes[rows, best] = 0.0
        if groups is not None:
            pushes[(groups if names is None else groups[names]) == groups[columns[rank], None]] = 0
    return np.where(sizes > 0, columns, -1), sizes


def _against_best(model: Fitted, rows: pd.DataFrame, classes: Array, may_name: Array) -> Array:
    """How far the log-odds of `classes` would fall if one column had its best value instead.

    This serves rows that are no worse than the average in any column, and yet get the decision.
    """
    tried = _values_of_training(model, rows)
    parts = np.vstack([*parts_of(model.predictor, tried, np.tile(classes, (len(tried), 1)))])
    spans, best = np.ptp(parts, axis=0) * may_name, parts.argmin(axis=0)
    leading = np.argsort(-spans, kind="stable")[: min(np.count_nonzero(spans), _COLUMNS_TRIED)]
    changed = [
        rows.assign(**{rows.columns[at]: tried.iloc[:, at].array[np.full(len(rows), best[at])]})
        for at in leading
    ]
    proba = model.predictor.proba(pd.concat([rows, *changed]))
    odds = np.log(proba[:, classes].sum(axis=1) / proba[:, ~classes].sum(axis=1))
    own, *others = odds.reshape(-1, len(rows))
    lost = np.zeros(rows.shape)
    lost[:, leading] = (own - np.reshape(others, (-1, len(rows)))).T
    return lost


def _values_of_training(model: Fitted, like: pd.DataFrame) -> pd.DataFrame:
    """Rows in which each column goes through its common categories, or across its range."""
    assert model.profile is not None
    table: dict[str, Any] = {}
    for column in model.schema.features:
        marks = model.profile.columns[column.name].marks
        if isinstance(column, Text):
            codes = np.resize(marks if len(marks) else [-1], _VALUES_TRIED)
            table[column.name] = pd.Categorical.from_codes(codes, dtype=like[column.name].dtype)
        else:
            # The last mark lies beyond the range.
            values = marks[:-1] if len(marks) > 1 else [np.nan]
            table[column.name] = np.resize(values, _VALUES_TRIED).astype(np.float32)
    return pd.DataFrame(table)
