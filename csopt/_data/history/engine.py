"""Summaries of timelines, computed by DuckDB."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from csopt._data.history.query import compared, summaries_query
from csopt._data.history.timeline import Timeline
from csopt._data.table.summaries import COMPARISONS, History, Stream, Summary
from csopt.protocols import Array

# Keys are independent, so shares of them are worked through in turn, in bounded memory.
_CELLS_AT_ONCE = 4_000_000
_SETTINGS: dict[str, Any] = {
    "threads": 1,
    "temp_directory": "",
    "autoinstall_known_extensions": False,
}


def summarise(history: History, rows: Timeline, past: Mapping[str, Timeline]) -> Array:
    """A float32 column for each of the history's summaries. A row without a key has gaps."""
    import duckdb

    found = np.full((len(history.summaries), len(rows.times)), np.nan, dtype=np.float32)
    places = {summary: at for at, summary in enumerate(history.summaries)}
    with duckdb.connect(config=_SETTINGS) as database:
        for stream, summaries in history.streams().items():
            query = _query(summaries, history.ticks)
            for asked, earlier in _shares(stream, summaries, rows, past[stream.table]):
                database.register("asked", asked)
                database.register("past", earlier)
                numbers, *columns = database.execute(query).fetchnumpy().values()
                for summary, values in zip(summaries, columns, strict=True):
                    found[places[summary], numbers] = np.ma.filled(values, np.nan).clip(-1e30, 1e30)
    return found.T


def joint_keys(keys: Sequence[str], rows: Timeline, past: Timeline) -> tuple[Array, Array]:
    """Whole numbers that are equal where all the `keys` are; -1 for a gap or another's key."""
    first, *others = keys
    ours, theirs = rows.keys[first].codes, past.keys[first].among(rows.keys[first])
    for name in others:
        own = rows.keys[name]
        pairs = (ours, own.codes), (theirs, past.keys[name].among(own))
        ours, theirs = (
            np.where((a < 0) | (b < 0), -1, a * np.int64(len(own.names)) + b) for a, b in pairs
        )
    return ours, theirs


def _names(summaries: Sequence[Summary]) -> dict[Any, str]:
    values = dict.fromkeys(summary.value for summary in summaries if summary.value)
    return {value: f"v{at}" for at, value in enumerate(values)}


def _query(summaries: Sequence[Summary], ticks: float) -> str:
    names = _names(summaries)
    found = summaries_query(summaries, names, "asked", "past", ticks, "duckdb")
    columns = ", ".join(
        compared(one, f"f{at}", f"CAST(asked.{names.get(one.value)} AS float8)") + f" AS c{at}"
        for at, one in enumerate(summaries)
    )
    return f"SELECT number, {columns} FROM asked JOIN ({found}) AS found USING (k, t)"


def _shares(stream: Stream, summaries: Sequence[Summary], rows: Timeline, past: Timeline) -> Any:
    """Pairs of tables: some keys' rows to decide, and their past."""
    names, moments = _names(summaries), past.moments[stream.timing]
    own = {
        x.value: rows.values[x.value] for x in summaries if x.value and x.statistic in COMPARISONS
    }
    ours, theirs = joint_keys(stream.keys, rows, past)
    asked = np.flatnonzero(ours >= 0)
    counted = (moments < rows.times.max(initial=-np.inf)) & pd.Series(theirs).isin(
        ours[asked]
    ).to_numpy()
    earlier = np.flatnonzero(counted)
    n_shares = (len(asked) + len(earlier)) * (len(summaries) + 8) // _CELLS_AT_ONCE + 1
    for mine, others in zip(
        _parted(asked, ours, n_shares), _parted(earlier, theirs, n_shares), strict=True
    ):
        if len(mine):
            yield (
                _table(ours, rows.times, {names[x]: own[x] for x in own}, mine),
                _table(theirs, moments, {names[x]: past.values[x] for x in names}, others),
            )


def _parted(rows: Array, keys: Array, n_shares: int) -> list[Array]:
    shares = (keys[rows] % n_shares).astype(np.min_scalar_type(n_shares))
    ends = np.bincount(shares, minlength=n_shares).cumsum()
    return np.split(rows[np.argsort(shares, kind="stable")], ends[:-1])


def _table(keys: Array, times: Array, values: Mapping[str, Array], rows: Array) -> pa.Table:
    columns = {name: pa.array(each[rows], from_pandas=True) for name, each in values.items()}
    return pa.table({"number": rows, "k": keys[rows], "t": times[rows].astype(np.int64), **columns})
