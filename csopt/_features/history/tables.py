"""What the past tables hold, judged from the rows before the end of training."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, EventsSpec
from csopt._data.history.timeline import Keys, frames_of
from csopt._data.io.cells import OTHERS, find_name, is_missing_number
from csopt._data.io.layout import Hints
from csopt._data.io.read import open_source
from csopt._data.loading.training import TrainingData
from csopt._data.table.audit import ID_NAME
from csopt._data.table.columns import Column, Text, fit_column
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import OWN_ROWS, History, PastTable, Value
from csopt._features.history.candidates import Contents, gaps_between
from csopt.protocols import Array

_SAMPLE_ROWS = 40_000
_MOST_NUMBERS, _MOST_DATES, _MOST_TEXTS, _MOST_REPEATING = 12, 3, 6, 4
_MOST_CATEGORIES, _LEAST_SHARE, _FEWEST_ENTITIES = 4, 0.01, 5


def own_table(
    data: TrainingData, ranked: Sequence[str], fixed: Collection[str]
) -> tuple[PastTable, Contents]:
    """`ranked` are the features, the most telling first. Those that are `fixed` are monotone."""
    schema, history = data.schema, data.schema.history or History()
    time, features = schema.roles["time"], {one.name: one for one in schema.features}
    columns = [features[name] for name in ranked if name != time]
    values = {one.name: _in_units(one, data.rows.features[one.name]) for one in columns}
    contents = _contents(OWN_ROWS, time, columns, values, None)
    texts = [x.name for x in columns if isinstance(x, Text) and len(x.categories) > 2]
    labels: list[Value] = []
    if history.label_delay is not None:
        classes, counts = tuple(map(str, data.target.classes)), np.bincount(data.rows.labels)
        scored = (
            np.argsort(-counts)[:_MOST_CATEGORIES] if len(classes) > 2 else [data.target.positive]
        )
        name = schema.roles["target"]
        labels = [Value(name, classes[1 if at is None else at], classes=classes) for at in scored]
    contents = replace(
        contents,
        comparable=[x for x in contents.numbers if not x.since and x.column not in fixed],
        labels=labels,
        repeating=list(dict.fromkeys([*history.entity, *texts[:_MOST_REPEATING]])),
    )
    keys = {name: name for name in contents.repeating}
    dates = {x.name: values[x.name] for x in columns if isinstance(x, Number) and x.dates}
    if history.known_at:
        dates[history.known_at] = schema.numbers(data.rows.beside, history.known_at)
    numbers = tuple(schema.number_columns.values())
    return PastTable(OWN_ROWS, time, keys, numbers, _whole_days(dates, data)), contents


def event_table(
    name: str, spec: EventsSpec, data: TrainingData, own: Contents, options: DatasetSpec
) -> tuple[Any, PastTable, Contents]:
    """Also the table itself, opened."""
    schema = data.schema
    source: Any = spec.path
    if source is None:
        raise CsoptError(f"The events {name!r} have no file. Give events.{name}.path=FILE.")
    style = schema.style
    if not hasattr(source, "columns"):
        expected = [str(each) for each in (spec.time, spec.entity) if each]
        source = open_source(
            source, Hints(DatasetSpec(day_first=options.day_first), expected), Notes()
        )
        decimal, separator = (getattr(source, key, None) for key in ("usual_decimal", "separator"))
        style = replace(style, decimal=decimal, stated=False, semicolons=separator == ";")
    sample = _sample(frames_of(source, Schema(style=style)))
    if not len(sample):
        raise CsoptError(f"The events {name!r} have no rows. Export them again, or leave them out.")
    keys = _keys(name, spec, (schema.history or History()).entity, list(sample))
    columns = {
        x: fit_column(x, sample[x], style, Notes())[0] for x in sample if x not in keys.values()
    }
    time = _time(name, spec, schema, columns)
    reading = Schema(tuple(columns.values()), style=style)
    times = reading.numbers(sample, time, needed=False)
    assert data.rows.times is not None
    if np.isfinite(times).any() and not (times < data.rows.times.max()).any():
        raise CsoptError(
            f"None of the events {name!r} is earlier than a training row, so they tell nothing. "
            f"Check events.{name}.time, and that it has the unit of dataset.time."
        )
    sample = sample[~(times >= data.rows.times.max())]
    entities = Keys.of(sample[next(iter(keys.values()))], style.case_sensitive).codes
    typed = reading.apply(sample, Notes())
    others = [one for one in columns.values() if one.name != time]
    values = {one.name: _in_units(one, typed[one.name]) for one in columns.values()}
    contents = _contents(name, time, others, values, entities)
    shared = {x: found for x in own.repeating if (found := find_name(x, list(sample)))} | keys
    contents = replace(
        contents, comparable=set(contents.numbers) & set(own.comparable), repeating=list(shared)
    )
    numbers = tuple(replace(x, words=()) for x in columns.values() if isinstance(x, Number))
    dates = {one.name: values[one.name] for one in numbers if one.dates}
    return source, PastTable(name, time, shared, numbers, _whole_days(dates, data)), contents


def _contents(
    table: str,
    time: str,
    columns: Sequence[Column],
    values: Mapping[str, Any],
    entities: Array | None,
) -> Contents:
    varied = [one for one in columns if pd.Series(values[one.name]).nunique() > 1]
    amounts = [
        x for x in varied if isinstance(x, Number) and not (x.tag_names or ID_NAME.search(x.name))
    ]
    numbers = [Value(one.name) for one in amounts if not one.dates][:_MOST_NUMBERS]
    dates = [one.name for one in amounts if one.dates][:_MOST_DATES]
    texts = [one for one in varied if isinstance(one, Text) and not one.prose]
    common = filter(None, (_common(one, values[one.name], entities) for one in texts))
    return Contents(
        table,
        numbers + gaps_between(time, dates),
        {x for x in numbers if np.mean(values[x.column] <= 0) > 0.05},
        categories=[value for each in list(common)[:_MOST_TEXTS] for value in each],
    )


def _common(column: Text, cells: pd.Series, entities: Array | None) -> list[Value]:
    """A text of few entities would name them, and the model must not hold it."""
    shares = cells.value_counts(normalize=True).drop(OTHERS, errors="ignore")
    found = [
        text
        for text in shares.index[shares >= _LEAST_SHARE][:_MOST_CATEGORIES]
        if not is_missing_number(text)
        and (entities is None or len(set(entities[cells == text])) >= _FEWEST_ENTITIES)
    ]
    # Of two values, one says it all.
    found = found[-1:] if len(shares) == 2 else found
    spellings = dict(zip(column.categories, column.spellings or column.categories, strict=True))
    return [Value(column.name, spellings[text]) for text in found]


def _in_units(column: Column, cells: pd.Series) -> Any:
    if isinstance(column, Text):
        return cells
    return cells.to_numpy(dtype=float) * column.scale + column.origin


def _whole_days(dates: Mapping[str, Array], data: TrainingData) -> tuple[str, ...]:
    def are_whole(days: Any) -> bool:
        return not (days % 1 > 0).any()

    if not data.has_dates or are_whole(data.rows.times):
        return ()
    return tuple(name for name, days in dates.items() if are_whole(days))


def _sample(frames: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Evenly spaced rows, from a table of any length."""
    kept, step = next(frames), 1
    for frame in frames:
        kept = pd.concat([kept, frame[frame.index % step == 0]])
        while len(kept) > _SAMPLE_ROWS:
            kept = kept[kept.index % (step := 2 * step) == 0]
    return kept.iloc[:: len(kept) // _SAMPLE_ROWS + 1]


def _keys(name: str, spec: EventsSpec, entity: Sequence[str], columns: list[str]) -> dict[str, str]:
    keys = {key: found for key in entity if (found := find_name(key, columns))}
    if spec.entity is not None:
        if (given := find_name(spec.entity, columns)) is None:
            hint = choices_hint(spec.entity, columns)
            raise CsoptError(f"events.{name}.entity is {spec.entity!r}, which they lack. {hint}")
        keys = keys if given in keys.values() else keys | {entity[0]: given}
    if not keys:
        raise CsoptError(
            f"The events {name!r} have no column {listing(entity)}. Name their key in "
            f"events.{name}.entity; their columns are {listing(columns)}."
        )
    return keys


def _time(name: str, spec: EventsSpec, schema: Schema, columns: Mapping[str, Column]) -> str:
    own = schema.number_of(schema.roles["time"])
    found = find_name(schema.roles["time"] if spec.time is None else spec.time, list(columns))
    if found is None:
        raise CsoptError(
            f"The events {name!r} need a time: name in events.{name}.time the column that says "
            f"when each became known. Their columns are {listing(columns)}."
        )
    column = columns[found]
    if not (own and isinstance(column, Number) and column.dates == own.dates):
        kind = "dates" if own and own.dates else "numbers"
        raise CsoptError(
            f"The time {found!r} of the events {name!r} must hold {kind}, as dataset.time does. "
            f"Convert it, or name another events.{name}.time."
        )
    return found
