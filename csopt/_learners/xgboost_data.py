"""Features as XGBoost reads them fastest, binned once for all the fits to a fold."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost as xgb
from scipy import sparse

from csopt._base.machine import release_memory
from csopt._graph.nodes import LARGEST
from csopt.protocols import Array, FitRequest, Rows

_ROWS_FOR_A_GLANCE = 1_000
_LEAST_SHARE_SKIPPED = 0.6
_MANY_ROWS, _ROWS_FOR_QUANTILES, _BLOCK_ROWS = 100_000, 50_000, 16_384


@dataclass(frozen=True)
class Layout:
    """Which zeros XGBoost is shown as gaps. A model must see all its rows in one layout."""

    is_sparse: bool
    """XGBoost takes a zero that a sparse matrix does not store for a gap."""
    indicators: Array
    """Dense columns of 0 and 1. As gaps their zeros split the same, but take no time."""
    ordered: tuple[int, ...] = ()
    """Monotone columns. Their zeros stay numbers, since a gap has no place in the order."""
    fills_gaps: bool = False
    """Whether gaps are shown as the lowest value. A single gap would double the bins' memory."""

    @classmethod
    def of(cls, features: Any, ordered: tuple[int, ...] = ()) -> Self:
        none = np.empty(0, dtype=np.int64)
        if sparse.issparse(features):
            return cls(True, none, ordered)
        glance = features[:: len(features) // _ROWS_FOR_A_GLANCE + 1]
        likely = np.setdiff1d(np.flatnonzero(_is_zero_or_one(glance)), np.array(ordered, int))
        if (glance[:, likely] == 0).sum() < _LEAST_SHARE_SKIPPED * glance.size:
            return cls(False, none, ordered, len(features) > _MANY_ROWS and not ordered)
        return cls(False, likely[_is_zero_or_one(np.asarray(features))[likely]], ordered)

    def apply(self, features: Any) -> Any:
        if self.is_sparse:
            features = sparse.csr_matrix(features)
            if not features.data.all():
                features = features.copy()
                features.eliminate_zeros()
            return _with_stored_zeros(features, self.ordered) if self.ordered else features
        features = features.toarray() if sparse.issparse(features) else np.asarray(features)
        if self.fills_gaps:
            return np.fmax(features, np.float32(-LARGEST))
        if not len(self.indicators):
            return features
        is_indicator = np.zeros(features.shape[1], dtype=bool)
        is_indicator[self.indicators] = True
        marks = np.where(features >= 0.5, np.float32(1), np.float32(np.nan))
        np.copyto(marks, features, where=~is_indicator)
        return marks


@contextmanager
def binned(request: FitRequest, layout: Layout, max_bin: int) -> Iterator[xgb.DMatrix]:
    """The training rows, with this request's weights."""
    rows = request.train

    def build() -> xgb.DMatrix:
        # Ctrl-C in one of the callbacks of binning aborts the process. It never falls on a thread.
        with ThreadPoolExecutor(1) as aside:
            return aside.submit(_in_bins, rows, layout, max_bin, request.n_threads).result()

    with _borrowed(rows, f"xgboost.binned.{max_bin}.{layout.ordered}", build) as matrix:
        matrix.set_weight(np.empty(0) if rows.weights is None else rows.weights)
        yield matrix


def _in_bins(rows: Rows, layout: Layout, max_bin: int, n_threads: int) -> xgb.DMatrix:
    options = {"max_bin": max_bin, "nthread": n_threads}
    if not layout.fills_gaps:
        return xgb.QuantileDMatrix(layout.apply(rows.features), rows.labels, **options)
    # A sample gives nearly the same quantiles, in a fraction of the time.
    sample = np.random.default_rng(0).choice(len(rows.labels), _ROWS_FOR_QUANTILES, replace=False)
    cuts = xgb.QuantileDMatrix(layout.apply(rows.features[np.sort(sample)]), **options)
    release_memory()
    return xgb.QuantileDMatrix(_Blocks(rows, layout), ref=cuts, **options)


class _Blocks(xgb.DataIter):
    """The rows in their layout, without a copy of them all."""

    def __init__(self, rows: Rows, layout: Layout) -> None:
        super().__init__(release_data=True)
        self._rows, self._layout, self._start = rows, layout, 0

    def reset(self) -> None:
        self._start = 0

    def next(self, input_data: Callable[..., None]) -> bool:
        block = slice(self._start, self._start + _BLOCK_ROWS)
        if has_rows := self._start < len(self._rows.labels):
            features = self._layout.apply(self._rows.features[block])
            input_data(data=features, label=self._rows.labels[block])
        self._start = block.stop
        return has_rows


@contextmanager
def held_out(request: FitRequest, layout: Layout) -> Iterator[xgb.DMatrix | None]:
    """The validation rows, if there are any."""
    rows = request.valid
    if rows is None:
        yield None
        return

    def build() -> xgb.DMatrix:
        return xgb.DMatrix(layout.apply(rows.features), nthread=request.n_threads)

    key = f"xgboost.plain.{layout.is_sparse}.{layout.indicators.tolist()}.{layout.ordered}"
    with _borrowed(rows, key, build) as matrix:
        yield matrix


@contextmanager
def _borrowed(rows: Rows, key: str, build: Callable[[], xgb.DMatrix]) -> Iterator[xgb.DMatrix]:
    """A cached matrix. It holds the weights of one fit, so no two fits use it at once."""
    idle = rows.cache.setdefault(key, [])
    try:
        matrix = idle.pop()
    except IndexError:
        matrix = build()
    try:
        yield matrix
    finally:
        idle.append(matrix)


def _with_stored_zeros(features: Any, columns: tuple[int, ...]) -> Any:
    stored, (n_rows, _) = features.tocoo(), features.shape
    rows = np.append(stored.row, np.repeat(np.arange(n_rows), len(columns)))
    places = rows, np.append(stored.col, np.tile(columns, n_rows))
    return sparse.csr_matrix(
        (np.pad(stored.data, (0, len(rows) - stored.nnz)), places), features.shape
    )


def _is_zero_or_one(features: Array) -> Array:
    return np.all((features == 0) | (features == 1), axis=0)
