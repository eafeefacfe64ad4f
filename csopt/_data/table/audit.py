"""Warnings about data that reads well but would make a result mislead."""

import re

import numpy as np
import pandas as pd

from csopt._base.errors import listing
from csopt._base.notes import Notes
from csopt._base.wording import counted
from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt._data.table.target import Target
from csopt.protocols import Array

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 4_000
ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|index|no|nr|uuid)$|^id[\W_])|[a-z]I[dD]$")
_COST_NAME = re.compile(r"cost[\W_]?[tf][pn]|[tf][pn][\W_]?cost|(sample|row)[\W_]?weights?", re.I)
# A column leaks if rows that are alike in it disagree this much less often than by chance.
_LEAK = 0.03
_FEWEST_CHANCE_DISAGREEMENTS = 10


def audit(data: Dataset, schema: Schema, target: Target, n_folds: int, notes: Notes) -> None:
    """`data` holds the training rows alone."""
    counts = np.bincount(data.labels, minlength=len(target.classes))
    small = [
        f"{label} ({counted(count, 'row')})"
        for label, count in zip(target.classes, counts.tolist(), strict=True)
        if count < n_folds
    ]
    if small:
        notes.warn(
            f"Too few training rows for every one of {n_folds} folds in the class "
            f"{listing(small)}, so results for it are unreliable. Bring more, merge classes, or "
            "lower search.folds."
        )
    if not isinstance(data.features, pd.DataFrame):
        return
    if costs := [name for name in data.features if _COST_NAME.fullmatch(name)]:
        notes.warn(
            f"{listing(costs)} will be used as features. If they are costs or weights, name them "
            "in costs.*, dataset.weight or dataset.drop."
        )
    if len(data) < _FEWEST_ROWS:
        return
    if names := identifiers(data, schema):
        notes.warn(
            f"{listing(names)} looks like an identifier: nearly every row has its own "
            "value, which says nothing about new rows. Leave it out with dataset.drop."
        )
    rows = _sample(data.labels)
    columns, labels = data.features.items(), data.labels[rows]
    if leaks := [name for name, cells in columns if _gives_away(_values(cells)[rows], labels)]:
        notes.warn(
            f"{listing(leaks)} gives the label away: it alone predicts {target.name!r} almost "
            "perfectly. If it is not known when the decision is made, that is a leak; leave it "
            "out with dataset.drop."
        )


def identifiers(data: Dataset, schema: Schema) -> list[str]:
    """The columns in which nearly every row has a value of its own that measures nothing."""
    telling = {column.name for column in schema.features if getattr(column, "dates", False)}
    telling.add(schema.roles.get("time", ""))
    telling |= {column.name for column in schema.features if getattr(column, "prose", False)}
    return [
        name
        for name, cells in data.features.items()
        if name not in telling
        and (
            cells.nunique() > 0.95 * len(cells)
            if isinstance(cells.dtype, pd.CategoricalDtype)
            else numbers_the_rows(name, cells) or _only_rises_or_falls(cells.to_numpy())
        )
    ]


def betrays_a_class(amounts: Array, labels: Array) -> bool:
    """Whether amounts tell the label: alone, or by being one value for all the rows of a class
    and often another for the rest, as a write-off is 0 for every good loan.
    """
    rows = _sample(labels)
    amounts, labels = amounts[rows], labels[rows]
    for label in np.flatnonzero(np.bincount(labels) >= _FEWEST_ROWS):
        usual = amounts == np.median(amounts[labels == label])
        departures = np.count_nonzero(~usual[labels != label])
        by_chance = departures * np.mean(labels == label) / (np.mean(labels != label) or 1.0)
        found = np.count_nonzero(~usual[labels == label])
        is_often = departures >= max(_FEWEST_CHANCE_DISAGREEMENTS, np.sum(labels != label) / 10)
        if is_often and by_chance >= _FEWEST_CHANCE_DISAGREEMENTS and found <= _LEAK * by_chance:
            return True
    return _gives_away(amounts, labels)


def _values(cells: pd.Series) -> Array:
    return cells.array.codes if isinstance(cells.dtype, pd.CategoricalDtype) else cells.to_numpy()


def numbers_the_rows(name: str, cells: pd.Series) -> bool:
    """Whether these are whole numbers that count the rows, or are named as if they did."""
    if cells.dtype.kind != "f":
        return False
    values = cells.to_numpy()
    if not (values[:_SAMPLE_ROWS] == np.round(values[:_SAMPLE_ROWS])).all():
        return False
    steps = np.diff(values[:_SAMPLE_ROWS])
    # The test rows may be missing from the count.
    is_dense, is_even = np.ptp(values) < 2 * len(values), np.ptp(steps) == 0
    is_count = bool(ID_NAME.search(name)) or is_dense or is_even
    return bool(is_count) and len(np.unique(values)) > 0.95 * len(values)


def _only_rises_or_falls(values: Array) -> bool:
    values = values[:_SAMPLE_ROWS]
    steps = np.diff(values)
    return bool((values == np.round(values)).all() and ((steps > 0).all() or (steps < 0).all()))


def _sample(labels: Array) -> Array:
    """Rows in random order, with rare classes kept whole."""
    rng = np.random.default_rng(0)
    counts = np.bincount(labels)
    chance = max(_SAMPLE_ROWS / len(counts), _FEWEST_ROWS) / np.maximum(counts, 1)
    return rng.permutation(np.flatnonzero(rng.random(len(labels)) < chance[labels]))


def _gives_away(values: Array, labels: Array) -> bool:
    """Whether neighbours in the order of `values` nearly always share their label."""
    order = np.argsort(values, kind="stable")
    values, labels = values[order], labels[order]
    counts = np.bincount(labels)
    by_chance = 1 - ((counts / len(labels)) ** 2).sum()
    differs = labels[1:] != labels[:-1]
    tied = values[1:] == values[:-1]
    if tied.mean() > 0.5:
        # Categories have no order, so only rows of one value are neighbours.
        found, expected = (differs & tied).sum(), by_chance * tied.sum()
    else:
        found, expected = differs.sum() - (np.count_nonzero(counts) - 1), by_chance * len(differs)
    return bool(expected >= _FEWEST_CHANCE_DISAGREEMENTS and found <= _LEAK * expected)
