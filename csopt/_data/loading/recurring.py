"""What a table with times and repeating keys should be told, with or without `dataset.entity`."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from csopt._base.notes import Notes
from csopt._data.loading.training import TrainingData
from csopt._data.table import suspects
from csopt.protocols import Array

_MOST_ROWS, _FEWEST_ROWS, _MOST_NUMBERS = 20_000, 50, 30
_SAME, _DIFFERENT = 0.99, 0.96


def note_recurring(
    data: TrainingData, notes: Notes, alike: tuple[str, Array] | None = None
) -> None:
    """`data` are all the rows. `alike` is a key that the split's check found, and its cells."""
    history, time = data.schema.history, data.schema.roles.get("time")
    if history and history.entity:
        name, codes = (
            history.entity[0],
            _codes(data.schema.groups(data.rows.beside, history.entity[0])),
        )
    elif time is not None and (
        found := _likely_entity(data) or (alike and (alike[0], _codes(alike[1])))
    ):
        name, codes = found
        keys = shlex.join([f"dataset.entity={name}", f"dataset.time={time}"])
        notes.hint(f"Rows of one {name!r} recur in time. {keys} learns from each one's past.")
    else:
        return
    _question_the_future(data, name, codes, notes)


def _codes(keys: Array) -> Array:
    return np.where(keys == "", -1, pd.factorize(keys)[0])


def _likely_entity(data: TrainingData) -> tuple[str, Array] | None:
    rows = data.rows
    if rows.groups is not None and np.bincount(rows.groups).max() > 1:
        return data.schema.roles["group"], rows.groups
    named = {name: cells for name, cells in rows.features.items() if suspects.is_named_key(name)}
    return next(iter(suspects.keys(named, np.arange(len(rows)), len(rows), []).items()), None)


def _question_the_future(data: TrainingData, entity: str, codes: Array, notes: Notes) -> None:
    """Warn of a column that follows a statistic of all its entity's rows, the later ones too."""
    rows, time = data.rows, data.schema.roles["time"]
    assert rows.times is not None
    sizes = np.bincount(codes + 1)
    sizes[0] = 0
    is_drawn = np.random.default_rng(0).random(len(sizes)) < _MOST_ROWS / len(rows)
    picked = np.flatnonzero(((sizes > 1) & is_drawn)[codes + 1])
    picked = picked[np.argsort(rows.times[picked], kind="stable")]
    numbers = rows.features.iloc[picked].select_dtypes("floating").iloc[:, :_MOST_NUMBERS]
    numbers = numbers.drop(columns=[time, entity], errors="ignore").reset_index(drop=True)
    if len(picked) < _FEWEST_ROWS or numbers.empty:
        return
    table = numbers.astype(float).assign(**{data.target.name: rows.labels[picked] * 1.0})
    supplied, flagged = _standard_ranks(numbers), dict[str, str]()
    for what, source, whole, so_far in _statistics(
        table, pd.Series(rows.times[picked]), codes[picked]
    ):
        fits = [abs(_standard_ranks(each.to_frame()).T @ supplied)[0] for each in (whole, so_far)]
        for name in numbers.columns[(fits[0] > _SAME) & (fits[1] < _DIFFERENT)].difference(
            [source]
        ):
            flagged.setdefault(name, what)
    for name, what in flagged.items():
        notes.warn(
            f"{name!r} seems to summarise the future: it follows {what}, for each {entity!r} over "
            "later rows too. If it is not known when the decision is made, that is a leak; leave "
            "it out with dataset.drop, and let dataset.entity summarise the past."
        )


def _statistics(
    table: pd.DataFrame, times: pd.Series, codes: Array
) -> Iterator[tuple[str, str, pd.Series, pd.Series]]:
    """Each in words, with its column; over all of an entity's rows, and over those so far."""
    moments = times.groupby(codes)
    total, seen = moments.transform("size"), moments.cumcount() + 1
    yield "the number of rows", "", total, seen
    yield "the number of rows to come", "", total - seen, seen
    yield "the time of the last row", "", moments.transform("max"), times
    yield "the time until the last row", "", moments.transform("max") - times, times
    yield "the time until the next row", "", -moments.diff(-1), moments.diff()
    for name, cells in table.items():
        groups = cells.groupby(codes)
        whole, so_far = groups.transform("sum"), groups.cumsum()
        yield f"the mean of {name!r}", name, groups.transform("mean"), so_far / seen
        yield f"the others' mean of {name!r}", name, (whole - cells) / (total - 1), so_far / seen
        yield f"the total of {name!r}", name, whole, so_far
        yield f"the highest {name!r}", name, groups.transform("max"), groups.cummax()


def _standard_ranks(table: pd.DataFrame) -> Array:
    """Columns whose products are rank correlations. A gap ranks highest, as a time to come does."""
    ranks = table.astype(np.float32).rank(na_option="bottom").to_numpy()
    centred = ranks - ranks.mean(axis=0)
    return centred / (np.linalg.norm(centred, axis=0) + 1e-12)
