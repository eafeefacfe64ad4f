"""Warnings about data that reads well but would make a result mislead."""

import re

import numpy as np
import pandas as pd

from csopt._base import Notes, counted, listing
from csopt._table.dataset import Dataset
from csopt._table.schema import Schema
from csopt._table.target import Target
from csopt.protocols import Array

_FEWEST_ROWS = 20
_SAMPLE_ROWS = 4_000
_ID_NAME = re.compile(r"(?i:(?:^|[\W_])(?:id|key|index|no|nr|uuid)$|^id[\W_])|[a-z]I[dD]$")
_COST_NAME = re.compile(r"cost[\W_]?[tf][pn]|[tf][pn][\W_]?cost|(sample|row)[\W_]?weights?", re.I)
# A column leaks if rows that are alike in it disagree this much less often than by chance.
_LEAK = 0.03
_FEWEST_CHANCE_DISAGREEMENTS = 10


def audit(
    data: Dataset, schema: Schema, target: Target, n_folds: int, test_share: float, notes: Notes
) -> None:
    counts = np.bincount(data.labels, minlength=len(target.classes))
    small = [
        f"{label} ({counted(count, 'row')})"
        for label, count in zip(target.classes, counts.tolist(), strict=True)
        if count * (1 - test_share) < n_folds
    ]
    if small:
        notes.warn(
            f"Too few rows for every one of {n_folds} folds in the class {listing(small)}, so "
            "results for it are unreliable. Bring more, merge classes, or lower search.folds."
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
    rows = _sample(data.labels)
    times = {column.name for column in schema.features if getattr(column, "dates", False)}
    times.add(schema.roles.get("time", ""))
    identifiers, leaks = [], []
    for name, cells in data.features.items():
        is_text = isinstance(cells.dtype, pd.CategoricalDtype)
        values = cells.array.codes if is_text else cells.to_numpy()
        if len(cells.cat.categories) > 0.95 * len(cells) if is_text else _counts_rows(name, values):
            identifiers.append(name)
        if _gives_away(values[rows], data.labels[rows]):
            leaks.append(name)
    if identifiers := [name for name in identifiers if name not in times]:
        notes.warn(
            f"{listing(identifiers)} looks like an identifier: nearly every row has its own "
            "value, which says nothing about new rows. Leave it out with dataset.drop."
        )
    if leaks:
        notes.warn(
            f"{listing(leaks)} gives the label away: it alone predicts {target.name!r} almost "
            "perfectly. If it is not known when the decision is made, that is a leak; leave it "
            "out with dataset.drop."
        )


def _counts_rows(name: str, values: Array) -> bool:
    """Whether these are whole numbers that number the rows, or are named as if they did."""
    if not (values[:_SAMPLE_ROWS] == np.round(values[:_SAMPLE_ROWS])).all():
        return False
    steps = np.diff(values[:_SAMPLE_ROWS])
    if (steps > 0).all() or (steps < 0).all():
        return True
    named, dense = _ID_NAME.search(name), np.ptp(values) == len(values) - 1
    return bool(named or dense) and len(np.unique(values)) > 0.95 * len(values)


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
