"""A column's rows by value, by band or by period."""

from itertools import pairwise

import numpy as np
import pandas as pd

from csopt._base.notes import Notes
from csopt._data.io.cells import distinct, tidy, value_keys
from csopt._data.io.dates import as_moments
from csopt._data.table.numeric import Number, Style, as_number
from csopt.protocols import Array

MISSING, OTHERS = "(missing)", "(others)"
_MOST_VALUES = 60
_MOST_PERIODS = _FEW_NUMBERS = 12
_BANDS = 5


def measured(cells: pd.Series, style: Style) -> tuple[Number | None, Array]:
    """The kind of number that a column holds, if any, and its values with NaN where missing."""
    number = as_number(str(cells.name), cells, style, Notes())
    if number is None:
        return None, np.empty(0)
    return number, number.parse(cells, Notes())[1].astype(float)


def moment_in_words(value: float, is_date: bool) -> str:
    if not is_date:
        # A year, or a date in digits, reads wrongly with its thousands parted.
        return f"{value:.15g}"
    return str(pd.Timestamp(as_moments(np.array([value]))[0])).removesuffix(" 00:00:00")


def slice_rows(cells: pd.Series, style: Style) -> dict[str, Array]:
    """The positions of the rows of each slice, by its name."""
    number, values = measured(cells, style)
    present = ~np.isnan(values)
    if number is not None and number.dates and present.any():
        names = _periods(values[present])
    elif number is not None and len(np.unique(values[present])) > _FEW_NUMBERS:
        names = _bands(values[present])
    else:
        return _by_value(cells, style, is_number=number is not None)
    rows = np.flatnonzero(present)
    slices = {str(name): rows[names.codes == at] for at, name in enumerate(names.categories)}
    slices[MISSING] = np.flatnonzero(~present)
    return {name: rows for name, rows in slices.items() if len(rows)}


def _periods(days: Array) -> pd.Categorical:
    """The shortest periods of which there are few; months, if the dates are all their firsts."""
    distinct_days, codes = np.unique(np.floor(days), return_inverse=True)
    moments = pd.DatetimeIndex(as_moments(distinct_days))
    for unit in "MQY" if (moments.day == 1).all() else "DWMQY":
        periods = moments.to_period(unit)
        if periods.nunique() <= (_MOST_PERIODS // 2 if unit in "DW" else _MOST_PERIODS):
            break
    return pd.Categorical(periods).take(codes)


def _bands(values: Array) -> pd.Categorical:
    """About equally full, and named by their own lowest and highest values."""
    edges = np.unique(np.quantile(values, np.arange(1, _BANDS) / _BANDS, method="lower"))
    codes = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    ends = pd.Series(values).groupby(codes).agg(["min", "max"]).to_numpy()
    for digits in range(4, 18):
        written = [[_figure(end, digits) for end in pair] for pair in ends]
        if all(lower[1] != upper[0] for lower, upper in pairwise(written)):
            break
    return pd.Categorical.from_codes(codes, [" to ".join(dict.fromkeys(pair)) for pair in written])


def _figure(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits else f"{value:,.{digits}g}"


def _by_value(cells: pd.Series, style: Style, *, is_number: bool) -> dict[str, Array]:
    """Each value under its commonest spelling; rare ones together, if there are many."""
    codes, texts = distinct(cells)
    keys = np.array(value_keys(texts, style.case_sensitive), dtype=object)
    counts = pd.Series(np.bincount(codes, minlength=len(texts)), keys)
    totals = counts.groupby(level=0).sum()
    kept = totals[totals > 0].drop("", errors="ignore").nlargest(_MOST_VALUES).index
    slices = {}
    for key in sorted(kept, key=lambda key: (len(key) * is_number, key)):
        spellings = keys == key
        usual = tidy(texts[(counts.to_numpy() * spellings).argmax()])
        # A float has no spelling of its own: the file's 1 has become 1.0.
        slices[key if cells.dtype.kind == "f" else usual] = spellings[codes]
    slices[OTHERS] = (~pd.Index(keys).isin([*kept, ""]))[codes]
    slices[MISSING] = (keys == "")[codes]
    return {name: np.flatnonzero(rows) for name, rows in slices.items() if rows.any()}
