"""A run's rows, arranged so that its test does not flatter the model."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, listing
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, RunSpec
from csopt._data.io.layout import Hints
from csopt._data.io.read import open_source
from csopt._data.io.source import InMemory, Source
from csopt._data.loading.labelled import Labelled, times_of
from csopt._data.loading.training import TrainingData
from csopt._data.table.bands import measured
from csopt._data.table.flattery import Flattery
from csopt._data.table.frames import as_frame
from csopt._data.table.roles import expected_names, find_columns, says_none
from csopt._data.table.split import Splits, make_splits, set_aside
from csopt._data.table.suspects import ROW_ORDER
from csopt.protocols import Array

_FEWEST_TEST_ROWS_OF_A_CLASS, _USUAL_TEST_SHARE = 5, 0.25


@dataclass(frozen=True)
class Arranged:
    data: TrainingData
    doubts: list[str]
    key: str | None = None
    keys: Array = field(default_factory=lambda: np.empty(0))
    """Each row's value of the repeating `key`, as text that is equal in any file."""
    is_time_chosen: bool = False


def open_again(options: DatasetSpec, frame: Any) -> Source:
    """The training table, for the few runs that need cells which are no features."""
    if frame is not None:
        return frame if isinstance(frame, Source) else InMemory(*as_frame(frame), Notes())
    source = open_source(str(options.path), Hints(options, expected_names(options)), Notes())
    assert isinstance(source, Source)
    return source


def arrange(
    data: TrainingData, spec: RunSpec, frame: Any, notes: Notes, *, may_change: bool
) -> Arranged:
    """Split by a date that matters, drop running numbers that do, and find a repeating key.

    Unless it `may_change` the rows, as in an earlier release's study, it can only doubt them.
    """
    if not isinstance(data.rows.features, pd.DataFrame):
        return Arranged(data, [])
    options, doubts = spec.dataset, []
    source = cache(lambda: open_again(options, frame))
    dropped = find_columns(options.drop, "dataset.drop", source()) if options.drop else []
    found = _check(data, spec, _cells_of(dropped, source, data))
    if found.time == ROW_ORDER and options.test_path is not None:
        # The order within one file says nothing of where another's rows stand.
        found = replace(found, time=None)
    key = found.key
    telling = [name for name in (key, found.time) if name is not None and name != ROW_ORDER]
    cells = _cells_of(telling, source, data)
    keys = np.empty(0) if key is None else data.schema.groups(cells[key].to_frame(), key)
    kept = find_columns(options.keep, "dataset.keep", source()) if found.running else []
    if running := [name for name in found.running if name not in kept]:
        finding = f"{listing(running)} only numbers the rows, yet tells of the label"
        if may_change and len(running) < len(data.schema.features):
            data = _without(data, running)
            notes.repair(f"{finding}, so it is left out. dataset.keep keeps it.")
        else:
            doubts.append(f"{finding}, which will not hold. Leave it out with dataset.drop.")
    timed = _timed(data, found, cells, spec) if may_change else None
    if timed:
        notes.repair(
            f"{found.drift_in_words()}, so a random split would flatter the model. It is judged "
            f"on the {'latest' if found.time else 'last'} rows; dataset.time=none splits at random."
        )
    elif found.time is not None:
        doubts.append(
            f"{found.drift_in_words()}, so the random split may flatter the model. Test it on "
            "later rows with `csopt evaluate`."
        )
    return Arranged(timed or data, doubts, key, keys, timed is not None)


def arrange_folds(
    data: TrainingData, splits: Splits, n_folds: int | None, seed: int, notes: Notes
) -> tuple[TrainingData, Splits]:
    """For an estimator. Folds that were only counted, as `n_folds`, follow a date that matters."""
    rows, places = data.rows, np.arange(len(data.rows))
    if all(train.max(initial=0) < valid.min(initial=len(rows)) for train, valid in splits.pairs):
        # The folds within folds go forward too.
        return replace(data, rows=replace(rows, times=places * 1.0)), splits
    found = Flattery.of(rows, data.schema, places, by_key=rows.groups is None)
    if found.key is not None:
        notes.warn(
            f"Rows of one {found.key!r} are alike, so the folds' scores hold only for known "
            "ones. For new ones, pass that column as groups."
        )
    if found.time is None:
        return data, splits
    timed = replace(rows, times=found.times)
    with suppress(CsoptError):
        if n_folds is not None:
            splits = make_splits(timed, n_folds, None, seed)
            notes.warn(
                f"{found.drift_in_words()}, so each fold is validated on later rows than it trains "
                "on. A splitter as cv overrules that."
            )
            return replace(data, rows=timed), splits
    notes.warn(
        f"{found.drift_in_words()}, so these folds flatter the model. Put the rows in order of "
        "time, and pass cv=TimeSeriesSplit()."
    )
    return data, splits


def _cells_of(
    names: Collection[str], source: Callable[[], Source], data: TrainingData
) -> dict[str, pd.Series]:
    """Some columns' cells in the labelled rows, for which the table is read again."""
    if not names:
        return {}
    label = data.target.name
    take = cache(source().columns({label}, Notes(), only={label, *names}))
    labelled = Labelled.of(take(label), data.target, source().path, Notes())
    return {name: take(name).iloc[labelled.rows] for name in names}


def _check(data: TrainingData, spec: RunSpec, dropped: dict[str, pd.Series]) -> Flattery:
    options, rows, roles = spec.dataset, data.rows, data.schema.roles
    share = options.test_size if options.test_path is None else 0.0
    training = np.arange(len(rows))
    if options.test_from is not None and rows.times is not None:
        training = training[rows.times < data.time_of(options.test_from)]
    elif share:
        training = set_aside(rows, share, spec.seed)[0]
    spare, dates = {}, {}
    for name in (name for name in dropped if name not in roles.values()):
        number, values = measured(dropped[name], data.schema.style)
        if number and number.dates:
            dates[name] = values
        else:
            spare[name] = pd.Series(values) if number else dropped[name]
    asks = {role: role not in roles and not says_none(options, role) for role in ("time", "group")}
    return Flattery.of(
        rows,
        data.schema,
        training,
        share,
        spare,
        dates,
        by_time=asks["time"],
        by_key=asks["group"] and not options.entity,
    )


def _without(data: TrainingData, names: list[str]) -> TrainingData:
    columns = tuple(column for column in data.schema.features if column.name not in names)
    rows = replace(data.rows, features=data.rows.features.drop(columns=names))
    return replace(data, rows=rows, schema=replace(data.schema, features=columns))


def _timed(
    data: TrainingData, found: Flattery, cells: dict[str, pd.Series], spec: RunSpec
) -> TrainingData | None:
    """The rows with the times that were found, if every class is on both sides of their splits."""
    if found.time is None:
        return None
    options, rows, schema = spec.dataset, replace(data.rows, times=found.times), data.schema
    if found.time != ROW_ORDER:
        column = cells[found.time].to_frame()
        beside = column if rows.beside is None else rows.beside.assign(**dict(column.items()))
        schema = replace(schema, roles={**schema.roles, "time": found.time})
        rows = replace(rows, beside=beside, times=times_of(column, found.time, schema, gaps=True))
    bare = replace(rows, features=rows.labels, beside=None)
    try:
        train, test, _ = set_aside(bare, options.test_size or _USUAL_TEST_SHARE, spec.seed)
        make_splits(bare.take(train), spec.search.folds, None, spec.seed)
    except CsoptError:
        return None
    in_test = np.bincount(rows.labels[test])
    if np.count_nonzero(in_test >= _FEWEST_TEST_ROWS_OF_A_CLASS) < 2:
        return None
    return replace(data, rows=rows, schema=schema)
