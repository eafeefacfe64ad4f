"""Dates as numbers: days since 1899-12-30, so that a spreadsheet's serial numbers read the same."""

import datetime
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np
import pandas as pd

from csopt._base.notes import Notes
from csopt._data.io.cells import Votes, tidy
from csopt._data.io.zones import Moments
from csopt.protocols import Array

_EPOCH = np.datetime64("1899-12-30")
_ISO = re.compile(
    r"([12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?|$))(Z|[+-]\d\d:\d\d)?"
)
_COMPACT = re.compile(
    r"^((?:19|20)\d\d)(0[1-9]|1[012])(0[1-9]|[12]\d|3[01])(?:\.0$|$|[t _]?(?=\d{6}|\d\d:))"
)
_COMPACT_CLOCK = re.compile(r"(?<=-\d\d[ t_])(\d\d)(\d\d)(\d\d)(?:\.0$|(?!\d))")
_SHORT_YEAR_FIRST = re.compile(r"(\d\d)([-/.])\d\d?\2(\d\d?)\b")
_TIME_FIRST = re.compile(r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (?:on )?(.+)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? |[dfms][aior]\.?, )?"
_CLOCK = re.compile(
    r"(?:[ ,]*(?:at|à|um) | - |[ ,t_]+|(?<=\d{4}):)(?P<hour>\d\d?)"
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
_YEAR_FIRST = re.compile(r"([12]\d{3})([-/._:年년]) ?(\d\d?)(?:\2|[月월]) ?(\d\d?)[.日일]?")
# With points and a short year it would more often be a version, such as 1.2.10.
_YEAR_LAST = re.compile(
    rf"{_WEEKDAY}(\d\d?)([-/.]) ?(\d\d?)\2 ?([12]\d{{3}}|(?<!\.)\d\d|(?<=\d\d\.\d\d\.)\d\d)(?!\d)",
    re.I,
)
_YEAR_MONTH = re.compile(r"(?P<year>[12]\d{3})[-/](?P<month>0[1-9]|1[012])")
_MONTH_YEAR = re.compile(r"(?P<month>0?[1-9]|1[012])[-/](?P<year>(?:19|20)\d\d)")
_QUARTER = re.compile(r"(?=.*q([1-4]))(?=.*((?:19|20)\d\d))(?:q\d[-/ ]\d{4}|\d{4}[-/ ]?q\d)")
_WEEK = re.compile(r"((?:19|20)\d\d)-?w(0[1-9]|[1-4]\d|5[0-3])(?:-?([1-7]))?")
_WORDS = re.compile(r"(?<=\d)(?:st|nd|rd|th|er)\b|\b(?:of|de)\b|[-., /']+|(\d+|[^\W\d]+|.)")
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_MONTHS = {
    name[:length]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for length in (3, 4, 5, None)
} | {"mrz": 3, "mrt": 3}
# Databases write 9999-12-31 for "no end" and 0000-00-00 for "not known".
_FAR = r"(?:9999|4712|000[01])"
_OPEN = re.compile(
    rf"(?:{_FAR}([-/.])\d\d?\1\d\d?|\w{{1,3}}([-/. ])\w{{1,3}}\2{_FAR})(?:[ t,]+\d\d?:.*)?", re.I
)
_FULL_YEAR = re.compile(r"[^:]*\d{4}|.* \d{4}$")
_LAST_SHORT_YEAR_OF_2000S = 68
_LONGEST_DAY, _REMEMBERED = 40, 2**14
CENTURY, _YEAR_2036 = 36_525, 49_675


def looks_like_date(text: str) -> bool:
    return _in_iso(text, None) is not None


def is_open_date(text: str) -> bool:
    return bool(_OPEN.fullmatch(tidy(text)))


def days(clocks: Array | pd.Series | pd.DatetimeIndex) -> Array:
    return (np.asarray(clocks, "M8[us]") - _EPOCH) / np.timedelta64(1, "D")


def order_of(text: str) -> bool | None:
    """Whether the day comes first, in a date that can be read in only one order."""
    first, _, second = _leading(text)
    return None if (first > 12) == (second > 12) else first > 12


def order_votes(counts: Mapping[str, int]) -> Votes:
    """On whether the day comes first."""
    votes = Votes()
    for text, count in counts.items():
        first, _, second = _leading(text)
        if (first > 12) != (second > 12):
            votes.telling[first > 12] += count
        elif first <= 12 and first != second:
            votes.unclear[text] += count
    return votes


def has_points(counts: Mapping[str, int]) -> bool:
    """Whether most of these dates are written like 01.02.2024, where the day comes first."""
    marks = [mark for _, mark, _ in map(_leading, islice(counts, 1_000)) if mark]
    return marks.count(".") > len(marks) / 2


def year_comes_first(texts: Sequence[str]) -> bool:
    """Whether dates such as 24/01/31 begin with a few recent years and end with any day."""
    found = [match for text in texts if (match := _SHORT_YEAR_FIRST.match(text))]
    firsts, lasts = ({int(match[end]) for match in found} for end in (1, 3))
    are_days = len(lasts) > 20 and 0 < min(lasts) <= max(lasts) <= 31
    return are_days and 12 < max(firsts) <= min(firsts) + 15 and 1 < min(firsts) < 28


def parse_dates(texts: Sequence[str], day_first: bool | None, year_first: bool = False) -> Moments:
    """A moment for each text; NaT for one that is no date."""
    if year_first:
        texts = [f"20{text}" if _SHORT_YEAR_FIRST.match(text) else text for text in texts]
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
    # Most dates are a day, a space and a time, and either half is seen many times.
    day, space, time = text.partition(" ")
    date, clock = _date(day, day_first), _time(space + time)
    if not (date and clock):
        text = _COMPACT.sub(r"\1-\2-\3 ", tidy(text).lower()).rstrip()
        text = _TIME_FIRST.sub(r"\2 \1", _COMPACT_CLOCK.sub(r"\1:\2:\3", text))
        found = _CLOCK.search(text)
        day = text[: found.start()] + (found["year"] or "") if found else text
        date, clock = _date(day, day_first), _time(" " + found[0].lstrip(": ") if found else "")
    # Before a time, "Jul 09" is a day without its year.
    if not date or not clock or (clock[0] and len(day) < 8 and day[0].isalpha()):
        return None
    return date + clock[0], clock[1]


@lru_cache(_REMEMBERED)
def _date(text: str, day_first: bool | None) -> str | None:
    if len(text) > _LONGEST_DAY or (found := _day(text, day_first)) is None:
        return None
    year, month, day = found
    if year < 100:
        year += 2000 if year <= _LAST_SHORT_YEAR_OF_2000S else 1900
    return f"{year}-{month:02}-{day:02}"


@lru_cache(_REMEMBERED)
def _time(text: str) -> tuple[str, float] | None:
    if not (clock := _CLOCK.match(text.lower())):
        return None if text else ("", np.nan)
    hour, minute, second, part, half = clock.group("hour", "minute", "second", "part", "half")
    hour = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    time = f" {hour:02}:{minute or '00'}:{second or '00'}" + (f".{part[:6]}" if part else "")
    return time, _minutes(clock["offset"], clock["zone"])


def _leading(text: str) -> tuple[int, str, int]:
    """The two numbers before the year, and the mark between them."""
    match = _YEAR_LAST.match(text.lstrip())
    return (int(match[1]), match[2], int(match[3])) if match else (0, "", 0)


def _minutes(offset: str | None, zone: str | None) -> float:
    if offset and (parts := _OFFSET.fullmatch(offset)):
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
    if match := _QUARTER.fullmatch(text):
        return int(match[2]), 3 * int(match[1]) - 2, 1
    if match := _WEEK.fullmatch(text):
        monday = datetime.date.fromisocalendar(int(match[1]), 1, 1)
        day = monday + datetime.timedelta(weeks=int(match[2]) - 1, days=int(match[3] or 1) - 1)
        return day.year, day.month, day.day
    return _day_with_month_name(text)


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


def as_moments(day_numbers: Array) -> Array:
    """The inverse of reading dates as days, to the second."""
    seconds = (day_numbers - days(np.zeros(1, "datetime64[s]"))) * 86_400
    return seconds.round().astype("datetime64[s]")
