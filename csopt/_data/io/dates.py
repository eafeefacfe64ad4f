"""Dates as numbers: days since 1899-12-30, so that a spreadsheet's serial numbers read the same."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from csopt._base.notes import Notes
from csopt._data.io.cells import tidy
from csopt._data.io.votes import Votes
from csopt._data.io.zones import Moments
from csopt.protocols import Array

_EPOCH = np.datetime64("1899-12-30")
_ISO = re.compile(
    r"([12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?|$))(Z|[+-]\d\d:\d\d)?"
)
_COMPACT = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _](\d\d):?(\d\d):?(\d\d)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_CLOCK = re.compile(
    r"(?:,? at | - |[ ,t_]+|(?<=\d{4}):)(?P<hour>\d\d?)"
    r"(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,:](?P<part>\d+))?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?(?: ?(?P<zone>[a-z]{1,4}))?"
    r"(?: ?(?P<offset>[+-]\d\d?(?::?\d\d)?)(?: [a-z]{3,4})?)?"
    r"(?: ?[(\[].*[)\]]| [a-z]+/[a-z_/]+)?(?P<year> \d{4})?$"
)
_OFFSET = re.compile(r"([+-])(\d\d??):?(\d\d)?")
_ZONE_HOURS = {
    **{"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9},
    **{"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_YEAR_FIRST = re.compile(r"([12]\d{3})([-/.年년]) ?(\d\d?)(?:\2|[月월]) ?(\d\d?)[.日일]?")
# With points and a short year it would more often be a version, such as 1.2.10.
_YEAR_LAST = re.compile(
    rf"{_WEEKDAY}(\d\d?)([-/.]) ?(\d\d?)\2 ?([12]\d{{3}}|(?<!\.)\d\d|(?<=\d\d\.\d\d\.)\d\d)(?!\d)",
    re.I,
)
_YEAR_MONTH = re.compile(r"(?P<year>[12]\d{3})[-/](?P<month>0[1-9]|1[012])")
_MONTH_YEAR = re.compile(r"(?P<month>0?[1-9]|1[012])[-/](?P<year>(?:19|20)\d\d)")
_WORDS = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[-., /']+|(\d+|[^\W\d]+|.)")
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for length in (3, 4, 5, None)
}
# Databases write 9999-12-31 for "no end" and 0000-00-00 for "not known".
_FAR = r"(?:9999|4712|000[01])"
_OPEN = re.compile(
    rf"(?:{_FAR}([-/.])\d\d?\1\d\d?|\w{{1,3}}([-/. ])\w{{1,3}}\2{_FAR})(?:[ t,]+\d\d?:.*)?", re.I
)
_FULL_YEAR = re.compile(r"[^:]*\d{4}|.* \d{4}$")
_LAST_SHORT_YEAR_OF_2000S = 68
CENTURY, _YEAR_2036 = 36_525, 49_675


def looks_like_date(text: str) -> bool:
    return _in_iso(text, None) is not None


def is_open_date(text: str) -> bool:
    return bool(_OPEN.fullmatch(tidy(text)))


def days(clocks: Array | pd.Series | pd.DatetimeIndex) -> Array:
    return (np.asarray(clocks, "M8[us]") - _EPOCH) / np.timedelta64(1, "D")


def order_of(text: str) -> bool | None:
    """Whether the day comes first, in a date that can be read in only one order."""
    match = _YEAR_LAST.match(text.strip())
    if not match or (int(match[1]) > 12) == (int(match[3]) > 12):
        return None
    return int(match[1]) > 12


def order_votes(counts: Mapping[str, int]) -> Votes:
    """On whether the day comes first."""
    votes = Votes()
    for text, count in counts.items():
        if match := _YEAR_LAST.match(text.strip()):
            if (order := order_of(text)) is not None:
                votes.telling[order] += count
            elif 12 >= int(match[1]) != int(match[3]):
                votes.unclear[text] += count
    return votes


def has_points(counts: Mapping[str, int]) -> bool:
    """Whether most of these dates are written like 01.02.2024, where the day comes first."""
    matches = [match for text in counts if (match := _YEAR_LAST.match(text.strip()))]
    return sum(match[2] == "." for match in matches) > len(matches) / 2


def parse_dates(texts: Sequence[str], day_first: bool | None) -> Moments:
    """A moment for each text; NaT for one that is no date."""
    written = [_in_iso(text, day_first) or (None, np.nan) for text in texts]
    clocks = pd.Series([clock for clock, _ in written], dtype=object)
    parsed = pd.to_datetime(clocks, format="ISO8601", errors="coerce")
    return Moments(np.asarray(parsed, "M8[us]"), np.array([at for _, at in written], dtype=float))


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
        gaps = np.diff(seen, append=seen[0] + CENTURY)
        latest = seen[gaps.argmax()] + gaps.max() // 2 - CENTURY * (seen[0] >= _YEAR_2036)
        if seen[-1] >= _YEAR_2036:
            notes.warn(
                f"The two-digit years in {column!r} are read as lying before "
                f"{1901 + int(latest / 365.25)}. If that is wrong, write them with four digits."
            )
    return values - CENTURY * (short & (values > latest)), float(latest)


def _in_iso(text: str, day_first: bool | None) -> tuple[str, float] | None:
    """A date's clock in ISO 8601, and its offset.

    The parsers of pandas and dateutil take codes such as "A1" or "3-4" for dates, turn GMT+2 into
    UTC-2, and fill what is missing from today's date, so they only get the result.
    """
    if iso := _ISO.fullmatch(text):
        return iso[1], _minutes(iso[2], "z") if iso[2] else np.nan
    text = _COMPACT.sub(r"\1-\2-\3 \4:\5:\6", tidy(text).lower())
    clock = _CLOCK.search(text)
    text = text[: clock.start()] + (clock["year"] or "") if clock else text
    # Before a time, "Jul 09" is a day without its year.
    if (day := _day(text, day_first)) is None or (clock and sum(map(str.isdigit, text)) < 3):
        return None
    year, month, day_of_month = day
    if year < 100:
        year += 2000 if year <= _LAST_SHORT_YEAR_OF_2000S else 1900
    date = f"{year}-{month:02}-{day_of_month:02}"
    if not clock:
        return date, np.nan
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + 12 * (clock["half"] == "p")
    minute, second, part = (clock[name] or "00" for name in ("minute", "second", "part"))
    return f"{date} {hour:02}:{minute}:{second}.{part[:6]}", _minutes(
        clock["offset"], clock["zone"]
    )


def _minutes(offset: str | None, zone: str | None) -> float:
    if parts := _OFFSET.fullmatch(offset or ""):
        return int(parts[1] + "1") * (60 * int(parts[2]) + int(parts[3] or 0))
    return 60 * _ZONE_HOURS.get(zone or "", np.nan)


def _day(text: str, day_first: bool | None) -> tuple[int, int, int] | None:
    """The year, month and day."""
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        swapped = first > 12 or (day_first and second <= 12)
        return (int(match[4]), second, first) if swapped else (int(match[4]), first, second)
    text = re.sub(f"^{_WEEKDAY}", "", text)
    if match := _YEAR_FIRST.fullmatch(text):
        return int(match[1]), int(match[3]), int(match[4])
    if match := _YEAR_MONTH.fullmatch(text) or _MONTH_YEAR.fullmatch(text):
        return int(match["year"]), int(match["month"]), 1
    return _day_with_month_name(text) if len(text) < 30 else None


def _day_with_month_name(text: str) -> tuple[int, int, int] | None:
    words = list(filter(None, _WORDS.findall(text)))
    numbers = [word for word in words if word.isdecimal()]
    names = [word for word in words if not word.isdecimal()]
    if len(names) != 1 or (month := _MONTHS.get(names[0])) is None:
        return None
    match [len(number) for number in numbers]:
        case [1 | 2, 2 | 4]:
            return int(numbers[1]), month, int(numbers[0])
        case [4, 1 | 2]:
            return int(numbers[0]), month, int(numbers[1])
        case [4] if numbers[0].startswith(("19", "20")):
            return int(numbers[0]), month, 1
        case [2] if re.match(r"(\w{3}|sept)\W", text):
            return int(numbers[0]), month, 1
    return None
