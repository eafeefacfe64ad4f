"""Dates as numbers: days since 1899-12-30, so that a spreadsheet's serial numbers read the same."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._data.io.cells import tidy
from csopt.protocols import Array

_EPOCH = np.datetime64("1899-12-30")
_CLOCK = r"(?:[ t,]+\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|[+-]\d\d:?\d\d))?)?"
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec"
_MONTH = rf"(?:{_MONTHS})[a-z]{{0,6}}\.?"
_YEAR_FIRST = re.compile(
    rf"[12]\d{{3}}(?:-(?:0\d|1[012])|([-/.])\d\d?\1\d\d?{_CLOCK}(?:[+-]\d\d)?)", re.I
)
# With points and a short year it would more often be a version, such as 1.2.10.
_YEAR_LAST = re.compile(
    rf"(\d\d?)([-/.])(\d\d?)\2([12]\d{{3}}|(?<!\.)\d\d|(?<=^\d\d\.\d\d\.)\d\d)({_CLOCK})", re.I
)
_MONTH_YEAR = re.compile(r"(0?[1-9]|1[012])[-/]((?:19|20)\d\d)|((?:19|20)\d\d)/(0[1-9]|1[012])")
_MONTH_SHORT_YEAR = re.compile(rf"({_MONTHS})[-/ ']+(\d\d)", re.I)
_NAMED_MONTH = re.compile(
    rf"(?:\d\d?[-. ]*{_MONTH}[- ]?(?:\d\d)?\d\d|{_MONTH} \d\d?,? \d{{4}}|{_MONTH}[- ]\d{{4}})"
    + _CLOCK,
    re.I,
)
# Databases write 9999-12-31 for "no end" and 0000-00-00 for "not known".
_FAR = r"(?:9999|4712|000[01])"
_OPEN = re.compile(
    rf"(?:{_FAR}([-/.])\d\d?\1\d\d?|\w{{1,3}}([-/. ])\w{{1,3}}\2{_FAR}){_CLOCK}", re.I
)
_FULL_YEAR = re.compile(r"[^:]*\d{4}")
# The last takes any layout, but is twenty times slower.
_LAYOUTS = ("ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p", "mixed")
_LAST_SHORT_YEAR_OF_2000S = 68
_CENTURY, _YEAR_2036 = 36_525, 49_675


def looks_like_date(text: str) -> bool:
    return _year_first(tidy(text), None) is not None


def is_open_date(text: str) -> bool:
    return bool(_OPEN.fullmatch(tidy(text)))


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
        "first. Write them as 2024-01-31, or set dataset.day_first=true or false."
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


def in_one_century(
    column: str, texts: Sequence[str], values: Array, latest: float, notes: Notes
) -> tuple[Array, float]:
    """Move the dates with two-digit years into the century that ends on the day `latest`.

    If that is 0, it ends in the longest stretch without a date, so that the years 40 to 05 stay in
    one piece, and the dates do not all lie far ahead.
    """
    short = np.array([not _FULL_YEAR.match(text) for text in texts], bool) & ~np.isnan(values)
    if not latest and short.any():
        seen = np.unique(values[short])
        gaps = np.diff(seen, append=seen[0] + _CENTURY)
        latest = seen[gaps.argmax()] + gaps.max() // 2 - _CENTURY * (seen[0] >= _YEAR_2036)
        if seen[-1] >= _YEAR_2036:
            notes.warn(
                f"The two-digit years in {column!r} are read as lying before "
                f"{1901 + int(latest / 365.25)}. If that is wrong, write them with four digits."
            )
    return values - _CENTURY * (short & (values > latest)), float(latest)


def _year_first(text: str, day_first: bool | None) -> str | None:
    if match := _MONTH_YEAR.fullmatch(text):
        return f"{match[2] or match[3]}-{int(match[1] or match[4]):02}"
    if match := _MONTH_SHORT_YEAR.fullmatch(text):
        return f"{match[1][:3]} {_year(match[2])}"
    if match := _YEAR_LAST.fullmatch(text):
        day, month = map(int, match.group(1, 3) if day_first else match.group(3, 1))
        return f"{_year(match[4])}-{month:02}-{day:02}{match[5]}" if month <= 12 else ""
    return text if _YEAR_FIRST.fullmatch(text) or _NAMED_MONTH.fullmatch(text) else None


def _year(digits: str) -> int:
    year = int(digits)
    return year if year > 99 else year + (2000 if year <= _LAST_SHORT_YEAR_OF_2000S else 1900)
