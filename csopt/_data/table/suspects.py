"""The columns that may be a clock, a key or a running number, by their names and values alone."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from csopt._data.table.audit import ID_NAME
from csopt.protocols import Array

ROW_ORDER = ""
"""Stands for a column of times where only the order of the rows tells them."""

_FEWEST_TIMES, _MOST_GAPS, _LONGEST_YEARS = 4, 0.1, 20
_FEWEST_KEYS, _FEWEST_NAMED_KEYS, _MOST_ROWS_A_KEY, _LARGEST_KEY = 60, 20, 60, 0.05
_USUALLY, _SPARSE, _MOST_KEY_COLUMNS = 0.85, 20, 20
# Dates that describe a case, or that follow from its outcome, do not say when it arose.
_NO_CLOCK = re.compile(
    r"birth|geburt|naiss|nacim|nasc|expir|matur|\b(dob|born|due|end|ended|closed|last|since)\b"
)
_ABOUT_TIME = re.compile(r"\b(time\w*|date\w*|day|week|month|quarter|year|period|step|t|ts|at)\b")
_CLOCK = re.compile(
    r"(?:(?:appl|book|creat|event|issue|open|order|orig|report|snapshot|trans|txn)\w* )?"
    r"(date|day|week|month|quarter|year|period|step|timestamp)(?: (?:id|index|no|nr|num\w*))?"
)
_CYCLES = {"day": 31, "week": 53, "month": 12, "quarter": 4}
_DATE_IN_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?")
_UNIX_TIME = re.compile(r"[12]\d{9}(\d{3})*")
_ENTITY = re.compile(
    r"(account|acct|applicant|borrower|buyer|card|client|company|cust|customer|device|driver|email"
    r"|employee|firm|household|member|merchant|patient|person|seller|shop|store|student|subject"
    r"|supplier|user|vendor) ?(code|id|name|no|nr|num|number|ref)?$"
)
_KIND = re.compile(r"\b(category|class|country|reason|region|source|state|status|type)\b")
_SERIAL = re.compile(r"([^\W\d]+[- ]?)\d+")


def clocks(
    dates: Mapping[str, Array], others: Mapping[str, pd.Series], n_rows: int
) -> dict[str, Array]:
    """What may tell when each row arose, the likeliest first. Gaps become the earliest time."""
    full = {name: days for name, days in dates.items() if _is_filled(days)}
    spans = {name: np.ptp(np.nanquantile(days, [0.05, 0.95])) for name, days in full.items()}

    def is_attribute(name: str) -> bool:
        """A birth, or a "customer since" that lies long before another date."""
        precedes = (
            spans[name] > 2 * spans[other] and np.mean(full[name] > full[other]) < 0.01
            for other in full
        )
        return (spans[name] > 365 * _LONGEST_YEARS or any(precedes)) and not is_sorted(full[name])

    names = sorted(full, key=lambda name: (not is_sorted(full[name]), spans[name]))
    found = {name: full[name] for name in names if not is_attribute(name)}
    for name, cells in others.items():
        if cells.dtype.kind == "f" and _tells_time(_words(name), cells.to_numpy()):
            found[name] = cells.to_numpy()
    found = {
        name: np.nan_to_num(times, nan=np.nanmin(times))
        for name, times in found.items()
        if not _NO_CLOCK.search(_words(name))
    }
    # A file that is sorted by a column says no more by its order than the column does.
    if not any(map(_sorts_the_file, others.values())) and not any(map(is_sorted, full.values())):
        found[ROW_ORDER] = np.arange(n_rows, dtype=float)
    return found


def keys(
    columns: Mapping[str, pd.Series], sample: Array, n_rows: int, prose: list[str]
) -> dict[str, Array]:
    """The columns of many small sets of rows, coded in the order of their values, or -1.

    A state or a product line is no key: tomorrow's rows will have the same few values.
    """
    found = {}
    for name in sorted(columns, key=lambda name: not is_named_key(name)):
        cells = columns[name].iloc[sample]
        is_number = cells.dtype.kind == "f"
        if is_number and not is_named_key(name) and _are_measurements(cells.to_numpy()):
            continue
        codes, values = pd.factorize(cells, sort=is_number)
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        # A very common value, such as "guest", is nobody in particular.
        sizes[sizes > _LARGEST_KEY * len(sample) + 1] = 0
        repeating = sizes[(sizes > 1) & (sizes <= _MOST_ROWS_A_KEY)].sum() / len(sample)
        if is_named_key(name) or _are_serial(values):
            is_key = len(sizes) >= _FEWEST_NAMED_KEYS and sizes.max() > 1
        else:
            is_key = len(sizes) >= max(_FEWEST_KEYS, n_rows / _MOST_ROWS_A_KEY)
            # Amounts and sentences repeat now and then. A customer's income or name always does.
            is_amount = is_key and is_number and (values % 1 > 0).any()
            is_key &= repeating > (_USUALLY if is_amount or name in prose else 0)
            is_key &= not (is_amount and _fill_a_grid(values))
        if is_key and sizes.sum() > cells.count() / 2:
            found[name] = np.where(sizes[codes] > 0, codes, -1)
        if len(found) == _MOST_KEY_COLUMNS:
            break
    return found


def _are_measurements(values: Array) -> bool:
    """A quick way past most columns of a wide table: fractions, too few of which repeat."""
    has_fractions = bool((values % 1 > 0).any())
    return has_fractions and len(np.unique(values)) > (1 - _USUALLY / 2) * len(values)


def is_named_key(name: str) -> bool:
    words = _words(name)
    return bool((ID_NAME.search(name) or _ENTITY.search(words)) and not _KIND.search(words))


def is_sorted(values: Array) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()


def _is_filled(times: Array) -> bool:
    cells = pd.Series(times)
    return bool(cells.isna().mean() <= _MOST_GAPS and cells.nunique() >= _FEWEST_TIMES)


def _tells_time(words: str, values: Array) -> bool:
    """Whether numbers are dates in digits, or count time on and on, as months 1 to 12 do not."""
    some = values[:: len(values) // 200 + 1]
    digits = [f"{value:.0f}" for value in some[~np.isnan(some)]]
    if not digits:
        return False
    is_time = all(map(_DATE_IN_DIGITS.fullmatch, digits))
    if _ABOUT_TIME.search(words):
        is_time |= is_sorted(values) or all(map(_UNIX_TIME.fullmatch, digits))
    if named := _CLOCK.fullmatch(words):
        is_lifetime = named[1] == "year" and np.nanmax(values) - np.nanmin(values) > _LONGEST_YEARS
        is_time |= np.nanmax(values) > _CYCLES.get(named[1], 0) and not is_lifetime
    return bool(is_time) and _is_filled(values)


def _sorts_the_file(cells: pd.Series) -> bool:
    """Whether a column of several values rises or falls, or keeps each of its texts together."""
    cells = cells.iloc[:: len(cells) // 2_000 + 1]
    if cells.dtype.kind == "f":
        return is_sorted(cells.to_numpy()) and cells.nunique() > 1
    codes = pd.factorize(cells)[0]
    return is_sorted(codes * 1.0) and 0 < codes.max() < len(codes) / 2


def _fill_a_grid(values: pd.Index) -> bool:
    """Whether these sorted numbers lie so close that rounding alone would make them repeat."""
    gaps = np.diff(values)
    return bool(np.median(gaps) < _SPARSE * gaps.min())


def _are_serial(values: pd.Index) -> bool:
    """Whether texts are one prefix and a number, as C0012 is."""
    matches = [_SERIAL.fullmatch(str(value)) for value in values[:_FEWEST_KEYS]]
    return all(matches) and len({match[1] for match in matches if match}) == 1
