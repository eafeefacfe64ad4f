"""Dates as numbers: days since 1899-12-30, so that a spreadsheet's serial numbers read the same."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from csopt._base import CsoptError
from csopt._io.cells import tidy
from csopt.protocols import Array

_EPOCH = np.datetime64("1899-12-30")
_CLOCK = r"(?:[ t,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_YEAR_FIRST = re.compile(
    rf"[12]\d{{3}}(?:-(?:0\d|1[012])|([-/.])\d\d?\1\d\d?{_CLOCK}(?:[+-]\d\d)?)", re.I
)
# With points and a short year it would more often be a version, such as 1.2.10.
_YEAR_LAST = re.compile(
    rf"(\d\d?)([-/.])(\d\d?)\2([12]\d{{3}}|(?<!\.)\d\d|(?<=^\d\d\.\d\d\.)\d\d)({_CLOCK})", re.I
)
_NAMED_MONTH = re.compile(
    rf"(?:\d\d?[-. ]*{_MONTH}[- ]?(?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}|{_MONTH}[- ]\d{{4}})"
    + _CLOCK,
    re.I,
)
# The last takes any layout, but is twenty times slower.
_LAYOUTS = ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "mixed")
_LAST_SHORT_YEAR_OF_2000S = 68


def looks_like_date(text: str) -> bool:
    text = tidy(text)
    return any(form.fullmatch(text) for form in (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH))


def days(moments: pd.Series | pd.DatetimeIndex) -> Array:
    """Moments with a time zone are taken in UTC, and others as they stand."""
    index = pd.DatetimeIndex(moments)
    naive = index if index.tz is None else index.tz_convert(None)
    return (naive.as_unit("us").to_numpy() - _EPOCH) / np.timedelta64(1, "D")


def day_comes_first(texts: Sequence[str], column: str, otherwise: bool | None) -> bool | None:
    """The order that the dates themselves show, or else `otherwise`; None if it does not matter."""
    parts = [match for text in texts if (match := _YEAR_LAST.fullmatch(tidy(text)))]
    firsts = sum(int(match[1]) > 12 for match in parts)
    seconds = sum(int(match[3]) > 12 for match in parts)
    if bool(firsts) != bool(seconds):
        return firsts > 0
    unclear = [match for match in parts if int(match[1]) != int(match[3])]
    if otherwise is not None or not unclear:
        return otherwise
    if all(match[2] == "." for match in unclear):
        return True
    raise CsoptError(
        f"In column {column!r}, dates such as {unclear[0][0]!r} could have the day or the month "
        "first. Write them as 2024-01-31, or train with dataset.day_first=true or false."
    )


def parse_dates(texts: Sequence[str], day_first: bool | None) -> Array:
    """Days for each text; NaN for one that is no date."""
    written = pd.Series([_year_first(tidy(text), day_first) for text in texts], dtype=object)
    values = np.full(len(texts), np.nan)
    for layout in _LAYOUTS:
        if (rest := np.isnan(values) & written.notna().to_numpy()).any():
            moments = pd.to_datetime(written[rest], format=layout, errors="coerce", utc=True)
            values[rest] = days(moments)
    return values


def _year_first(text: str, day_first: bool | None) -> str | None:
    if not (match := _YEAR_LAST.fullmatch(text)):
        return text if _YEAR_FIRST.fullmatch(text) or _NAMED_MONTH.fullmatch(text) else None
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    day, month = (first, second) if day_first else (second, first)
    if year < 100:
        year += 2000 if year <= _LAST_SHORT_YEAR_OF_2000S else 1900
    return f"{year}-{month:02}-{day:02}{match[5]}" if month <= 12 else None
