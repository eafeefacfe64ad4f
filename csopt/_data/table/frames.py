"""Rows in memory as a pandas frame, and finding its columns by name."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.matrices import is_sparse
from csopt._data.io.cells import find_name, name_key, tidy, unique_names


def as_frame(X: Any) -> tuple[pd.DataFrame, bool]:
    """Rows in any form as a pandas frame, and whether its columns have names."""
    if not isinstance(X, pd.DataFrame):
        X = X.to_pandas() if hasattr(X, "to_pandas") else _frame_of_values(X)
    if not isinstance(X, pd.DataFrame):
        return as_frame(X)
    unnamed = X.columns.dtype.kind == "i" and X.columns.equals(pd.RangeIndex(X.shape[1]))
    return X, not unnamed


def _frame_of_values(X: Any) -> pd.DataFrame:
    if isinstance(X, Mapping):
        return pd.DataFrame(X if all(np.ndim(cells) for cells in X.values()) else [X])
    if isinstance(X, list) and X and isinstance(X[0], Mapping):
        return pd.DataFrame(X)
    values = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if values.ndim != 2:
        raise CsoptError(
            f"Expected a table of rows and columns, but got an array of shape {values.shape}. "
            "Reshape your data: a single row is [[1, 2, 3]]."
        )
    frame = pd.DataFrame(values, copy=False)
    return frame.infer_objects() if values.dtype == object else frame


def names_of(frame: pd.DataFrame) -> list[str]:
    return unique_names(tidy(str(name)) for name in frame.columns.tolist())


def match_names(wanted: Collection[str], names: Iterable[str]) -> dict[str, int]:
    """Exact names first; then those that only one of the other columns resembles."""
    spare = {name: at for at, name in enumerate(names)}
    found = {name: spare.pop(name) for name in wanted if name in spare}
    if len(found) < len(wanted):
        alike: dict[str, list[int]] = {}
        for name, at in spare.items():
            alike.setdefault(name_key(name), []).append(at)
        for name in wanted:
            if name not in found and len(alike.get(name_key(name), ())) == 1:
                found[name] = alike[name_key(name)].pop()
    return found


def column_of(frame: Any, name: object) -> pd.Series:
    """A column as it stands, found but for case and spaces."""
    if is_sparse(frame):
        raise CsoptError(f"Sparse rows have no named columns, so none called {str(name)!r}.")
    frame, _ = as_frame(frame)
    names = names_of(frame)
    if (found := find_name(name, names)) is None:
        raise CsoptError(f"The rows have no column {str(name)!r}. {choices_hint(name, names)}")
    return frame.iloc[:, names.index(found)]
