"""How the probabilities move with one column while the others stay: partial dependence."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from csopt._data.io.dates import as_moments
from csopt._data.table.columns import Column
from csopt._data.table.dataset import Dataset
from csopt._data.table.numeric import Number
from csopt._model.fitted import Fitted
from csopt.protocols import Array

_MOST_COLUMNS = 6
_MOST_CATEGORIES = 8
_ROWS = 100
_QUANTILES = np.linspace(0.02, 0.98, 13)


def column_effects(
    model: Fitted, rows: Dataset, importances: Mapping[str, float]
) -> list[dict[str, Any]]:
    """For each leading column, the mean probabilities if every row had one value after another."""
    columns = {column.name: column for column in model.schema.features}
    leading = (columns[name] for name, rise in importances.items() if rise > 0)
    grids = ((column, _grid(column, rows.features[column.name])) for column in leading)
    chosen = list(
        islice(((column, grid) for column, grid in grids if len(grid) > 1), _MOST_COLUMNS)
    )
    if not chosen:
        return []
    shares = None if rows.weights is None else rows.weights / rows.weights.sum()
    sample = rows.features.iloc[np.random.default_rng(0).choice(len(rows), _ROWS, p=shares)]
    tables = [
        sample.iloc[np.tile(np.arange(_ROWS), len(grid))].assign(
            **{column.name: grid.repeat(_ROWS)}
        )
        for column, grid in chosen
    ]
    proba = model.predictor.proba(pd.concat(tables))
    means = iter(proba.reshape(-1, _ROWS, rows.n_classes).mean(axis=1).tolist())
    return [
        {
            "column": column.name,
            **_as_written(column, grid),
            "proba": list(islice(means, len(grid))),
        }
        for column, grid in chosen
    ]


def _grid(column: Column, cells: pd.Series) -> Any:
    if isinstance(column, Number):
        known = cells.dropna().to_numpy()
        return np.unique(np.quantile(known, _QUANTILES, method="nearest")) if len(known) else known
    counts = cells.value_counts()
    shared = counts[(counts > 1) & counts.index.isin(column.categories)]
    return shared.index[:_MOST_CATEGORIES].array


def _as_written(column: Column, grid: Array) -> dict[str, Any]:
    if not isinstance(column, Number):
        return {"kind": "text", "values": list(grid)}
    values = grid.astype(float) * column.scale + column.origin
    if not column.dates:
        return {"kind": "number", "values": values.tolist()}
    return {"kind": "date", "values": as_moments(values).astype(str).tolist()}
