"""What a model remembers of the rows that it was validated on: each row, or a summary."""

import heapq
from dataclasses import dataclass

import numpy as np
import scipy

from csopt._base.math.costs import class_priors, regrets
from csopt._base.math.smoothing import log_loss
from csopt._decide.floors import Scored
from csopt._decide.goals.goal import Forecast
from csopt.protocols import Array

_LEARNT_BY_HEART = 0.95
_FEWEST_ROWS = 5
_MOST_CELLS, _FEWEST_CELLS_OF_A_CLASS = 600, 12
_GRID = 0.02
"""The step, in log-odds, to which an edge is rounded."""


@dataclass(frozen=True)
class Validation:
    """Training rows, each with its calibrated probabilities from a fold that left it out.

    In a summary, a cell of several rows takes the place of each row.
    """

    proba: Array
    labels: Array
    costs: Array
    weights: Array | None = None
    groups: Array | None = None
    refitted: Array | None = None
    """The final model's own probabilities for these rows, if it is not the folds' models."""
    n_summarised: int = 0
    """Of a summary, how many rows it stands for."""
    squares: Array | None = None
    """What each cell adds to the divisor of Kish's effective size."""
    edges: Array | None = None
    """Each cell's probabilities for setting a floor: they understate those of its own class and
    overstate the others, so that no threshold looks better than on the rows. Without them, a
    summary tells only the class balance and the costs.
    """
    refitted_edges: Array | None = None
    """The final model's reading of each cell's edge for its own class."""

    @property
    def n_rows(self) -> int:
        return self.n_summarised or len(self.labels)

    def scored(self, label: int) -> Scored:
        hits = self.labels == label
        if self.edges is None:
            return Scored(self.proba[:, label], hits, self.weights, self.groups)
        # Only at the edges of the class's own cells is it known how many of its rows are flagged.
        steps = np.unique([0, *self.edges[hits, label]])
        scores = steps[np.searchsorted(steps, self.edges[:, label], side="right") - 1]
        return Scored(scores, hits, self.weights, squares=self.squares)

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.proba, self.labels, self.costs, self.weights)

    @property
    def priors(self) -> Array:
        """The class balance that the probabilities were calibrated to."""
        return class_priors(self.labels, self.proba.shape[1], self.weights)

    @property
    def like_final(self) -> Array:
        """Probabilities that are spread as the final model's will be on new rows.

        A refit's own are, unless it has learnt these rows by heart.
        """
        if self.refitted is None:
            return self.proba
        if self.n_summarised:
            return self.refitted
        own, held = (log_loss(p, self.labels, self.weights) for p in (self.refitted, self.proba))
        return self.refitted if own > _LEARNT_BY_HEART * held else self.proba

    def readings(self, label: int, threshold: float) -> list[float]:
        """A threshold on `proba`, and the final model's that flags as many of these rows.

        A refit may score on another scale than the folds did, above all with the Bregman loss.
        """
        if not np.isfinite(threshold):
            return [threshold]
        if self.edges is not None and self.refitted_edges is not None:
            own = self.labels == label
            scales = np.sort(self.edges[own, label]), np.sort(self.refitted_edges[own])
            return [threshold, float(np.interp(threshold, *scales))]
        if self.refitted is None:
            return [threshold]
        n_below = np.count_nonzero(self.proba[:, label] < threshold)
        return [threshold, float(np.partition(self.refitted[:, label], n_below)[n_below])]


def summarised(rows: Validation) -> Validation:
    """A cell holds the means of rows of one class that are alike in probabilities and costs."""
    if rows.n_summarised:
        return rows
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    weights, final = weights / weights.sum(), rows.like_final
    points = _coordinates(rows, final)
    most = max(_MOST_CELLS // len(rows.priors), _FEWEST_CELLS_OF_A_CLASS)
    cells, averaged, edges = [], [], []
    for label in np.unique(rows.labels[weights > 0]):
        members = np.flatnonzero((rows.labels == label) & (weights > 0))
        if len(members) < _FEWEST_ROWS:
            # So few rows tell only their share, and any threshold counts against them.
            cells.append(members)
            averaged.append(np.arange(rows.n_rows))
            edges.append(1 - np.eye(len(rows.priors))[[label]])
        else:
            found = _cells(points, members, most)
            cells += found
            averaged += found
            edges.append(_edges(rows.proba, weights, found, label))

    def means(values: Array) -> Array:
        return np.array([values[cell].mean(axis=0) for cell in averaged])

    labels, squares = rows.labels[[cell[0] for cell in cells]], _squares(rows, weights)
    return Validation(
        proba=means(rows.proba),
        labels=labels,
        costs=means(rows.costs) if rows.costs.ndim == 3 else rows.costs,
        weights=np.array([weights[cell].sum() for cell in cells]),
        refitted=None if final is rows.proba else means(final),
        n_summarised=rows.n_rows,
        squares=np.array([squares[cell].sum() for cell in cells]),
        edges=np.concatenate(edges),
        refitted_edges=_refitted_edges(rows, labels, np.concatenate(edges)),
    )


def _coordinates(rows: Validation, final: Array) -> Array:
    """Logarithms, since a decision turns on ratios, flattened where amounts are negligible."""
    parts = [rows.proba] if final is rows.proba else [rows.proba, final]
    if rows.costs.ndim == 3:
        stakes = regrets(rows.costs).reshape(rows.n_rows, -1)
        parts.append(stakes[:, np.ptp(stakes, axis=0) > 0])
    amounts = np.hstack(parts)
    return np.log(amounts + amounts.mean(axis=0) / 10 + 1e-300)


def _cells(points: Array, members: Array, most: int) -> list[Array]:
    """Halve the most scattered cell across its widest coordinate, again and again."""

    def entry(cell: Array) -> tuple[float, int, int, Array]:
        spreads = points[cell].var(axis=0) * (len(cell) >= 2 * _FEWEST_ROWS)
        return -len(cell) * spreads.sum(), cell.min(), spreads.argmax(), cell

    queue = [entry(members)]
    while len(queue) < most and queue[0][0] < -1e-12:
        *_, widest, cell = heapq.heappop(queue)
        values = points[cell, widest]
        n_low = int(np.count_nonzero(values < values.mean()))
        n_low = min(max(n_low, _FEWEST_ROWS), len(cell) - _FEWEST_ROWS)
        for half in np.split(cell[np.argpartition(values, n_low)], [n_low]):
            heapq.heappush(queue, entry(half))
    return [cell for *_, cell in queue]


def _edges(proba: Array, weights: Array, cells: list[Array], label: int) -> Array:
    """For cells of the class `label`, (cells, classes): see `Validation.edges`."""
    members, sizes = np.concatenate(cells), np.array([weights[cell].sum() for cell in cells])
    means = np.array([proba[cell].mean(axis=0) for cell in cells])
    # From here each column is one class's, with its rows and its cells from the likeliest down.
    rows, order = members[np.argsort(-proba[members], axis=0)], np.argsort(-means, axis=0)
    reached, ends = np.cumsum(weights[rows], axis=0), np.cumsum(sizes[order], axis=0)
    is_own = np.arange(proba.shape[1]) == label
    wanted = np.where(is_own, ends - 1e-12, ends - sizes[order] + 1e-12)
    places = np.column_stack(list(map(np.ndarray.searchsorted, reached.T, wanted.T)))
    at_edge = np.take_along_axis(rows, places.clip(max=len(rows) - 1), axis=0)
    scores, edges = np.take_along_axis(proba, at_edge, axis=0), np.empty_like(means)
    rounded = np.where(is_own, _on_grid(scores), 1 - _on_grid(1 - scores))
    np.put_along_axis(edges, order, rounded, axis=0)
    return edges


def _refitted_edges(rows: Validation, labels: Array, edges: Array) -> Array | None:
    if rows.refitted is None:
        return None
    found = np.empty(len(labels))
    for label in np.unique(labels):
        held, own = np.sort(rows.proba[:, label]), np.sort(rows.refitted[:, label])
        found[labels == label] = own[np.searchsorted(held, edges[labels == label, label])]
    return _on_grid(found)


def _squares(rows: Validation, weights: Array) -> Array:
    """Each row's weight, times that of all the rows of its class in its group."""
    if rows.groups is None:
        return weights**2
    units = np.unique(rows.groups * len(rows.priors) + rows.labels, return_inverse=True)[1]
    return weights * np.bincount(units, weights)[units]


def _on_grid(proba: Array) -> Array:
    """Rounded down, so that it is no row's own."""
    return np.minimum(
        scipy.special.expit(np.floor(scipy.special.logit(proba) / _GRID) * _GRID), proba
    )
