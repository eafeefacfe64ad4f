"""Which date, key or running number would make a random split flatter a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from csopt._base.math.costs import costs_of_rows
from csopt._data.table import suspects
from csopt._data.table.audit import numbers_the_rows
from csopt._data.table.dataset import Dataset
from csopt._data.table.dependence import MOST_ROWS, QuickModel
from csopt._data.table.numeric import Number
from csopt._data.table.schema import Schema
from csopt._data.table.suspects import ROW_ORDER, is_named_key, is_sorted
from csopt.protocols import Array

_FEWEST_ROWS = 100


@dataclass(frozen=True)
class Flattery:
    time: str | None = None
    """The column along which the pattern drifts, or `ROW_ORDER`."""
    times: Array | None = None
    """Its value in every row. An undated row counts as the earliest, so it only trains."""
    key: str | None = None
    """The column whose equal values mark rows that are alike."""
    running: list[str] = field(default_factory=list)
    """Features that only number the rows, and yet tell of the label."""

    def drift_in_words(self) -> str:
        along = repr(self.time) if self.time else "the order of the rows"
        return f"The pattern changes along {along}"

    @classmethod
    def of(
        cls,
        data: Dataset,
        schema: Schema,
        training: Array,
        test_share: float = 0.0,
        spare: Mapping[str, pd.Series] | None = None,
        spare_dates: Mapping[str, Array] | None = None,
        *,
        by_time: bool = True,
        by_key: bool = True,
    ) -> Self:
        """Only the labels of `training` are read. `spare` are columns that are no features."""
        if not isinstance(data.features, pd.DataFrame) or len(training) < _FEWEST_ROWS:
            return cls()
        sample = _sample(training)
        labels = data.labels[sample]
        dates, others = _dates_and_others(data.features, schema)
        dates, others = dates | dict(spare_dates or {}), others | dict(spare or {})
        by_label = _is_sorted_by_label(labels, sample)
        counts = {
            name: others.pop(name).to_numpy()
            for name in [name for name in others if name in data.features]
            if numbers_the_rows(name, others[name]) or (by_label and _runs_on(others[name]))
        }
        # A running number tells the order in a file that has since been shuffled.
        shuffled = {name: values for name, values in counts.items() if not is_sorted(values)}
        clocks = suspects.clocks(dates, others, len(data)) | shuffled if by_time else {}
        prose = [column.name for column in schema.features if getattr(column, "prose", False)]
        keys = suspects.keys(others, sample, len(data), prose)
        texts = [name for name in keys if others[name].dtype.kind != "f"]
        without = {*dates, *counts, *texts, *clocks}

        def quick(rows: Array) -> QuickModel:
            return QuickModel.fit(data.features.iloc[rows], data.labels[rows], without)

        def flatters(name: str, model: QuickModel, rows: Array) -> bool:
            times = clocks[name][rows]
            if name != ROW_ORDER and name not in counts:
                return model.drifts_along(times)
            # A model can learn a column of times, but it sees the order only through others.
            is_time = not _is_sorted_by_label(data.labels[rows], times)
            return is_time and model.drifts_along(times) and model.fades_along(times)

        def flatters_early(name: str) -> bool:
            """So that a change before the test's period is found whatever the test's labels are."""
            times = clocks[name]
            early = sample[times[sample] < np.quantile(times, 1 - test_share)]
            is_enough = test_share > 0 and len(early) >= _FEWEST_ROWS
            return is_enough and flatters(name, quick(early), early)

        def understates(name: str) -> bool:
            is_learnt = name in data.features and name not in counts and data.weights is None
            costs = costs_of_rows(data.costs, sample)
            return is_learnt and model.grows_along(clocks[name][sample], labels, costs)

        if not (clocks or counts or (by_key and keys)):
            return cls()
        model = quick(sample)
        drifting = (n for n in clocks if flatters(n, model, sample) or flatters_early(n))
        time = next((name for name in drifting if not understates(name)), None)
        likeness = {
            name: model.likeness(codes, ordered=name not in texts and not is_named_key(name))
            for name, codes in keys.items()
            if by_key and name not in clocks
        }
        alike = [name for name in likeness if likeness[name]]
        return cls(
            time,
            None if time is None else clocks[time],
            max(alike, key=lambda name: (is_named_key(name), likeness[name]), default=None),
            [
                name
                for name, values in counts.items()
                if _is_sorted_by_label(labels, values[sample]) or model.drifts_along(values[sample])
            ],
        )


def _sample(rows: Array) -> Array:
    if len(rows) <= MOST_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))


def _dates_and_others(
    features: pd.DataFrame, schema: Schema
) -> tuple[dict[str, Array], dict[str, pd.Series]]:
    """The features as the file has them, but for the column that was named as the time."""
    dates, others = {}, {}
    for column in schema.features:
        cells = features[column.name]
        if isinstance(column, Number) and (column.origin or column.scale != 1):
            cells = cells.astype(float) * column.scale + column.origin
        if isinstance(column, Number) and column.dates:
            dates[column.name] = cells.to_numpy(float)
        elif column.name != schema.roles.get("time"):
            others[column.name] = cells
    return dates, others


def _runs_on(cells: pd.Series) -> bool:
    return cells.dtype.kind == "f" and is_sorted(cells.to_numpy()) and cells.is_unique


def _is_sorted_by_label(labels: Array, times: Array) -> bool:
    """Whether the classes follow one another, with at most a few batches of each."""
    labels = labels[np.argsort(times, kind="stable")]
    by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return bool(np.mean(labels[1:] != labels[:-1]) < by_chance / 2)
