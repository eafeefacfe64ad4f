"""What a model wants to know of each entity's past. It holds none of that past itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from csopt._base.errors import CsoptError, listing
from csopt._data.table.numeric import Number
from csopt._graph.nodes import apply

OWN_ROWS = ""
"""The name of the table whose rows are decided. Tables of events have the user's names."""
ALONE = " without the past"
"""Ends the name of a feature step whose models learn nothing from the summaries."""

Statistic = Literal[
    "count", "sum", "mean", "min", "max", "last",
    "since_last", "since_first", "over_mean", "less_mean", "over_max",
]  # fmt: skip
COMPARISONS = ("over_mean", "less_mean", "over_max")


class Cells(Protocol):
    """A table's columns, as arrays or as the nodes of a graph."""

    def amount(self, name: str) -> Any:
        """A number, or a date's instant in days."""

    def marks(self, name: str, text: str, classes: tuple[str, ...]) -> Any:
        """1 for the text and 0 for another. A gap is missing, unless it is among `classes`."""


@dataclass(frozen=True)
class Value:
    """A number for each row of a past table."""

    column: str
    equals: str | None = None
    since: str | None = None
    """A date to subtract."""
    classes: tuple[str, ...] = ()
    """Of the label, if that is the column."""

    def of(self, cells: Cells) -> Any:
        if self.equals is not None:
            return cells.marks(self.column, self.equals, self.classes)
        amount = cells.amount(self.column)
        # Doubles add such numbers without rounding, so the order of a sum does not matter.
        return apply("single", amount - cells.amount(self.since) if self.since else amount)

    def __str__(self) -> str:
        if self.equals is not None:
            return f"{self.column} {self.equals}"
        return f"days from {self.since} to {self.column}" if self.since else self.column


@dataclass(frozen=True)
class Summary:
    """A statistic of the strictly earlier rows of `table` that share a row's `keys`."""

    name: str
    table: str
    keys: tuple[str, ...]
    statistic: Statistic
    value: Value | None = None
    window: float | None = None
    """In days, or in the time column's own unit. None for all the past."""


@dataclass(frozen=True)
class PastTable:
    name: str
    time: str
    keys: Mapping[str, str]
    """For each column of the rows that it is matched by, its own."""
    numbers: tuple[Number, ...]
    """How its numbers and dates are read."""
    whole_days: tuple[str, ...] = ()
    """Dates without the clock that the rows have. They are known only once their day is over."""
    longest_silence: float | None = None
    """The furthest that a training row lay beyond the table's latest row before it."""

    @property
    def title(self) -> str:
        return f"the events {self.name!r}" if self.name else "the history"


class Timing(NamedTuple):
    """When a row of a past table became known: at the latest of these columns, and a delay."""

    columns: tuple[str, ...]
    delay: float = 0.0


class Stream(NamedTuple):
    """Summaries that share one are computed in one pass."""

    table: str
    keys: tuple[str, ...]
    timing: Timing


@dataclass(frozen=True)
class History:
    entity: tuple[str, ...] = ()
    label_delay: float | None = None
    known_at: str | None = None
    """The column that says when a label became known."""
    ticks: float = 86_400_000.0
    """Times are compared as whole numbers, so many to a day or to the time column's unit."""
    tables: Mapping[str, PastTable] = field(default_factory=dict)
    summaries: tuple[Summary, ...] = ()

    @property
    def names(self) -> list[str]:
        return [summary.name for summary in self.summaries]

    def streams(self) -> dict[Stream, list[Summary]]:
        found: dict[Stream, list[Summary]] = {}
        for one in self.summaries:
            found.setdefault(
                Stream(one.table, one.keys, self.timing(one.table, one.value)), []
            ).append(one)
        return found

    def moments(self, table: str, timing: Timing, cells: Cells) -> Any:
        """In ticks; missing where a column of the timing is."""
        ends = [
            apply("round", cells.amount(name) * self.ticks)
            + (self.ticks - 1) * (name in self.tables[table].whole_days)
            for name in timing.columns
        ]
        return (apply("max", *ends) if ends[1:] else ends[0]) + round(timing.delay * self.ticks)

    def needed(self, tables: Iterable[str]) -> CsoptError:
        ways = {
            name: (f"--events {name}=FILE", f"events={{{name!r}: ...}}")
            if name
            else ("--history FILE", "history=...")
            for name in tables
        }
        flags, arguments = zip(*ways.values(), strict=True)
        return CsoptError(
            f"This model decides by the past of each {listing(self.entity)}, and cannot go without "
            f"it. Give {' and '.join(flags)}, or in Python {' and '.join(arguments)}. Rows that "
            "`csopt features` wrote need neither."
        )

    def timing(self, table: str, value: Value | None = None) -> Timing:
        time = self.tables[table].time
        if value and value.classes:
            return Timing((time, *filter(None, [self.known_at])), self.label_delay or 0.0)
        # A row's later date may be a plan or an outcome, so a gap counts once both ends are past.
        dates = (value.column, value.since) if value and value.since else ()
        return Timing(tuple(dict.fromkeys([time, *dates])))
