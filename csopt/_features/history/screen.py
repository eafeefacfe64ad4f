"""Which summaries a quick booster leans on, beside the rows' own columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from csopt._base.math.costs import of_true_class, regrets
from csopt._data.table.dataset import Dataset
from csopt._features.screen import as_numbers
from csopt.protocols import Array

_MOST_KEPT, _SHARE_OF_GAIN, _ALIKE = 40, 0.9, 0.98
_MOST_ROWS, _MOST_CLASSES, _ROUNDS = 20_000, 4, 80
_BOOSTER = {
    **{"objective": "binary:logistic", "eta": 0.1, "max_depth": 3, "max_bin": 32, "lambda": 20},
    **{"subsample": 0.7, "colsample_bynode": 0.3, "min_child_weight": 3, "nthread": 1},
}


def ranked_columns(rows: Dataset) -> list[str]:
    """The features, the most telling first."""
    rows = rows.take(np.arange(0, len(rows), len(rows) // _MOST_ROWS + 1))
    gains = _gains(rows, _own_values(rows), _ROUNDS // 4)
    return [rows.features.columns[at] for at in np.argsort(-gains, kind="stable")]


def most_telling(rows: Dataset, values: Array, tables: Sequence[str]) -> list[int]:
    """The positions of the summaries to keep. Each of the `tables` keeps one at least."""
    own = _own_values(rows)
    gains = _gains(rows, np.hstack([own, values]), _ROUNDS)[own.shape[1] :]
    order = np.argsort(-gains, kind="stable")
    n_useful = np.searchsorted(gains[order].cumsum(), _SHARE_OF_GAIN * gains.sum()) + 1
    leading = order[: min(n_useful, 2 * _MOST_KEPT)]
    ranks = pd.DataFrame(values[:: len(values) // 5_000 + 1, leading]).rank(pct=True).fillna(-0.5)
    is_alike = np.tril(ranks.corr().abs().to_numpy() > _ALIKE, -1).any(axis=1)
    kept = leading[~is_alike][:_MOST_KEPT].tolist()
    best = {tables[at]: at for at in order[::-1].tolist()}
    return sorted({*kept, *best.values()})


def _own_values(rows: Dataset) -> Array:
    columns = [
        as_numbers(cells, rows.labels) if cells.dtype.kind == "O" else cells.to_numpy()
        for _, cells in rows.features.items()
    ]
    return np.column_stack(columns).astype(np.float32)


def _gains(rows: Dataset, matrix: Array, n_rounds: int) -> Array:
    """Summed over boosters for the commonest classes. Rows with more at stake count for more."""
    import xgboost as xgb

    stakes = of_true_class(regrets(rows.costs), rows.labels).max(axis=1) + 1e-12
    usual = np.bincount(rows.labels, stakes) / np.bincount(rows.labels).clip(1)
    weights = np.sqrt(stakes / usual[rows.labels]) * (1 if rows.weights is None else rows.weights)
    counts, gains = np.bincount(rows.labels), np.zeros(matrix.shape[1])
    for label in np.argsort(-counts)[: 1 if len(counts) < 3 else _MOST_CLASSES]:
        train = xgb.DMatrix(
            matrix, rows.labels == label, weight=weights / weights.mean(), nthread=1
        )
        booster = xgb.train(
            _BOOSTER | {"base_score": np.clip(counts[label] / len(rows), 1e-4, 1 - 1e-4)},
            train,
            n_rounds,
        )
        for name, gain in booster.get_score(importance_type="total_gain").items():
            gains[int(name[1:])] += gain
    return gains
