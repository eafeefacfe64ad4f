"""From the keys of a run to its rows with the summaries that tell most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.messages import STAGES
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, EventsSpec
from csopt._data.history.engine import summarise
from csopt._data.history.past import Past, check_match, read_past, silences
from csopt._data.history.timeline import Timeline
from csopt._data.io.cells import find_name, unique_names
from csopt._data.loading.training import TrainingData
from csopt._data.table.dataset import Dataset
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import OWN_ROWS, History, PastTable, Summary
from csopt._features.history.candidates import Candidates, Contents, windows_for
from csopt._features.history.screen import most_telling, ranked_columns
from csopt._features.history.tables import event_table, own_table
from csopt.protocols import Array

_ROWS_TO_SCREEN = 20_000


@dataclass(frozen=True)
class Chosen:
    schema: Schema
    """With a feature for each summary."""
    values: pd.DataFrame
    """Of every row of the training table, labelled or not."""
    events: Mapping[str, Any]


def choose_history(
    data: TrainingData,
    table: Any,
    events: Mapping[str, EventsSpec],
    options: DatasetSpec,
    notes: Notes,
    like: History | None = None,
) -> Chosen:
    """`data` are the training rows of `table`. Nothing later than they are sways the choice."""
    STAGES.info("Summarising the past")
    if like is None:
        history, given, offers = _offers(data, table, events, options)
        schema = replace(data.schema, history=history)
        past = {each.table: _read(given[each.table], each, schema) for each in offers}
    else:
        history, schema = like, replace(data.schema, history=like)
        given = Past(table, {name: spec.path for name, spec in events.items()}).tables(schema)
        past = {name: read_past(given[name], name, schema) for name in like.tables}
    everyone = past[OWN_ROWS]
    training = everyone.take(data.rows.beside.index.to_numpy())
    check_match(history, training, past, notes, in_training=True)
    if like is None:
        history = _screened(history, data, offers, training, past)
    features = (*data.schema.features, *map(Number, history.names))
    return Chosen(
        replace(data.schema, features=features, history=history),
        pd.DataFrame(summarise(history, everyone, past), columns=history.names, copy=False),
        {name: given[name] for name in events},
    )


def _offers(
    data: TrainingData, table: Any, events: Mapping[str, EventsSpec], options: DatasetSpec
) -> tuple[History, dict[str, Any], list[Contents]]:
    """A history with its tables, those tables opened, and what each of them holds."""
    fixed = [find_name(name, data.schema.columns) or "" for name in options.monotone or ()]
    own, contents = own_table(data, ranked_columns(data.rows), fixed)
    given, tables, offers = {OWN_ROWS: table}, {OWN_ROWS: own}, [contents]
    for name, spec in events.items():
        given[name], tables[name], offer = event_table(name, spec, data, contents, options)
        offers.append(offer)
    history = replace(data.schema.history or History(), tables=tables, ticks=_ticks(data))
    return history, given, offers


def _screened(
    history: History,
    data: TrainingData,
    offers: Sequence[Contents],
    training: Timeline,
    past: Mapping[str, Timeline],
) -> History:
    candidates = _candidates(history, offers, past, training.times.max(), data.has_dates)
    sample = _whole_entities(training.keys[history.entity[0]].codes)
    values = summarise(replace(history, summaries=candidates), training.take(sample), past)
    kept = most_telling(data.rows.take(sample), values, [one.table for one in candidates])
    summaries, tables = _named_apart([candidates[at] for at in kept], data.schema), {}
    for name, table in history.tables.items():
        gaps = silences(training, past[name]) / history.ticks
        longest = float(gaps[gaps < np.inf].max(initial=0)) or None
        tables[name] = replace(_trimmed(table, history, summaries), longest_silence=longest)
    return replace(history, tables=tables, summaries=summaries)


def with_summaries(rows: Dataset, values: pd.DataFrame) -> Dataset:
    """`values` are those of the whole table that the rows are from."""
    own = values.iloc[rows.beside.index].set_axis(rows.features.index)
    return replace(rows, features=pd.concat([rows.features, own], axis=1), n_summaries=own.shape[1])


def _ticks(data: TrainingData) -> float:
    if data.has_dates or data.rows.times is None:
        return History.ticks
    return float(10 ** np.floor(12 - np.log10(abs(data.rows.times).max() or 1.0)))


def _read(given: Any, contents: Contents, schema: Schema) -> Timeline:
    history = schema.history or History()
    table = history.tables[contents.table]
    timings = [history.timing(table.name, value) for value in contents.values]
    return Timeline.read(given, table.name, schema, timings, contents.values, table.title)


def _candidates(
    history: History,
    offers: Sequence[Contents],
    past: Mapping[str, Timeline],
    end: float,
    is_date: bool,
) -> tuple[Summary, ...]:
    found: list[Summary] = []
    for contents in offers:
        whole = past[contents.table]
        bare = replace(whole, values={}).take(np.flatnonzero(whole.times <= end))
        for key in (key for key in history.entity if key in whole.keys):
            found += Candidates(
                contents, key, windows_for(bare, key, history.ticks, is_date), is_date
            )
    return tuple(dict.fromkeys(found))


def _whole_entities(codes: Array) -> Array:
    """Rows of as few entities as will do, so that little of a large past is read for them."""
    sizes, random = np.bincount(codes + 1), np.random.default_rng(0)
    is_small = sizes <= _ROWS_TO_SCREEN / 50
    share = _ROWS_TO_SCREEN / len(codes)
    draws = np.where(
        is_small[codes + 1], random.random(len(sizes))[codes + 1], random.random(len(codes))
    )
    return np.flatnonzero(draws < share)


def _named_apart(summaries: Sequence[Summary], schema: Schema) -> tuple[Summary, ...]:
    taken = list(dict.fromkeys([*schema.file_columns, *schema.columns]))
    names = unique_names([*taken, *(one.name for one in summaries)])[len(taken) :]
    return tuple(replace(one, name=name) for one, name in zip(summaries, names, strict=True))


def _trimmed(table: PastTable, history: History, summaries: Sequence[Summary]) -> PastTable:
    """With only the columns in use, which are then all that a later file needs."""
    keys = {key for x in summaries if table.name in (OWN_ROWS, x.table) for key in x.keys}
    keys |= set(history.entity[:1])
    values = [x.value for x in summaries if x.value and (x.table == table.name or not table.name)]
    used = {table.time, history.known_at, *(x.column for x in values), *(x.since for x in values)}
    return replace(
        table,
        keys={name: own for name, own in table.keys.items() if name in keys},
        numbers=tuple(one for one in table.numbers if one.name in used),
    )
