"""How later rows write their columns: as training did, unless plainly and wholly otherwise."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._data.io.cells import Votes
from csopt._data.io.dates import has_points, order_votes
from csopt._data.io.numerals import doubtful_mark, mark_votes, parse_numeral
from csopt._data.table.numeric import Number, Style, day_comes_first, plain_values
from csopt._data.table.usual import sampled

Found: TypeAlias = list[tuple[Number, pd.Series]]
_SAMPLE = 300
_TYPED = "biufmM"
_SETTLED = ("decimal", "day_first", "percent_above", "percent_points", "usual")


@dataclass(eq=False)
class Readings:
    """Settled once for a file, so that all its chunks are read alike."""

    style: Style
    columns: dict[str, Number] = field(default_factory=dict)
    """By name. Any other is read as in training."""

    def __deepcopy__(self, memo: Any) -> Self:
        # pandas copies a frame's attrs at every step.
        return self

    @classmethod
    def of(cls, found: Found, style: Style) -> Self:
        """From the columns that the model uses, each with its cells. No other has a say."""
        written = [(one, cells) for one, cells in found if cells.dtype.kind not in _TYPED]
        dates = [(column, cells) for column, cells in written if column.dates]
        numbers = [(column, cells) for column, cells in written if not column.dates]
        settled = {column.name: column for column in _with_orders(dates, style)}
        settled |= {column.name: column for column in _with_marks(numbers, style)}
        for column, cells in found:
            if column.unit == "%":
                settled[column.name] = _with_scale(settled.get(column.name, column), cells)
        return cls(style, settled)

    def reading(self, column: Number) -> Number:
        if (settled := self.columns.get(column.name)) is None:
            return column
        return replace(column, **{key: getattr(settled, key) for key in _SETTLED})


def show_their_style(found: Found) -> bool:
    """Whether these cells tell their decimal mark and order of dates, or have no need to."""
    together = {True: Votes(), False: Votes()}
    for column, cells in found:
        if cells.dtype.kind not in _TYPED and not (column.usual and column.usual.marks):
            votes = (order_votes if column.dates else mark_votes)(sampled(cells, _SAMPLE // 3))
            together[column.dates].telling.update(votes.telling)
            together[column.dates].unclear.update(votes.unclear)
    return all(votes.telling.total() >= votes.unclear.total() / 4 for votes in together.values())


def _with_orders(found: Found, style: Style) -> Iterable[Number]:
    samples = [sampled(cells, _SAMPLE) for _, cells in found]
    votes = [order_votes(counts) for counts in samples]
    pooled = _pooled([column.day_first for column, _ in found], votes)
    for (column, _), counts, own in zip(found, samples, votes, strict=True):
        expected, others = column.day_first, pooled[column.day_first]
        if style.day_first is not None:
            expected, others = style.day_first, Counter()
        elif column.usual and column.usual.points_day_first and has_points(counts):
            expected, others = True, Counter()
        stated = style.day_first is not None
        yield replace(column, day_first=day_comes_first(column.name, own, expected, stated, others))


def _with_marks(found: Found, style: Style) -> Iterable[Number]:
    as_trained = (plain_values(cells.iloc[:_SAMPLE], column) is not None for column, cells in found)
    if not (style.stated or style.semicolons) and all(as_trained):
        return
    samples = [sampled(cells, _SAMPLE) for _, cells in found]
    votes = [mark_votes(counts) for counts in samples]
    pooled = _pooled([column.decimal for column, _ in found], votes)
    for (column, _), counts, own in zip(found, samples, votes, strict=True):
        usual = column.usual
        if style.stated:
            decimal, usual = own.plain() or style.decimal, usual and replace(usual, marks="")
        elif usual and usual.marks:
            decimal = own.plain() or column.decimal
        elif usual and usual.whole and _are_grouped(own, counts, column, style):
            decimal, usual = column.decimal, replace(usual, marks="thousands")
        else:
            decimal = own.choose(column.decimal, pooled[column.decimal])
            if decimal is None and own.unclear and (column.decimal or style.semicolons):
                raise doubtful_mark(column.name, next(iter(own.unclear)))
        yield _with_signs(replace(column, decimal=decimal or column.decimal, usual=usual), counts)


def _pooled(ways: list[Any], votes: list[Votes]) -> dict[Any, Counter[Any]]:
    """The telling cells of all the columns that training wrote in each way."""
    pooled: dict[Any, Counter[Any]] = defaultdict(Counter)
    for way, own in zip(ways, votes, strict=True):
        pooled[way] += own.telling
    return pooled


def _are_grouped(votes: Votes, counts: Mapping[str, int], column: Number, style: Style) -> bool:
    """Whether numbers that were whole and plain in training now have their thousands parted."""
    if votes.plain() or any(re.search(r"\d{5}", text) for text in counts):
        return False
    # Between commas, a bare 12.345 is far more often a mean that fills a gap.
    return bool(votes.unclear) and (style.semicolons or column.decimal != ".")


def _with_signs(column: Number, counts: Mapping[str, int]) -> Number:
    """For a column that was bare in training, whether it wrote 0.5% as 0.5 or as 0.005."""
    if not column.usual or column.unit or not any("%" in text for text in counts):
        return column
    numerals = filter(None, map(parse_numeral, counts))
    fractions = [abs(one.value(column.decimal)) for one in numerals if one.unit == "%"]
    if len(fractions) < 3:
        return column
    return replace(column, percent_points=bool(np.median(fractions) < column.usual.size / 10))


def _with_scale(column: Number, cells: pd.Series) -> Number:
    """For percentages without their sign, whether they are all fractions."""
    if column.usual is None or column.percent_above is None:
        return column
    votes = Votes()
    for text, count in sampled(cells, _SAMPLE).items():
        numeral = parse_numeral(text)
        if numeral and not numeral.unit and (size := abs(numeral.value(column.decimal))):
            votes.telling["fractions" if size <= column.usual.size else "points"] += count
            if column.percent_above < size <= column.usual.size:
                votes.unclear[text] += count
    if (scale := votes.choose("points")) is None:
        raise CsoptError(
            f"Column {column.name!r} had percent signs in training, so "
            f"{next(iter(votes.unclear))!r} could be a percentage or a fraction. Write the sign."
        )
    return column if scale == "points" else replace(column, percent_above=np.inf)
