"""Which date, key or running number would make a random split flatter a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from csopt._data.table.audit import ID_NAME, numbers_the_rows
from csopt._data.table.dataset import Dataset
from csopt._data.table.dependence import MOST_ROWS, QuickModel
from csopt._data.table.schema import Schema
from csopt.protocols import Array

ROW_ORDER = ""
"""Stands for a column of times where only the order of the rows tells them."""

_FEWEST_ROWS, _FEWEST_TIMES, _MOST_GAPS, _LONGEST_DAYS = 100, 4, 0.1, 20 * 365
_FEWEST_KEYS, _FEWEST_NAMED_KEYS, _MOST_ROWS_A_KEY, _LARGEST_KEY = 60, 20, 60, 0.05
_MOST_CANDIDATES = 20
# Dates that describe a case, or that follow from its outcome, do not say when it arose.
_NO_CLOCK = re.compile(
    r"birth|geburt|naiss|nacim|nasc|expir|matur|\b(dob|born|due|end|ended|closed|last|since)\b"
)
_CLOCK = re.compile(r"\b(time\w*|date|day|week|month|quarter|year|period|step)\b")
_ENTITY = re.compile(
    r"cust(omer|\b|_)|client|user|patient|account|member|device|subject|merchant", re.I
)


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
        dates = {**_dates(data.features, schema), **(spare_dates or {})}
        numbering = [
            name
            for name, cells in data.features.items()
            if name not in dates and numbers_the_rows(name, cells)
        ]
        columns = {**dict(data.features.items()), **(spare or {})}
        prose = [column.name for column in schema.features if getattr(column, "prose", False)]
        apart = {*dates, *numbering, *prose, schema.roles.get("time")}
        sample = _sample(training)
        others = {name: cells for name, cells in columns.items() if name not in apart}
        keys = _keys(others, sample, len(data))
        # A running number tells the order in a file that has since been shuffled.
        counts = {name: columns[name].to_numpy(float) for name in numbering}
        shuffled = {name: values for name, values in counts.items() if not _is_sorted(values)}
        clocks = _clocks(dates, others, len(data)) | shuffled if by_time else {}
        orders = {ROW_ORDER, *numbering}
        texts = [name for name in keys if columns[name].dtype.kind != "f"]
        without = {*dates, *numbering, *texts, *clocks}

        def quick(rows: Array) -> QuickModel:
            return QuickModel.fit(data.features.iloc[rows], data.labels[rows], without)

        def flatters(name: str, model: QuickModel, times: Array) -> bool:
            # A model can learn a column of times, but it sees the order only through others.
            return model.drifts_along(times) and (name not in orders or model.fades_along(times))

        model = quick(sample)
        running = [n for n in numbering if model.drifts_along(counts[n][sample])]
        likeness = {
            name: model.likeness(codes, ordered=name not in texts and not _is_named(name))
            for name, codes in keys.items()
            if by_key
        }
        alike = [name for name in likeness if likeness[name]]
        key = max(alike, key=lambda name: (_is_named(name), likeness[name]), default=None)
        for name, times in clocks.items():
            if name in orders and _is_sorted_by_label(data.labels[sample], times[sample]):
                continue
            # First without the rows that would become the test. Only a change that is confined
            # to those needs their labels.
            early = sample[times[sample] < np.quantile(times, 1 - test_share)]
            is_enough = test_share and len(early) >= _FEWEST_ROWS
            if (is_enough and flatters(name, quick(early), times[early])) or flatters(
                name, model, times[sample]
            ):
                return cls(name, times, key, running)
        return cls(None, None, key, running)


def _sample(rows: Array) -> Array:
    if len(rows) <= MOST_ROWS:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))


def _dates(features: pd.DataFrame, schema: Schema) -> dict[str, Array]:
    return {
        column.name: features[column.name].to_numpy(float) * getattr(column, "scale", 1.0)
        + getattr(column, "origin", 0.0)
        for column in schema.features
        if getattr(column, "dates", False)
    }


def _clocks(
    dates: Mapping[str, Array], others: Mapping[str, pd.Series], n_rows: int
) -> dict[str, Array]:
    """What may tell when each row arose, the likeliest first."""
    full = {name: days for name, days in dates.items() if np.isnan(days).mean() <= _MOST_GAPS}
    full = {name: days for name, days in full.items() if pd.Series(days).nunique() >= _FEWEST_TIMES}
    spans = {name: np.ptp(np.nanquantile(days, [0.05, 0.95])) for name, days in full.items()}

    def is_attribute(name: str) -> bool:
        """A birth, or a "customer since" that lies long before another date."""
        precedes = (
            spans[name] > 2 * spans[other] and np.mean(full[name] > full[other]) < 0.01
            for other in full
        )
        is_old = spans[name] > _LONGEST_DAYS or any(precedes)
        return bool(_NO_CLOCK.search(_words(name))) or (is_old and not _is_sorted(full[name]))

    names = sorted(full, key=lambda name: (not _is_sorted(full[name]), spans[name]))
    clocks = {name: full[name] for name in names if not is_attribute(name)}
    sorted_by = [
        name
        for name, cells in others.items()
        if _sorts_the_file(cells) and not numbers_the_rows(name, cells)
    ]
    for name in sorted_by:
        if others[name].dtype.kind == "f" and _CLOCK.search(_words(name)):
            clocks[name] = others[name].to_numpy(float)
    clocks = {name: np.nan_to_num(times, nan=np.nanmin(times)) for name, times in clocks.items()}
    # A file that is sorted by a column says no more by its order than the column does.
    if not sorted_by and not any(map(_is_sorted, full.values())):
        clocks[ROW_ORDER] = np.arange(n_rows, dtype=float)
    return clocks


def _words(name: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).lower()


def _is_sorted(values: Array) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _sorts_the_file(cells: pd.Series) -> bool:
    """Whether a column of several values rises or falls, or keeps each of its texts together."""
    cells = cells.iloc[:: len(cells) // 2_000 + 1]
    if cells.dtype.kind == "f":
        return _is_sorted(cells.to_numpy()) and cells.nunique() > 1
    codes = pd.factorize(cells)[0]
    return _is_sorted(codes * 1.0) and 0 < codes.max() < len(codes) / 2


def _is_sorted_by_label(labels: Array, times: Array) -> bool:
    labels = labels[np.argsort(times, kind="stable")]
    by_chance = 1 - np.square(np.bincount(labels) / len(labels)).sum()
    return bool(np.mean(labels[1:] != labels[:-1]) < by_chance / 2)


def _is_named(name: str) -> bool:
    return bool(ID_NAME.search(name) or _ENTITY.search(name))


def _keys(columns: Mapping[str, pd.Series], sample: Array, n_rows: int) -> dict[str, Array]:
    """The columns of many small sets of rows, coded in the order of their values.

    A state or a product line is no key: tomorrow's rows will have the same few values.
    """
    found = {}
    for name in sorted(columns, key=lambda name: not _is_named(name)):
        cells = columns[name].iloc[sample]
        if cells.dtype.kind == "f" and not _is_named(name) and (cells % 1 > 0).any():
            continue
        codes = pd.factorize(cells, sort=cells.dtype.kind == "f")[0]
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        is_many = len(sizes) >= max(_FEWEST_KEYS, n_rows / _MOST_ROWS_A_KEY)
        is_many &= sizes.max() <= _LARGEST_KEY * len(sample)
        if sizes.max() > 1 and (is_many or (_is_named(name) and len(sizes) >= _FEWEST_NAMED_KEYS)):
            found[name] = codes
        if len(found) == _MOST_CANDIDATES:
            break
    return found
