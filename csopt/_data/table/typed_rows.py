"""Typed rows as the inputs of a graph."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.matrices import is_sparse, take_rows
from csopt._data.table.columns import Column, Text, codes_of
from csopt._data.table.tags import tags_of
from csopt._graph.nodes import LARGEST, Input, Node, Opaque
from csopt._graph.runner import Runner
from csopt._graph.tables import Table
from csopt.protocols import Array

FEW_ROWS = 32
_BLOCK_ROWS = 32_768


class FewRows:
    """A few rows that are a matrix already. Over so few, pandas takes far longer than a model."""

    def __init__(self, values: Array, frame: Callable[[], pd.DataFrame]):
        self.values, self.shape, self._frame = values, values.shape, frame

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self._frame()


class TypedRows(Table):
    """The table of a graph that runs in Python, on rows with the columns of `like`."""

    def __init__(self, like: Any) -> None:
        like = like.frame if isinstance(like, FewRows) else like
        width, is_frame = like.shape[1], isinstance(like, pd.DataFrame)
        kinds = like.dtypes if is_frame else [None] * width
        is_text = np.array([isinstance(kind, pd.CategoricalDtype) for kind in kinds], dtype=bool)
        values = Input(width, is_sparse=is_sparse(like))

        def words(columns: Sequence[int]) -> Node:
            sources = [(at,) for at in columns]
            return Opaque("words", tags_of, len(columns), values[:, columns], sources=sources)

        super().__init__(values, list(like) if is_frame else (), is_text, words, Input(width))

    def given(self, features: Any, needed: Collection[Node] | None = None) -> dict[Node, Any]:
        """The values of the inputs, or of the `needed` among them."""
        found: dict[Node, Any] = {}
        if needed is None or self.frame in needed:
            found[self.frame] = features.frame if isinstance(features, FewRows) else features
        if needed is None or self.inputs[0] in needed:
            found[self.inputs[0]] = self.matrix(features)
        return found

    def compute(
        self,
        runner: Runner,
        features: Any,
        rows: Array | None = None,
        dtype: type = float,
        others: Mapping[Node, Array] | None = None,
    ) -> Array:
        """The runner's output for all `features`, or for some `rows`."""
        n_rows = features.shape[0] if rows is None else len(rows)
        out: Array = np.empty((n_rows, runner.outputs[0].width), dtype)
        for start in range(0, n_rows, _BLOCK_ROWS):
            block, part = slice(start, start + _BLOCK_ROWS), features
            if rows is not None or n_rows > _BLOCK_ROWS:
                part = take_rows(features, block if rows is None else rows[block])
            known = {node: values[block] for node, values in (others or {}).items()}
            runner.run(self.given(part, runner.given) | known, out[block])
        return out

    def matrix(self, features: Any) -> Any:
        if isinstance(features, FewRows):
            return features.values
        if not isinstance(features, pd.DataFrame):
            return features.tocsr() if self.is_sparse else features
        if not self.is_text.any():
            return features.to_numpy(dtype=np.float32)
        values = np.empty(features.shape, dtype=np.float32)
        values[:, ~self.is_text] = features.take(np.flatnonzero(~self.is_text), axis=1).to_numpy()
        for at in np.flatnonzero(self.is_text):
            codes = codes_of(features.iloc[:, at].array)
            values[:, at] = np.where(codes < 0, np.nan, codes)
        return values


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
        if isinstance(cell, str) and not column.prose:
            at = column.positions.get(cell) or column.find([cell])[0]
            return at if at >= 0 else None
        return np.nan if isinstance(cell, float) and cell != cell else None
    if not isinstance(cell, int | float) or column.dates or column.unit or abs(cell) > LARGEST:
        return None
    if cell in column.special:
        return None
    value = (float(cell) - column.origin) / column.scale
    return None if abs(value) > LARGEST else value
