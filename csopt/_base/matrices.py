"""What dense, sparse and pandas rows have in common, without importing either library."""

import sys
from collections.abc import Callable
from typing import Any

from csopt.protocols import Array


class LazyMatrix:
    """A dense matrix whose rows are computed when they are indexed. `np.asarray` gives them all."""

    def __init__(self, compute: Callable[[Array | slice], Array], n_rows: int) -> None:
        self._compute = compute
        self.shape = (n_rows, compute(slice(1)).shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice) -> Array:
        return self._compute(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self[:]


def is_sparse(rows: Any) -> bool:
    # No sparse matrix exists before SciPy is imported, which takes a fifth of a second.
    library = sys.modules.get("scipy.sparse")
    return library is not None and hasattr(rows, "nnz") and library.issparse(rows)


def take_rows(rows: Any, which: Array | slice) -> Any:
    return rows.iloc[which] if hasattr(rows, "iloc") else rows[which]
