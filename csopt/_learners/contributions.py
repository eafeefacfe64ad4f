"""What the learners' `contributions` share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from csopt.protocols import Array, Rows

_BLOCK_VALUES = 2**22


def centre_of(rows: Rows) -> Array | None:
    """The average row, which contributions are measured from. Sparse rows are measured from 0."""
    if "centre" not in rows.cache:
        dense = not sparse.issparse(rows.features)
        rows.cache["centre"] = rows.features.mean(axis=0, dtype=float) if dense else None
    return rows.cache["centre"]


def centre_arrays(centre: Array | None) -> dict[str, Array]:
    return {} if centre is None else {"centre": centre}


def linear_parts(
    features: Any, slopes: Array, biases: Array, centre: Array | None
) -> tuple[Any, Array]:
    """The contributions and the base of `features @ slopes + biases`."""
    if sparse.issparse(features):
        return by_stored_value(features, features.data[:, None] * slopes[features.indices]), biases
    centre = np.zeros(len(slopes)) if centre is None else centre
    # Classes come first in memory, since NumPy is slow along a short last axis.
    values = (features - centre) * np.ascontiguousarray(slopes.T)[:, None]
    return values.transpose(1, 2, 0), biases + centre @ slopes


def by_stored_value(features: Any, values: Array) -> Any:
    """The sparse form of contributions, from a row of `values` for each entry of `features`."""
    (n_rows, width), n_classes = features.shape, values.shape[1]
    places = features.indices[:, None].astype(np.int64) * n_classes + np.arange(n_classes)
    parts = values.ravel(), places.ravel(), features.indptr.astype(np.int64) * n_classes
    return sparse.csr_array(parts, shape=(n_rows, width * n_classes))


def by_used_column(
    features: Any, used: Array, row_values: int, parts: Callable[[Any], Array]
) -> Any:
    """The sparse form of contributions, from `parts`, which gives (n, used, J) for a few rows.

    `row_values` says how much memory a row takes there.
    """
    size, blocks = max(_BLOCK_VALUES // max(row_values, 1), 1), []
    for start in range(0, features.shape[0], size):
        values = parts(features[start : start + size])
        rows, at, classes = np.unravel_index(np.flatnonzero(values != 0), values.shape)
        places = rows, used[at].astype(np.int64) * values.shape[2] + classes
        shape = len(values), features.shape[1] * values.shape[2]
        blocks.append(sparse.coo_array((values[rows, at, classes], places), shape=shape))
    return sparse.vstack(blocks)
