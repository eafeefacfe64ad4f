"""Which columns pushed a row toward its decision, and how that is said."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from csopt._base.math.costs import expected_costs
from csopt._data.io.cells import distinct
from csopt.protocols import Array

_LONGEST_VALUE = 60
# Rounding errors, which depend on the rows nearby, must neither make a reason nor break a tie.
_DIGITS = 9


def favoured_classes(decisions: Array, costs: Array, proba: Array, usual: Array) -> Array:
    """(n, J): the classes whose probability speaks for each row's decision.

    They are those for which no other decision is as cheap. A decision that is the cheapest for
    none, such as a review, is set against one rival: what a row with the `usual` probabilities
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
        rival = (usual @ prices).argmin(axis=1)
        rival = np.where(rival == taken, second.argmin(axis=1), rival)
        favoured[rest] = prices[rows, :, taken] < prices[rows, :, rival]
    return favoured


def strongest(pushes: Any, count: int) -> tuple[Array, Array]:
    """Each row's largest positive entries, (count, n): their columns, or -1, and their sizes."""
    rows, names = np.arange(pushes.shape[0]), None
    if sparse.issparse(pushes):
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
    return np.where(sizes > 0, columns, -1), sizes


def reason_columns(
    columns: Array, sizes: Array, names: Sequence[str], cells: Any, toward: pa.Array
) -> dict[str, Any]:
    """`cells` is a frame or a sparse matrix of the columns `names`, as the user gave them."""
    found = {}
    for rank, (column, size) in enumerate(zip(columns, sizes, strict=True)):
        name = _each(lambda at: names[at] if at >= 0 else None, *pd.factorize(column))
        parts = name, " = ", _values(cells, column), ": ", _effects(size), " toward ", toward
        text = pc.binary_join_element_wise(*parts, "")
        for key, texts in ((f"reason_{rank + 1}", name), (f"reason_{rank + 1}_text", text)):
            found[key] = texts.fill_null("").to_pandas().array
    return found


def _values(cells: Any, columns: Array) -> pa.Array:
    """For each row, its cell in that column."""
    if sparse.issparse(cells):
        return _texts(pd.Series(cells[np.arange(len(columns)), columns] if len(columns) else []))
    order = np.argsort(columns.astype(np.min_scalar_type(-cells.shape[1])), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(columns[order])) + 1)
    texts = [_texts(cells.iloc[:, columns[rows[0]]].take(rows)) for rows in groups if len(rows)]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pa.concat_arrays(texts or [pa.array([], pa.string())]).take(places)


def _texts(cells: pd.Series) -> pa.Array:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iuf" and cells.dtype.itemsize > 2:
        return pa.array(cells.to_numpy(), from_pandas=True).cast(pa.string()).fill_null("missing")
    return _each(_shortened, *distinct(cells))


def _shortened(text: str) -> str:
    text = " ".join(text.split()) or "missing"
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"


def _effects(sizes: Array) -> pa.Array:
    return _each(
        lambda size: f"+{size:.2f}" if size else "under 0.01", *pd.factorize(sizes.round(2))
    )


def _each(worded: Callable[[Any], str | None], codes: Array, values: Any) -> pa.Array:
    return pa.array(map(worded, values), pa.string()).take(codes)
