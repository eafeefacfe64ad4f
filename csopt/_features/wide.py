"""In a wide table, the columns that tell more than chance. The others would drown them."""

import numpy as np

from csopt._data.table.dataset import Dataset
from csopt._features.screen import Screen, balanced_sample
from csopt._features.view import as_counts
from csopt.protocols import Array

_MOST_COLUMNS_OF_ANY_TABLE, _ROWS_FOR_A_COLUMN = 200, 20
_FEWEST_KEPT = 8
_FALSE_DISCOVERIES = 0.5
"""The share of the kept columns that may tell nothing. One missed costs more than one in vain."""


def is_wide(n_rows: int, n_columns: int) -> bool:
    return n_columns > max(_MOST_COLUMNS_OF_ANY_TABLE, n_rows / _ROWS_FOR_A_COLUMN)


def idle_columns(data: Dataset, seed: int) -> Array:
    """The positions of the columns of numbers to leave out, by Benjamini and Hochberg's rule."""
    numbers = np.flatnonzero([kind.kind == "f" for kind in data.features.dtypes])
    if not is_wide(len(data), len(numbers)):
        return numbers[:0]
    weights = as_counts(data.weights, len(data))
    rows = balanced_sample(data.labels, weights, seed)
    screen = Screen(data.labels[rows], weights[rows])
    gains = screen.gains(np.ascontiguousarray(data.features.iloc[rows, numbers].to_numpy().T))
    order, ranks = np.argsort(-gains, kind="stable"), np.arange(1, len(gains) + 1)
    passes = gains[order] > screen.exceeded_by(_FALSE_DISCOVERIES * ranks / len(ranks))
    return np.sort(numbers[order[ranks[passes].max(initial=_FEWEST_KEPT) :]])
