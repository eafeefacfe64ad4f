"""The summaries that are worth a try, for tables of these columns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from csopt._data.history.timeline import Timeline
from csopt._data.table.summaries import Statistic, Summary, Value
from csopt.protocols import Array

_SPANS = {
    **{1 / 144: "10 minutes", 1 / 24: "an hour", 1 / 4: "6 hours", 1.0: "a day"},
    **{7.0: "7 days", 30.0: "30 days", 90.0: "90 days", 180.0: "180 days", 365.0: "a year"},
}
_MOST_WINDOWS, _LEAST_SHARE_REACHED = 4, 0.03
_OF_NUMBERS: dict[str, str] = {
    "sum": "this {key}'s total {value}{source}",
    "mean": "this {key}'s mean {value}{source}",
    "min": "this {key}'s lowest {value}{source}",
    "max": "this {key}'s highest {value}{source}",
    "last": "this {key}'s last {value}{source}",
    "over_mean": "{value} against this {key}'s mean{source}",
    "less_mean": "{value} less this {key}'s mean{source}",
    "over_max": "{value} against this {key}'s highest{source}",
}
_OF_ROWS: dict[str, str] = {
    "count": "number of this {key}'s {rows}",
    "sum": "number of this {key}'s {rows}",
    "mean": "share of this {key}'s {rows}",
    "last": "share of this {key}'s latest {rows}",
    "since_last": "{unit} since the last of this {key}'s {rows}",
    "since_first": "{unit} since the first of this {key}'s {rows}",
}


@dataclass(frozen=True)
class Contents:
    """What a past table offers."""

    table: str
    numbers: Sequence[Value] = ()
    signed: Collection[Value] = ()
    """The numbers that are often negative, or 0."""
    comparable: Collection[Value] = ()
    """Those that the rows to decide have too."""
    categories: Sequence[Value] = ()
    labels: Sequence[Value] = ()
    repeating: Sequence[str] = ()
    """Columns of the rows whose value may be new for an entity."""

    @property
    def values(self) -> list[Value]:
        return [*self.numbers, *self.categories, *self.labels]


def gaps_between(time: str, dates: Sequence[str]) -> list[Value]:
    return [Value(end, since=start) for start, end in combinations([time, *dates], 2)]


def windows_for(past: Timeline, key: str, ticks: float, is_date: bool) -> list[float]:
    """A few spans, from one that seldom reaches an entity's previous row to half of all time."""
    codes, times = past.keys[key].codes, past.times / ticks
    order = np.lexsort((times, codes))
    gaps = np.diff(times[order])[(np.diff(codes[order]) == 0) & (codes[order][1:] >= 0)]
    if not len(gaps := gaps[gaps > 0]):
        return []
    shortest, longest = np.quantile(gaps, _LEAST_SHARE_REACHED), np.ptp(times) / 2
    ladder: Array = np.array([*_SPANS]) if is_date else np.outer(10.0 ** np.arange(-6, 16), [1, 3])
    fitting = ladder[(ladder >= shortest * (1 - 1e-6)) & (ladder <= longest)]
    places = np.linspace(0, len(fitting) - 1, min(len(fitting), _MOST_WINDOWS))
    return fitting[np.rint(places).astype(int)].tolist()


@dataclass(frozen=True)
class Candidates:
    contents: Contents
    key: str
    windows: Sequence[float] = field(default_factory=list)
    is_date: bool = True

    def __iter__(self) -> Iterator[Summary]:
        contents, spans = self.contents, [*self.windows, None]
        longer = spans[-3:]
        yield from self._each(None, ["count"], spans)
        yield from self._each(None, ["since_last", "since_first"])
        for value in contents.numbers:
            yield from self._each(value, ["mean"], spans[-4:])
            yield from self._each(value, ["sum"], spans[::2])
            yield from self._each(value, ["last", "min", "max"])
            if value in contents.comparable:
                is_signed = value in contents.signed
                yield from self._each(value, ["less_mean" if is_signed else "over_mean"], longer)
                yield from self._each(value, [] if is_signed else ["over_max"])
        for value in contents.categories:
            yield from self._each(value, ["mean", "sum"], spans[-2:])
            yield from self._each(value, ["since_last"])
        for value in contents.labels:
            yield from self._each(value, ["mean", "sum"], spans)
            yield from self._each(value, ["last", "since_last"])
        for column in (name for name in contents.repeating if name != self.key):
            yield from self._each(None, ["count", "since_last"], same=column)

    def _each(
        self,
        value: Value | None,
        statistics: Sequence[Statistic],
        spans: Sequence[float | None] = (None,),
        same: str | None = None,
    ) -> Iterator[Summary]:
        table, keys = self.contents.table, (self.key, *filter(None, [same]))
        rows = table or ("known outcomes" if value and value.classes else "earlier rows")
        rows += f" with this {same}" if same else f" with {value}" if value else ""
        words = {"key": self.key, "value": value, "rows": rows, "source": table and f" in {table}"}
        templates = _OF_NUMBERS if value and value.equals is None else _OF_ROWS
        for statistic in statistics:
            name = templates[statistic].format(unit="days" if self.is_date else "time", **words)
            for span in spans:
                over = span and f" over {_SPANS[span] if self.is_date else f'the last {span:g}'}"
                yield Summary(name + (over or ""), table, keys, statistic, value, span)
