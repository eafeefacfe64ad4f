"""What a student learns from: real and made-up rows, with a teacher's probabilities."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from csopt._base.math.costs import expected_costs, regrets
from csopt._base.math.smoothing import soft_decisions
from csopt._base.matrices import take_rows
from csopt._data.table.dataset import Dataset
from csopt.protocols import Array, Params, Rows

_MOST_MADE_UP, _MOST_FOR_EACH_ROW, _MOST_CELLS = 15_000, 6, 4_000_000
_SHARE_SWAPPED = 0.2
_SHARE_DRAWN_EVENLY = 0.25
_WIDTH = 1.0
"""Of what is near a boundary, in log-odds."""


def lesson(rows: Dataset, teacher: Callable[[Any], Array]) -> Dataset:
    return replace(rows, taught=teacher(rows.features))


def longer_lesson(
    rows: Dataset, teacher: Callable[[Any], Array], costs: Array, seed: int
) -> Dataset:
    """The rows, then made-up ones: each is a real row with some cells taken from another.

    Most are made near the boundaries of `costs`, and weigh less in return: together they are
    spread as the real rows are, and weigh as much. Each keeps its source's costs, which only tell
    the loss where to look.
    """
    rng, real = np.random.default_rng([seed, 6]), np.arange(len(rows))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    proba = teacher(rows.features)
    emphasis = _emphasis(proba, costs, weights)
    n_made = _how_many(rows.features)
    sources = rng.choice(real, n_made, p=weights * emphasis / (weights @ emphasis))
    donors = rng.choice(real, n_made, p=weights / weights.sum())
    made_weights = weights.sum() / n_made / emphasis[sources]
    sources, donors = np.append(real, sources), np.append(real, donors)
    features = _mixed(rows.features, sources, donors, rng)
    made = take_rows(features, slice(len(rows), None))
    return replace(
        replace(rows, beside=None).take(sources),
        features=features,
        weights=np.append(weights, made_weights),
        taught=np.concatenate([proba, teacher(made)]),
    )


def balanced(rows: Rows, params: Params) -> Rows:
    """With the labels' share in the real rows' targets, and the made-up rows at their weight."""
    if not rows.n_made_up or rows.taught is None or rows.weights is None:
        return rows
    is_real = np.arange(len(rows.labels)) < len(rows.labels) - rows.n_made_up
    to_label = is_real[:, None] * (np.eye(rows.n_classes)[rows.labels] - rows.taught)
    return replace(
        rows,
        taught=rows.taught + params.get("label_share", 0.0) * to_label,
        weights=rows.weights * np.where(is_real, 1.0, params.get("made_up_weight", 1.0)),
    )


def _how_many(features: Any) -> int:
    n_rows, width = features.shape
    width = features.nnz // n_rows + 1 if sparse.issparse(features) else width
    return max(min(_MOST_MADE_UP, _MOST_FOR_EACH_ROW * n_rows, _MOST_CELLS // width), 1)


def _emphasis(proba: Array, costs: Array, weights: Array) -> Array:
    """How much likelier than usual each row is to be drawn: 1 on average."""
    shares = soft_decisions(proba, costs, _WIDTH)
    doubt = 1 - (shares**2).sum(axis=1)
    at_stake = doubt * (shares * expected_costs(proba, regrets(costs))).sum(axis=1)
    at_stake = np.maximum(at_stake, 0) + np.finfo(np.float32).tiny
    relative = at_stake / np.average(at_stake, weights=weights)
    return _SHARE_DRAWN_EVENLY + (1 - _SHARE_DRAWN_EVENLY) * relative


def _mixed(features: Any, sources: Array, donors: Array, rng: np.random.Generator) -> Any:
    """The rows `sources`, each with a random share of its cells from its row of `donors`."""
    if sparse.issparse(features):
        return _mixed_sparse(sparse.csr_matrix(features), sources, donors, rng)
    n_columns = features.shape[1]
    is_swapped = rng.random((n_columns, len(sources)), np.float32) < _SHARE_SWAPPED
    if not isinstance(features, pd.DataFrame):
        return np.where(is_swapped.T, features[donors], features[sources])
    columns = {
        at: features.iloc[:, at].array.take(np.where(is_swapped[at], donors, sources))
        for at in range(n_columns)
    }
    return pd.DataFrame(columns).set_axis(features.columns, axis=1)


def _mixed_sparse(features: Any, sources: Array, donors: Array, rng: np.random.Generator) -> Any:
    # A number for each row and each column settles every cell, without a dense mask.
    of_row, of_column = rng.random(len(sources)), rng.random(features.shape[1])
    parts = []
    for rows, is_donor in ((sources, False), (donors, True)):
        cells = features[rows].tocoo()
        is_swapped = (of_row[cells.row] + of_column[cells.col]) % 1 < _SHARE_SWAPPED
        parts.append([each[is_swapped == is_donor] for each in (cells.data, cells.row, cells.col)])
    values, *places = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_matrix((values, places), (len(sources), features.shape[1]))
