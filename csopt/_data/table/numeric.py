"""Columns of numbers, truth values and dates."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._base.states import NOT_STORED
from csopt._data.io import dates
from csopt._data.io.cells import (
    Votes,
    tidy,
    value_key,
)
from csopt._data.io.numerals import (
    CLOCK_UNIT,
    Numeral,
    doubtful_mark,
    mark_beside_thousands,
    mark_votes,
    parse_numeral,
    plain_numbers,
)
from csopt._data.io.zones import Moments
from csopt._data.table.tags import tagged
from csopt._data.table.usual import LETTERED, Usual, are_codes, rough, sampled
from csopt._data.table.written import Notation, Written, fits, is_missing
from csopt.protocols import Array

# Leaves room for sums in float32, whose largest value is 3.4e38.
LARGEST = 1e30
EXACT_IN_FLOAT32 = 2**24
_GROUPED = re.compile(r"\d[.,'’\s]\d{3}(?!\d)")
# What release 0.2 knew in a date: no weekday, no "9th", no name of a zone and no 20240131.
_RELEASED_DATE = re.compile(
    r"(?!\d{8})(?:[-\d/.,:' +tz]|utc|[ap]m"
    r"|(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*)*+",
    re.I,
)
_FIRST_SPELT_DATE = 19_000_000
_SAMPLE = 10_000
_TEXT_SAMPLE = 500
_FEW_VALUES = 10
# Days this far from 1900, such as 9999-12-31 and 0001-01-01, stand for none.
_OPEN_DAY = 500_000


@dataclass(frozen=True)
class Style:
    """How a table writes its values, as far as that is known before a column is looked at."""

    decimal: str | None = "."
    day_first: bool | None = None
    case_sensitive: bool = False
    released: bool = field(default=False, compare=False, metadata=NOT_STORED)
    """Whether to read as release 0.2 did, so that a study which it began can go on."""
    stated: bool = field(default=False, compare=False, metadata=NOT_STORED)
    """Whether the user named the decimal mark."""
    semicolons: bool = field(default=False, compare=False, metadata=NOT_STORED)
    """Whether they part the fields, so that a point is as likely to part thousands."""


@dataclass(frozen=True)
class Number(Notation):
    """A column of numbers, truth values or dates."""

    origin: float = 0.0
    scale: float = 1.0
    """Features are (value - origin) / scale, where float32 would blur the values themselves."""
    special: tuple[float, ...] = ()
    """The codes that are no quantity. Their tags follow those of the words."""
    guesses_codes: bool = field(default=False, compare=False, metadata=NOT_STORED)
    """Whether the rows settle `special`, and not the user."""

    _stored_kind: ClassVar[str] = "number"

    @property
    def takes_numbers(self) -> bool:
        """Whether a bare number is its own value."""
        return not self.dates and self.percent_above is None

    @property
    def plain_mark(self) -> str:
        """The decimal mark of cells that need no interpreting; empty if they must be whole."""
        return "" if self.usual and self.usual.marks == "thousands" else self.decimal or "."

    @property
    def tag_names(self) -> tuple[str, ...]:
        """What each tag from 1 stands for."""
        return (*self.words, *map(self.in_words, self.special))

    def has_word(self, text: str) -> bool:
        return value_key(text) in self.words or is_missing(text)

    def in_words(self, value: float) -> str:
        if self.dates:
            moment = str(dates.as_moments(np.array([value]))[0])
            return moment.replace("T", " ").removesuffix(" 00:00:00")
        if self.unit == "%":
            return f"{100 * value:z.14g}%"
        return f"{value:z.15g} {self.unit}".strip()

    def typed_in(self, settings: Sequence[Any]) -> Array:
        """The values of settings about this column, such as 25 or 30%; NaN for any other text."""
        written = Written(pd.Series([str(each) for each in settings], dtype=object), Notes())
        if self.dates:
            return written.days(self, self._moments(written))[0][written.codes]
        return written.numbers(replace(self, decimal=".", usual=None))[written.codes]

    def read(self, cells: pd.Series, notes: Notes) -> Array:
        """The cells of later rows as a feature."""
        return self.feature(self.values(cells, notes), notes)

    def values(self, cells: pd.Series, notes: Notes, exact: bool = False) -> Array:
        """The cells' values, with a tagged NaN for a word or a special code.

        `exact` is for a cost or a time: a bound is no number there, a code is one, and a date is
        its instant.
        """
        if self.unit == "%" and self.usual is None and cells.dtype.kind in "iuf":
            notes.warn(f"Column {self.name!r} had percent signs in training; 12% was read as 0.12.")
        if (values := plain_values(cells, self, exact)) is None:
            written = Written(cells, notes)
            moments = self._moments(written) if self.dates else None
            values = written.days(self, moments, exact)[0] if moments else written.numbers(self)
            values = written.with_words(self, values, bounds=bool(self.usual) and not exact)
        return values if exact else self.with_codes_tagged(values)

    def with_codes_tagged(self, values: Array) -> Array:
        for tag, code in enumerate(self.special, len(self.words) + 1):
            values = np.where(values == code, tagged(np.array([tag])), values)
        return values

    def parse(self, cells: pd.Series, notes: Notes) -> tuple[Self, Array]:
        """The column with all that these cells of training settle, and their values."""
        column = self
        if self.usual and isinstance(cells.dtype, pd.DatetimeTZDtype):
            name = str(cells.dt.tz)
            column = replace(
                self, zone=name if re.fullmatch(r"\w+/[\w/-]+", name) else Moments.of(cells).zone()
            )
        if (values := plain_values(cells, column)) is not None:
            return column._described(values), values
        written = Written(cells, notes)
        column, values = (self._learn_dates if self.dates else self._learn_numbers)(written)
        if self.usual:
            column = replace(column, words=written.words(column, values))
        return column, written.with_words(column, values, bool(self.usual), training=True)

    def _learn_numbers(self, written: Written) -> tuple[Self, Array]:
        numerals = written.numerals(self)
        signed = {at: numeral for at, numeral in numerals.items() if numeral.unit == "%"}
        bare = {at: numeral for at, numeral in numerals.items() if at not in signed}
        is_percent = written.counts[list(signed)].sum() > written.counts[list(bare)].sum()
        column = replace(self, unit="%" if is_percent else self.unit.strip("%"))
        most = signed if is_percent else bare
        rows = [at for at in written.codes[:: len(written.codes) // _SAMPLE + 1] if at in most]
        values = np.array([most[at].value(self.decimal) for at in rows])
        large = compress(rows, abs(values) >= 1000)
        column = column._described(values, any(_GROUPED.search(written.texts[at]) for at in large))
        return column, written.numbers(column, numerals)

    def _learn_dates(self, written: Written) -> tuple[Self, Array]:
        counts = dict(zip(written.texts, written.counts.tolist(), strict=True))
        stated = self.day_first is not None
        if self.usual and not stated and dates.year_comes_first(written.texts):
            column = replace(self, year_first=True)
        else:
            order = day_comes_first(self.name, dates.order_votes(counts), self.day_first, stated)
            column = replace(self, day_first=order)
        moments = column._moments(written)
        if self.usual:
            has_month_first = column.day_first is False and dates.has_points(counts)
            usual = Usual(points_day_first=not has_month_first)
            column = replace(column, zone=moments.zone(), usual=usual)
        values, latest = written.days(column, moments)
        return replace(column, latest=latest)._described(values), values

    def _moments(self, written: Written) -> Moments:
        return dates.parse_dates(written.texts, self.day_first, self.year_first)

    def _described(self, values: Array, grouped: bool = False) -> Self:
        """With what later cells are judged by."""
        sample = values[:: len(values) // _SAMPLE + 1].astype(float)
        sizes = np.sort(abs(sample[np.isfinite(sample) & (sample != 0)]))
        if self.usual is None or not len(sizes):
            return self
        if self.dates:
            around = max(sizes[-1], (sizes[0] + sizes[-1] + dates.CENTURY) / 2)
            return replace(self, latest=self.latest or float(np.ceil(around)))
        usual = Usual.of(sizes, grouped, percent=self.unit == "%")
        if self.unit != "%":
            return replace(self, usual=usual, percent_points=usual.size > 1)
        least = rough(20 * sizes[len(sizes) // 100])
        return replace(self, usual=usual, percent_above=min(least, usual.size))

    def fitted(self, values: Array) -> Self:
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
        infinite, shifted = np.isinf(values), values
        if self.origin or self.scale != 1:
            with np.errstate(over="ignore"):
                shifted = (values.astype(float) - self.origin) / self.scale
        feature = np.empty(len(values), dtype=np.float32)
        np.clip(shifted, -LARGEST, LARGEST, out=feature, casting="unsafe")
        if self.words or self.special:
            # Arithmetic need not keep a NaN's tag, but a cast does.
            np.copyto(feature, values, "unsafe", where=np.isnan(values))
        if infinite.any():
            feature[infinite] = np.nan
            notes.tally("warning", "Read infinity as missing", infinite.sum(), column=self.name)
        return feature


def as_number(name: str, cells: pd.Series, style: Style, notes: Notes) -> Number | None:
    """The column as numbers or dates, if its cells are, but for a few words."""
    usual = None if style.released else Usual()
    number = Number(name, style.decimal, day_first=style.day_first, usual=usual)
    as_dates = replace(number, dates=True, latest=0, zone=None if usual else 0)
    if cells.dtype.kind == "c":
        raise CsoptError(f"Complex data not supported: give the parts of {name!r} as two columns.")
    if cells.dtype.kind in "biufmM":
        return as_dates if cells.dtype.kind == "M" or (usual and _spell_dates(cells)) else number
    counts = {text: n for text, n in sampled(cells, _SAMPLE).items() if not is_missing(text)}
    if not counts:
        return None
    drawn = np.repeat(np.arange(len(counts)), list(counts.values()))
    drawn = np.random.default_rng(0).permutation(drawn)[:_TEXT_SAMPLE]
    positions, weights = np.unique(drawn, return_counts=True)
    texts = np.array(list(counts), dtype=object)[positions].tolist()
    known = [bool(usual or _RELEASED_DATE.fullmatch(tidy(text))) for text in texts]
    is_date = np.array([dates.looks_like_date(text) for text in texts]) & known
    # Letters with digits, such as V57, show that the numbers are codes, which have no order.
    any_share = not style.released and not any(map(LETTERED.fullmatch, texts))
    if _are_most(is_date, weights, 0.9, any_share):
        return as_dates
    numerals = [parse_numeral(text) for text in texts]
    if len(texts) > _FEW_VALUES:
        number = replace(number, unit=_usual_unit(numerals, style))
    readable = np.array([fits(numeral, number) for numeral in numerals])
    # A few values, such as 1, 2 and "3+", lose nothing as categories.
    if not _are_most(readable, weights, 0.99, any_share) or (usual and are_codes(counts)):
        return None
    return replace(number, decimal=_decimal_mark(name, counts, style))


def day_comes_first(
    name: str, votes: Votes, expected: bool | None, stated: bool, others: Counter[Any] | None = None
) -> bool | None:
    """The order of a column's dates; None if no cell tells it or needs it."""
    order = votes.choose(expected, others)
    if order is None and votes.unclear and not stated:
        if expected is None and dates.has_points(votes.unclear):
            return True
        raise CsoptError(
            f"In column {name!r}, dates such as {next(iter(votes.unclear))!r} could have the day "
            "or the month first. Write them as 2024-01-31, or set dataset.day_first=true or false."
        )
    return expected if order is None else bool(order)


def plain_values(cells: pd.Series, column: Number, exact: bool = False) -> Array | None:
    """The values of cells that need no interpreting."""
    kind = cells.dtype.kind
    if kind == "M" and column.dates:
        moments = Moments.of(cells)
        values = dates.days((moments.instants if exact else moments.local)(column.zone))
        is_open = (abs(values) >= _OPEN_DAY) & (column.latest is not None)
        return np.where(is_open, np.nan, values)
    if kind == "m":
        return cells.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
    if not column.takes_numbers:
        return None
    if kind in "biuf":
        if isinstance(cells.dtype, np.dtype):
            values = cells.to_numpy()
            return values if values.dtype == np.float32 else values.astype(float, copy=False)
        return cells.to_numpy(dtype=float, na_value=np.nan)
    if isinstance(cells.dtype, pd.StringDtype):
        return plain_numbers(pa.array(cells.array), column.plain_mark)
    return None


def _spell_dates(cells: pd.Series) -> bool:
    """Whether typed numbers are dates such as 20240131, perhaps beside a 0 for none."""
    head = cells.iloc[:: len(cells) // _TEXT_SAMPLE + 1]
    if cells.dtype.kind not in "iuf" or not (head > _FIRST_SPELT_DATE).any():
        return False
    counts = sampled(head.dropna(), _TEXT_SAMPLE)
    is_date = np.array([dates.looks_like_date(text) for text in counts])
    return _are_most(is_date, np.array(list(counts.values())), 0.99, any_share=False)


def _usual_unit(numerals: list[Numeral | None], style: Style) -> str:
    """The unit of nine in ten of these numbers."""
    units = Counter(numeral.unit for numeral in numerals if numeral)
    if style.released:
        return next(iter(units.keys() - {CLOCK_UNIT}), "") if len(units) == 1 else ""
    return Votes(units).leader() or ""


def _are_most(readable: Array, weights: Array, share_of_few: float, any_share: bool) -> bool:
    """Whether the texts that can be read make the column what it is.

    With `any_share`, many of them do so beside a few words, however common those are.
    """
    share = np.average(readable, weights=weights)
    if readable.sum() <= _FEW_VALUES:
        return bool(share >= share_of_few)
    return bool(share >= 0.9 or ((~readable).sum() <= _FEW_VALUES and any_share))


def _decimal_mark(name: str, counts: Mapping[str, int], style: Style) -> str | None:
    votes = mark_votes(dict(list(counts.items())[:: len(counts) // 2_000 + 1]))
    if style.stated or style.released:
        return votes.plain() or style.decimal or votes.leader()
    if not votes.unclear and votes.telling.total() > min(sum(counts.values()), 1_000) / 20:
        return votes.leader() or style.decimal
    mark = mark_beside_thousands(counts, votes) or votes.choose(style.decimal)
    if mark is None and votes.unclear and (style.decimal or style.semicolons):
        raise doubtful_mark(name, next(iter(votes.unclear)))
    return mark
