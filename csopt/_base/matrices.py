"""What dense, sparse and pandas rows have in common, without importing either library."""

import sys
from typing import Any

from csopt.protocols import Array


def is_sparse(rows: Any) -> bool:
    # No sparse matrix exists before SciPy is imported, which takes a fifth of a second.
    library = sys.modules.get("scipy.sparse")
    return library is not None and hasattr(rows, "nnz") and library.issparse(rows)


def take_rows(rows: Any, which: Array | slice) -> Any:
    return rows.iloc[which] if hasattr(rows, "iloc") else rows[which]
