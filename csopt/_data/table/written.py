"""Numbers and dates that come as text, and the words among them."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.notes import Notes
from csopt._data.io import dates
from csopt._data.io.cells import (
    OTHERS,
    distinct,
    first_row,
    is_missing_number,
    note_missing,
    tidy,
    value_key,
)
from csopt._data.io.numerals import (
    Numeral,
    doubtful_mark,
    parse_bound,
    parse_numeral,
)
from csopt._data.io.zones import Moments, Zone
from csopt._data.table.tags import tagged
from csopt._data.table.usual import FEWEST_ROWS, LETTERED, Usual
from csopt.protocols import Array

_FORMATTING = re.compile(r"[^\w.+-]|-$|\..*\.")
_LAST_SERIAL_DAY = 100_000
_FEW_ROWS = 10


@dataclass(frozen=True)
class Notation:
    """How a column writes its values. With these settings, each cell is read alone."""

    name: str
    decimal: str | None = "."
    unit: str = ""
    """What followed the numbers in training, such as "%" or "kg"."""
    dates: bool = False
    day_first: bool | None = None
    year_first: bool = False
    """Whether 24/01/31 is the last day of January 2024."""
    latest: float | None = None
    """The last day that a two-digit year can mean. 0 until it is settled; None in release 0.1."""
    words: tuple[str, ...] = ()
    """The keys of the words among the numbers, such as "v57". Word k has the tag k + 1."""
    zone: Zone = 0
    """Whose clock the dates are read on."""
    percent_above: float | None = None
    """Among percentages, a bare number above this lacks its sign; any other is a fraction."""
    percent_points: bool = False
    """Whether 6.5% is 6.5, since training wrote such numbers bare."""
    usual: Usual | None = None
    """None up to release 0.2, which kept no words and took times in UTC."""


def is_missing(text: str) -> bool:
    return is_missing_number(text) or dates.is_open_date(text)


def fits(numeral: Numeral | None, column: Notation) -> bool:
    """Whether it is a number of this column. Among months, "1 month" is one too."""
    if numeral is None:
        return False
    return (
        numeral.is_number or numeral.unit.removesuffix("s") == column.unit.removesuffix("s") != ""
    )


class Written:
    """A column's distinct texts. Values are one for each text, until `with_words` spreads them."""

    def __init__(self, cells: pd.Series, notes: Notes) -> None:
        self.cells, self.notes = cells, notes
        self.codes, self.texts = distinct(cells)
        self.counts = np.bincount(self.codes, minlength=len(self.texts))

    def numbers(self, column: Notation, numerals: dict[int, Numeral] | None = None) -> Array:
        numerals = self.numerals(column) if numerals is None else numerals
        values = np.full(len(self.texts), np.nan)
        for at, numeral in numerals.items():
            values[at] = _value(numeral, self.texts[at], column)
        if column.decimal and self.cells.dtype.kind != "f":
            others = [at for at in numerals if numerals[at].mark not in (None, column.decimal)]
            self._name("Read numbers whose decimal mark is not their column's", others, column)
        formatted = [
            at for at in numerals if numerals[at].unit or _FORMATTING.search(tidy(self.texts[at]))
        ]
        self.notes.tally(
            "repair",
            "Read numbers written with separators, signs or units",
            self.counts[formatted].sum(),
            column=column.name,
            examples=(f"{tidy(self.texts[at])} as {values[at]:.12g}" for at in formatted[:1]),
        )
        units = Counter(numeral.unit for numeral in numerals.values() if numeral.unit)
        unit = column.unit or max(units, key=units.__getitem__, default="")
        foreign = [at for at in numerals if numerals[at].is_foreign_to(unit)] if units else []
        self._name("Read as they stand numbers whose unit is not their column's", foreign, column)
        return values

    def days(
        self, column: Notation, moments: Moments, exact: bool = False
    ) -> tuple[Array, float | None]:
        """The values, and the last day that a two-digit year can mean."""
        values = dates.days((moments.instants if exact else moments.local)(column.zone))
        if (latest := column.latest) is not None:
            values, latest = dates.in_one_century(
                column.name, self.texts, values, latest, self.notes
            )
        for at in np.flatnonzero(np.isnan(values)):
            values[at] = _day_of_number(self.texts[at], column)
            serial = self.counts[at] * (values[at] > 0)
            self.notes.tally("repair", "Read numbers as dates", serial, column=column.name)
        if column.day_first is not None:
            orders = enumerate(map(dates.order_of, self.texts))
            others = [at for at, order in orders if order == (not column.day_first)]
            self._name(
                "Read dates whose day and month are not in their column's order", others, column
            )
        order = {None: "", True: ", day first", False: ", month first"}[column.day_first]
        self.notes.tally(
            "repair",
            f"Read dates as a number of days{order}",
            self.counts[~np.isnan(values)].sum(),
            column=column.name,
        )
        return values, latest

    def words(self, column: Notation, values: Array) -> tuple[str, ...]:
        """The keys of what has no value. A bound too rare to learn from is left to be a number."""
        totals, bounds = Counter[str](), set()
        for at in self._unread(values):
            totals[key := value_key(self.texts[at])] += self.counts[at]
            if not np.isnan(_bound(self.texts[at], column)):
                bounds.add(key)
        return tuple(
            sorted(key for key in totals if key not in bounds or totals[key] >= FEWEST_ROWS)
        )

    def with_words(
        self, column: Notation, values: Array, bounds: bool, training: bool = False
    ) -> Array:
        """A value for each cell, and a note on each that is no number."""
        unread, marks = self._unread(values), np.isnan(values)
        marks[unread] = False
        note_missing(column.name, self.texts, self.counts * marks, self.notes)
        tags = {word: tag for tag, word in enumerate(column.words, 1)}
        words: list[int] = []
        numbers: list[int] = []
        strange: list[int] = []
        for at in unread:
            tag = tags.get(value_key(self.texts[at]))
            if not tag and bounds and not np.isnan(bound := _bound(self.texts[at], column)):
                values[at] = bound
                numbers.append(at)
                continue
            values[at] = tagged(np.array([tag or tags.get(OTHERS, 0)]))[0]
            is_known = tag and (not training or self.counts[at] >= FEWEST_ROWS)
            # Among many codes, a rare one is no slip.
            is_code = (training or OTHERS in tags) and LETTERED.fullmatch(self.texts[at])
            (words if is_known or (is_code and len(tags) > 2) else strange).append(at)
        kind = "date" if column.dates else "number"
        # Where training had words, a few rows may well all have new ones.
        most = max(len(self.codes) / 2, _FEW_ROWS * bool(tags))
        if not training and self.counts[strange].sum() > most:
            raise CsoptError(
                f"Column {column.name!r} should hold {kind}s, but "
                f"{first_row(self.cells, np.isin(self.codes, strange))}. "
                "Check that it is the right column."
            )
        self._report(f"Kept words among {kind}s apart", words, column)
        self._report("Read bounds as their numbers", numbers, column)
        self._name(f"Read as unknown what is neither a {kind} nor a common word", strange, column)
        return values[self.codes]

    def numerals(self, column: Notation) -> dict[int, Numeral]:
        parsed = enumerate(map(parse_numeral, self.texts))
        return {at: numeral for at, numeral in parsed if numeral and fits(numeral, column)}

    def _unread(self, values: Array) -> list[int]:
        gaps = np.flatnonzero(np.isnan(values)).tolist()
        return [at for at in gaps if not is_missing(self.texts[at])]

    def _report(self, what: str, found: list[int], column: Notation) -> None:
        count, examples = self.counts[found].sum(), (self.texts[at] for at in found)
        self.notes.tally("repair", what, count, column=column.name, examples=examples)

    def _name(self, what: str, faulty: list[int], column: Notation) -> None:
        """Warn of these texts, with their rows."""
        self.notes.tally(
            "warning",
            what,
            self.counts[faulty].sum(),
            column=column.name,
            examples=(tidy(self.texts[at]) for at in faulty),
            rows=(self._row(int(np.argmax(self.codes == at))) for at in faulty),
            remedy="Correct the cells if they are slips.",
        )

    def _row(self, position: int) -> int:
        """A chunk of a file has the numbers of its rows as its index."""
        label = self.cells.index[position]
        return int(label if isinstance(label, int | np.integer) else position) + 1


def _value(numeral: Numeral, text: str, column: Notation) -> float:
    decimal = column.decimal
    if numeral.ambiguous:
        shown, other = ",." if "," in text else ".,"
        marks = column.usual.marks if column.usual else ""
        decimal = {"decimals": shown, "thousands": other}.get(marks, decimal)
        if decimal is None and shown == ",":
            raise doubtful_mark(column.name, text)
    if numeral.unit == "%":
        return (numeral._replace(unit="") if column.percent_points else numeral).value(decimal)
    value = numeral.value(decimal)
    lacks_sign = column.percent_above is not None and abs(value) > column.percent_above
    return value / 100 if lacks_sign else value


def _bound(text: str, column: Notation) -> float:
    numeral = None if column.dates else parse_bound(text)
    return _value(numeral, text, column) if numeral and fits(numeral, column) else np.nan


def _day_of_number(text: str, column: Notation) -> float:
    """A spreadsheet's serial number."""
    numeral = parse_numeral(text)
    value = numeral.value(column.decimal) if numeral and not numeral.unit else np.nan
    return value if 0 < value < _LAST_SERIAL_DAY else np.nan
