"""Columns of numbers, truth values and dates."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._data.io.cells import distinct, first_row, is_missing_number, note_missing, tidy
from csopt._data.io.dates import (
    day_comes_first,
    days,
    in_one_century,
    is_open_date,
    looks_like_date,
    parse_dates,
)
from csopt._data.io.numerals import Numeral, decimal_marks, parse_numeral, plain_numbers
from csopt.protocols import Array

# Leaves room for sums in float32, whose largest value is 3.4e38.
LARGEST = 1e30
_FORMATTING = re.compile(r"[^\w.+-]|-$|\..*\.")
_SAMPLE = 10_000
_TEXT_SAMPLE = 500
_FEW_VALUES = 10
_LAST_SERIAL_DAY = 100_000
# Days this far from 1900, such as 9999-12-31 and 0001-01-01, stand for none.
_OPEN_DAY = 500_000


@dataclass(frozen=True)
class Style:
    """How a table writes its values, as far as that is known before a column is looked at."""

    decimal: str | None = "."
    day_first: bool | None = None
    case_sensitive: bool = False
    released: bool = field(default=False, compare=False)
    """Whether to read as release 0.2 did, so that a study which it began can go on."""


@dataclass(frozen=True)
class Number:
    """A column of numbers, truth values or dates."""

    name: str
    decimal: str | None = "."
    unit: str = ""
    """What followed every number in training, such as "%" or "kg"."""
    dates: bool = False
    day_first: bool | None = None
    origin: float = 0.0
    scale: float = 1.0
    """Features are (value - origin) / scale, where float32 would blur the values themselves."""
    latest: float | None = None
    """The last day that a two-digit year can mean. 0 until one is seen; None in release 0.1."""
    words: tuple[str, ...] = ()
    """The keys of the words among the numbers, such as "v57". Word k has the tag k + 1."""

    def to_json(self) -> dict[str, Any]:
        written = {"decimal": self.decimal, "unit": self.unit, "words": list(self.words)}
        dates = {"dates": self.dates, "day_first": self.day_first, "latest": self.latest}
        scaled = {"origin": self.origin, "scale": self.scale}
        return {"kind": "number", "name": self.name, **written, **dates, **scaled}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Number:
        keys = ("name", "decimal", "unit", "dates", "day_first", "origin", "scale")
        newer = {"latest": stored.get("latest"), "words": tuple(stored.get("words", ()))}
        return cls(**{key: stored[key] for key in keys}, **newer)

    def read(self, cells: pd.Series, notes: Notes, decimal: str | None = None) -> Array:
        """The cells of later rows as a feature."""
        written = self if decimal is None else replace(self, decimal=decimal)
        column, values = written.parse(cells, notes)
        if "%" in (column.unit, self.unit) and column.unit != self.unit:
            notes.warn(
                f"Column {self.name!r} has percent signs here or in training, but not in both. "
                "12% is read as 0.12 and 12 as 12; check that the scale is the same."
            )
        return self.feature(values, notes)

    def parse(self, cells: pd.Series, notes: Notes) -> tuple[Number, Array]:
        """The column as these cells turn out to write it, and their values."""
        if (values := _typed_values(cells, self)) is not None:
            return self, values
        codes, texts = distinct(cells)
        counts = np.bincount(codes, minlength=len(texts))
        parse = _parse_dates if self.dates else _parse_numbers
        column, values = parse(self, texts, counts, notes)
        gaps = np.isnan(values)
        unread = gaps.copy()
        unread[gaps] = [not _is_missing(text) for text in compress(texts, gaps)]
        if counts[unread].sum() > len(cells) / 2:
            raise CsoptError(
                f"Column {self.name!r} should hold {'dates' if self.dates else 'numbers'}, but "
                f"{first_row(cells, unread[codes])}. Check that it is the right column."
            )
        note_missing(self.name, texts, counts * (gaps & ~unread), notes)
        notes.tally(
            "warning",
            f"Read as missing what is not a {'date' if self.dates else 'number'}",
            int(counts[unread].sum()),
            column=self.name,
            examples=compress(texts, unread),
            remedy="Correct the cells, or train with the column in dataset.categorical.",
        )
        return column, values[codes]

    def fitted(self, values: Array) -> Number:
        """With the origin and scale that keep these values apart in float32."""
        sample = values[:: len(values) // _SAMPLE + 1].astype(float)
        sample = np.sort(sample[np.isfinite(sample)])
        if not len(sample):
            return self
        low, middle, high = (float(sample[len(sample) * tenth // 10]) for tenth in (1, 5, 9))
        spread = high / 2 - low / 2 or float(sample[-1] / 2 - sample[0] / 2)
        origin = middle if 0 < spread < abs(middle) / 2000 else 0.0
        extreme = spread > 1e15 or 0 < spread < 1e-15
        return replace(self, origin=origin, scale=spread if extreme else 1.0)

    def feature(self, values: Array, notes: Notes) -> Array:
        infinite = np.isinf(values)
        if self.origin or self.scale != 1:
            with np.errstate(over="ignore"):
                values = (values.astype(float) - self.origin) / self.scale
        feature = np.empty(len(values), dtype=np.float32)
        np.clip(values, -LARGEST, LARGEST, out=feature, casting="unsafe")
        if infinite.any():
            feature[infinite] = np.nan
            notes.tally("warning", "Read infinity as missing", infinite.sum(), column=self.name)
        return feature


def as_number(name: str, cells: pd.Series, style: Style, notes: Notes) -> Number | None:
    """The column as numbers or dates, if all but a few of its cells are."""
    number = Number(name, style.decimal, day_first=style.day_first)
    if cells.dtype.kind == "c":
        raise CsoptError(f"Complex data not supported: give the parts of {name!r} as two columns.")
    if cells.dtype.kind in "biufmM":
        return replace(number, dates=True, latest=0) if cells.dtype.kind == "M" else number
    step = len(cells) // _SAMPLE + 1
    codes, texts = distinct(cells if step == 1 else cells.dropna().iloc[::step])
    present = codes[np.array([not _is_missing(text) for text in texts], dtype=bool)[codes]]
    if not len(present):
        return None
    sample = np.random.default_rng(0).permutation(present)[:_TEXT_SAMPLE]
    sampled, counts = np.unique(sample, return_counts=True)
    texts = [texts[at] for at in sampled]
    if np.average([looks_like_date(text) for text in texts], weights=counts) >= 0.9:
        return replace(number, dates=True, latest=0)
    numerals = [parse_numeral(text) for text in texts]
    units = {numeral.unit for numeral in numerals if numeral}
    if len(units) == 1 and len(texts) > _FEW_VALUES:
        number = replace(number, unit=units.pop())
    readable = np.array([_fits(numeral, number) for numeral in numerals])
    share, varied = np.average(readable, weights=counts), readable.sum() > _FEW_VALUES
    # A few values, such as 1, 2 and "3+", lose nothing as categories.
    if share >= (0.9 if varied else 0.99):
        return number
    if varied and share > 0.5:
        notes.warn(
            f"Column {name!r} is read as categories, since it has words among its numbers, such "
            f"as {listing(list(compress(texts, ~readable))[:3])}. If those stand for no value, "
            "leave the cells empty."
        )
    return None


def _typed_values(cells: pd.Series, column: Number) -> Array | None:
    """The values of cells that need no interpretation."""
    kind = cells.dtype.kind
    if kind == "M" and column.dates:
        values = days(cells)
        return (
            values if column.latest is None else np.where(abs(values) < _OPEN_DAY, values, np.nan)
        )
    if kind == "m":
        return cells.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    if column.dates or column.unit == "%":
        return None
    if kind in "biuf":
        if isinstance(cells.dtype, np.dtype):
            values = cells.to_numpy()
            return values if values.dtype == np.float32 else values.astype(float, copy=False)
        return cells.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(cells.dtype, pd.StringDtype):
        return plain_numbers(pa.array(cells.array), column.decimal)
    return None


def _is_missing(text: str) -> bool:
    return is_missing_number(text) or is_open_date(text)


def _fits(numeral: Numeral | None, column: Number) -> bool:
    return numeral is not None and (numeral.is_number or numeral.unit == column.unit)


def _parse_numbers(
    column: Number, texts: list[str], counts: Array, notes: Notes
) -> tuple[Number, Array]:
    parsed = enumerate(map(parse_numeral, texts))
    numerals = {at: numeral for at, numeral in parsed if numeral and _fits(numeral, column)}
    marks = decimal_marks(numerals.values())
    decimal = marks.pop() if len(marks) == 1 else column.decimal
    values = np.full(len(texts), np.nan)
    for at, numeral in numerals.items():
        if decimal is None and numeral.ambiguous and "," in texts[at]:
            raise CsoptError(
                f"In column {column.name!r}, {texts[at]!r} could have a decimal comma or a "
                "thousands separator. Set dataset.decimal=comma or dataset.decimal=point."
            )
        values[at] = numeral.value(decimal)
    formatted = [at for at in numerals if numerals[at].unit or _FORMATTING.search(tidy(texts[at]))]
    notes.tally(
        "repair",
        "Read numbers written with separators, signs or units",
        counts[formatted].sum(),
        column=column.name,
        examples=(f"{tidy(texts[at])} as {values[at]:.12g}" for at in formatted[:1]),
    )
    units = {numeral.unit for numeral in numerals.values()}
    if len(units - {""}) > 1 or {"", "%"} <= units:
        notes.warn(
            f"Column {column.name!r} mixes units ({listing(sorted(u or 'none' for u in units))}). "
            "Nothing is converted, except that 12% is read as 0.12."
        )
    unit = column.unit if not units else "%" if "%" in units else column.unit.strip("%")
    return replace(column, decimal=decimal, unit=unit), values


def _parse_dates(
    column: Number, texts: list[str], counts: Array, notes: Notes
) -> tuple[Number, Array]:
    day_first = day_comes_first(texts, column.name, column.day_first)
    values, latest = parse_dates(texts, day_first), column.latest
    if latest is not None:
        values, latest = in_one_century(column.name, texts, values, latest, notes)
    for at in np.flatnonzero(np.isnan(values)):
        numeral = parse_numeral(texts[at])
        if numeral and not numeral.unit and 0 < numeral.value(column.decimal) < _LAST_SERIAL_DAY:
            values[at] = numeral.value(column.decimal)
            notes.tally(
                "repair", "Read numbers as spreadsheet dates", counts[at], column=column.name
            )
    order = {None: "", True: ", day first", False: ", month first"}[day_first]
    notes.tally(
        "repair",
        f"Read dates as a number of days{order}",
        counts[~np.isnan(values)].sum(),
        column=column.name,
    )
    return replace(column, day_first=day_first, latest=latest), values
