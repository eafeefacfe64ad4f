"""The past that the user gives with later rows, and those rows with their summaries."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.notes import Notes
from csopt._data.history.engine import summarise
from csopt._data.history.timeline import Keys, Timeline
from csopt._data.io.source import Source
from csopt._data.table.bands import moment_in_words
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import COMPARISONS, OWN_ROWS, History
from csopt.protocols import Array

# The past of a few entities may well be silent for long, or lack the rows' keys.
_MANY_KEYS = 20
_IN_THOUSANDS = r"\d{1,3}(?:[,.'\s]\d{3})+"


@dataclass(frozen=True)
class Past:
    """Each table is a frame, a path or a source."""

    history: Any = None
    events: Mapping[str, Any] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.history is not None or bool(self.events)

    def tables(self, schema: Schema) -> dict[str, Any]:
        """By name. All that the model needs must be there, and nothing else."""
        if not schema.history or not schema.history.summaries:
            raise CsoptError(
                "This model does not use the past. Leave out the history and the events, or "
                "train with dataset.entity."
            )
        needed, given = schema.history.tables, {OWN_ROWS: self.history, **self.events}
        for name in given.keys() - needed.keys():
            hint = choices_hint(name, [*needed][1:]) if [*needed][1:] else "Leave them out."
            raise CsoptError(f"The model was not trained with events called {name!r}. {hint}")
        if any(given.get(name) is None for name in needed):
            raise schema.history.needed(name for name in needed if given.get(name) is None)
        return given

    def summaries(self, rows: Any, schema: Schema, notes: Notes) -> pd.DataFrame:
        given, history = self.tables(schema), schema.history
        assert history is not None
        asked = read_rows(rows, schema)
        past = {name: read_past(given[name], name, schema) for name in history.tables}
        check_match(history, asked, past, notes, in_training=False)
        for name, timeline in past.items():
            _warn_if_stale(history, name, asked, timeline, notes)
        return pd.DataFrame(summarise(history, asked, past), columns=history.names, copy=False)

    def joined(self, source: Source, schema: Schema, notes: Notes) -> Source:
        return _Widened(source, self.summaries(source, schema, notes))


def read_rows(rows: Any, schema: Schema) -> Timeline:
    """Of the rows to decide, which need no label."""
    summaries = schema.history.summaries if schema.history else ()
    own = dict.fromkeys(x.value for x in summaries if x.value and x.statistic in COMPARISONS)
    return Timeline.read(rows, OWN_ROWS, schema, (), own, "the table to decide")


def read_past(given: Any, table: str, schema: Schema) -> Timeline:
    history = schema.history or History()
    timings = [stream.timing for stream in history.streams() if stream.table == table]
    # In training the history is also the rows to decide, whose own values are compared.
    wanted = (
        x
        for x in history.summaries
        if x.table == table or (not table and x.statistic in COMPARISONS)
    )
    values = dict.fromkeys(x.value for x in wanted if x.value)
    return Timeline.read(given, table, schema, timings, values, history.tables[table].title)


def check_match(
    history: History, rows: Timeline, past: Mapping[str, Timeline], notes: Notes, in_training: bool
) -> None:
    for name, timeline in past.items():
        table = history.tables[name]
        if len(rows.zoned | timeline.zoned) > 1:
            raise CsoptError(
                f"Among the rows and {table.title}, some times have a time zone and others have "
                f"none ({table.time!r}), so their order is not known. Give all of them a zone, or "
                "write all of them in one."
            )
        for key in (key for key in history.entity if key in table.keys):
            ours, theirs = rows.keys[key], timeline.keys[key]
            for one, other in ((ours, theirs), (theirs, ours)):
                _refuse_thousands(one, other, f"{key!r} of the rows and of {table.title}")
            if ours.names.isin(theirs.names).any() or not (len(ours.names) and len(theirs.names)):
                continue
            kinds = _kind(ours), _kind(theirs)
            differ = f" The first are {kinds[0]}, and the second {kinds[1]}." * (
                len(set(kinds)) > 1
            )
            text = (
                f"No {key!r} of the rows, such as {listing(ours.names[:2])}, is in {table.title}, "
                f"whose {table.keys[key]!r} has {listing(theirs.names[:2])}.{differ} Check that it "
                "is the right column, and write the keys alike."
            )
            if in_training or (differ and len(theirs.names) >= _MANY_KEYS):
                raise CsoptError(text)
            if len(ours.names) >= _MANY_KEYS:
                notes.warn(text)


def silences(rows: Timeline, past: Timeline) -> Array:
    """How far each row lies beyond the latest of all the past's rows before it."""
    times = np.sort(np.append(past.times, -np.inf))
    return rows.times - times[np.searchsorted(times, rows.times) - 1]


def _refuse_thousands(keys: Keys, other: Keys, title: str) -> None:
    """A spreadsheet may write the key 17850 as 17,850, which would seem to have no past."""
    names = pd.Series(keys.names, dtype=object)
    grouped = names[names.str.fullmatch(_IN_THOUSANDS) & ~names.isin(other.names)]
    plain = grouped.str.replace(r"\D", "", regex=True)
    twins = plain[plain.isin(other.names) & ~plain.isin(names)]
    if len(twins):
        raise CsoptError(
            f"The keys in {title} are written in two ways, as in {grouped[twins.index[0]]!r} and "
            f"{twins.iloc[0]!r}. Save both without thousands separators."
        )


def _kind(keys: Keys) -> str:
    is_number = pd.to_numeric(pd.Series(keys.names[:1_000]), errors="coerce").notna()
    return "numbers" if is_number.all() else "texts" if not is_number.any() else "mixed"


def _warn_if_stale(
    history: History, name: str, rows: Timeline, past: Timeline, notes: Notes
) -> None:
    table = history.tables[name]
    if table.longest_silence is None or max(len(x.names) for x in past.keys.values()) < _MANY_KEYS:
        return
    last = past.times.max()
    ending = moment_in_words(last / history.ticks, any(x.dates for x in table.numbers))
    notes.tally(
        "warning",
        f"The last row of {table.title} is from {ending}, so it is stale for later rows",
        np.sum(rows.times - last > 2 * table.longest_silence * history.ticks),
        unit="row",
        remedy="Their entities seem idle to the model. Bring the past up to date.",
    )


class _Widened(Source):
    """A source with further columns, in place of any that it has of those names."""

    def __init__(self, source: Source, added: pd.DataFrame) -> None:
        vars(self).update(vars(source))
        vars(self).pop("head", None)
        self._source, self._added = source, added
        self._kept = [at for at, name in enumerate(source.names) if name not in added]
        self.names = [*(source.names[at] for at in self._kept), *added]

    def chunks(self, notes: Notes) -> Iterator[pa.Table]:
        start = 0
        for chunk in self._source.chunks(notes):
            added = self._added.iloc[start : (start := start + len(chunk))]
            columns = [*chunk.select(self._kept).columns, *(x.to_numpy() for _, x in added.items())]
            yield pa.table(columns, self.names)

    def columns(
        self, verbatim: Collection[str], notes: Notes, only: Collection[str] | None = None
    ) -> Callable[[str], pd.Series]:
        take = self._source.columns(verbatim, notes, only)
        return lambda name: self._added[name] if name in self._added else take(name)
