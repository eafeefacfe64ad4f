"""Reasons in words, with values as a person would write them."""

import re
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from csopt._base.matrices import is_sparse
from csopt._data.io.cells import distinct
from csopt._model.reason_codes import ReasonCodes
from csopt.protocols import Array

_LONGEST_VALUE = 60
_MOST_DIGITS, _MOST_SINGLE_DIGITS, _DIGITS_KEPT = 10, 6, 4
_FRACTION = re.compile(r"[-+]?(?:\d*\.\d+(?:e[-+]?\d+)?|\d+e[-+]\d+)", re.IGNORECASE)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?(?:\.\d+)?(?:Z|[-+][\d:]+)?")
_NO_COLUMN = "(costs and limits)"


class Reasons(NamedTuple):
    columns: Array
    """(count, n): the position of each reason's column, or -1."""
    sizes: Array
    from_best: Array
    """The rows whose reasons are measured from each column's best value, not the average row."""
    toward: pa.Array


def reason_columns(
    reasons: Reasons, names: Sequence[str], cells: Any, codes: ReasonCodes
) -> dict[str, Any]:
    """`cells` is a frame or a sparse matrix of the columns `names`, as the user gave them."""
    found, toward = {}, reasons.toward
    since = pc.if_else(reasons.from_best, ", against its best value", "")
    for rank, (column, size) in enumerate(zip(reasons.columns, reasons.sizes, strict=True), 1):
        name = _each(lambda at: names[at] if at >= 0 else None, *pd.factorize(column))
        parts = name, " = ", _values(cells, column), ": ", _effects(size), " toward ", toward, since
        text = pc.binary_join_element_wise(*parts, "")
        listed = pc.index_in(name, pa.array(codes.table, pa.string()))
        code, own = (_each(itemgetter(at), listed, codes.table.values()) for at in (0, 1))
        text = pc.coalesce(own, text)
        if rank == 1:
            kind = "column that may be named" if codes.excluded else "column"
            anyway = "The costs and limits call for ", toward, f", though no {kind} speaks for it"
            name = name.fill_null(_NO_COLUMN)
            text = text.fill_null(pc.binary_join_element_wise(*anyway, ""))
        fields = {"column": name, "code": code, "text": text}
        for key, field in codes.fields(rank).items():
            found[key] = fields[field].fill_null("").to_pandas().array
    return found


def _values(cells: Any, columns: Array) -> pa.Array:
    """For each row, its cell in that column."""
    if is_sparse(cells):
        found = cells[np.arange(len(columns)), columns] if len(columns) else []
        return _texts(pd.Series(np.asarray(found).ravel()))
    order = np.argsort(columns.astype(np.min_scalar_type(-cells.shape[1])), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(columns[order])) + 1)
    texts = [_texts(cells.iloc[:, columns[rows[0]]].take(rows)) for rows in groups if len(rows)]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return pa.concat_arrays(texts or [pa.array([], pa.string())]).take(places)


def _texts(cells: pd.Series) -> pa.Array:
    if cells.dtype.kind != "f":
        return _each(_written, *distinct(cells))
    # Each precision has its own shortest way to write a number.
    codes, values = pd.factorize(cells.to_numpy(na_value=np.nan), use_na_sentinel=False)
    most = _MOST_DIGITS if values.itemsize > 4 else _MOST_SINGLE_DIGITS
    return _each(lambda x: _number(str(x), most) if x == x else "missing", codes, values)


def _written(text: str) -> str:
    text = " ".join(text.split()) or "missing"
    if moment := _MOMENT.fullmatch(text):
        day, clock, seconds = moment.groups("")
        return f"{day} {clock}{seconds.removesuffix(':00')}".removesuffix(" 00:00")
    if _FRACTION.fullmatch(text):
        return _number(text)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"


def _number(text: str, most: int = _MOST_DIGITS) -> str:
    """Whoever typed a number gave it few digits. One that a program computed is rounded."""
    if len(text) <= most and "e" not in text:
        return text.removesuffix(".0")
    value = float(text)
    if float(f"{value:.{most}g}") != value:
        value = float(f"{value:.{_DIGITS_KEPT}g}") if abs(value) < 1_000 else np.rint(value)
    return np.format_float_positional(value, trim="-") if 1e-9 < abs(value) < 1e16 else f"{value:g}"


def _effects(sizes: Array) -> pa.Array:
    return _each(
        lambda size: f"+{size:.2f}" if size else "under 0.01", *pd.factorize(sizes.round(2))
    )


def _each(worded: Callable[[Any], str | None], codes: Array, values: Any) -> pa.Array:
    return pa.array(map(worded, values), pa.string()).take(codes)
