"""A few typed rows as one matrix. Over so few, pandas takes far longer than the models do."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from csopt._data.io.cells import value_key
from csopt._data.table.columns import Column, Text
from csopt._data.table.numeric import LARGEST
from csopt.protocols import Array

FEW_ROWS = 32


class FewRows:
    """`values` are float32, with a category as its code. NaN is missing."""

    def __init__(self, names: Sequence[str], values: Array, frame: Callable[[], pd.DataFrame]):
        self.names, self.values, self.shape, self._frame = names, values, values.shape, frame

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self._frame()

    @classmethod
    def of(cls, features: pd.DataFrame) -> Self:
        values = np.empty(features.shape, dtype=np.float32)
        is_text = np.array([isinstance(kind, pd.CategoricalDtype) for kind in features.dtypes])
        values[:, ~is_text] = features.take(np.flatnonzero(~is_text), axis=1).to_numpy()
        for at in np.flatnonzero(is_text):
            codes = features.iloc[:, at].array.codes
            values[:, at] = np.where(codes < 0, np.nan, codes)
        return cls(features.columns.tolist(), values, lambda: features)


def plain_values(columns: Sequence[Column], cells: Array) -> Array | None:
    """The values of a matrix of objects; None if some cell needs interpreting, or a note."""
    values = np.empty(cells.shape)
    for at, (column, own) in enumerate(zip(columns, cells.T.tolist(), strict=True)):
        found = [_plain(column, cell) for cell in own]
        if None in found:
            return None
        values[:, at] = found
    return values.astype(np.float32)


def _plain(column: Column, cell: object) -> float | None:
    if isinstance(column, Text):
        if isinstance(cell, str) and not (column.prose or column.case_sensitive):
            return column.positions.get(value_key(cell))
        return np.nan if isinstance(cell, float) and cell != cell else None
    if not isinstance(cell, int | float) or column.dates or column.unit or abs(cell) > LARGEST:
        return None
    value = (float(cell) - column.origin) / column.scale
    return None if abs(value) > LARGEST else value
