"""Shapley values of trees, in the game of Lundberg et al. (2020): where a column is unknown, a
row goes down both sides of a split, as the training rows did.

On the path to a leaf, let z be the share of training rows that pass all the splits on one column,
and o be 1 if the row does and otherwise 0. The column's value is the integral over t from 0 to 1 of
`leaf * (o - z)` times the other columns' `z + t * (o - z)`. That is a polynomial, which a few
Gauss-Legendre points integrate exactly. Its products are shared down the tree and its sums up, so
a row takes time in step with the number of edges.
"""

from functools import cache

import numpy as np

from csopt._base.compiled import compiled, inlined
from csopt._graph.trees import Ensemble
from csopt.protocols import Array

# Exact for paths with up to twice as many distinct columns.
_MOST_POINTS = 8
_ROWS_ABREAST = 128
# The fields of an edge. Its `EARLIER` is the depth of the last edge above it on the same column.
_SPLIT, _SIDE, _DEPTH, _EARLIER = range(4)


def expected_sums(trees: Ensemble, width: int) -> Array:
    """The mean of each output over the training rows."""
    return _expected(
        trees.n_splits, trees.children, trees.right_shares, trees.outputs, trees.leaves, width
    )


def shapley_values(trees: Ensemble, features: Array, pull: Array) -> Array:
    """Each column's part in `(sums * pull).sum(axis=1)`, measured from `expected_sums`."""
    by_column, pulls = (np.array(each.T, np.float32, order="C") for each in (features, pull))
    parts = np.zeros(by_column.shape)
    arrays = *trees.paths, trees.right_shares, trees.outputs, trees.leaves
    _add_parts(by_column, pulls, *arrays, _quadratures(), parts)
    return parts.T


@cache
def _quadratures() -> Array:
    """For each number of points, their places from 0 to 1 and their weights."""
    table = np.zeros((_MOST_POINTS + 1, 2, _MOST_POINTS))
    for n_points in range(1, _MOST_POINTS + 1):
        places, weights = np.polynomial.legendre.leggauss(n_points)
        table[n_points, :, :n_points] = (places + 1) / 2, weights / 2
    return table


@compiled
def _expected(
    n_splits: Array, children: Array, right_shares: Array, outputs: Array, leaves: Array, width: int
) -> Array:
    sums, reach, first = np.zeros(width), np.ones(len(children)), 0
    for tree in range(len(n_splits)):
        for j in range(leaves.shape[1] * (n_splits[tree] == 0)):
            sums[outputs[tree] + j] += leaves[first + tree, j]
        for split in range(first, first + n_splits[tree]):
            for side in range(2):
                child = children[split, side]
                share = reach[split] * (right_shares[split] if side else 1 - right_shares[split])
                if child >= 0:
                    reach[first + child] = share
                for j in range(leaves.shape[1] * (child < 0)):
                    sums[outputs[tree] + j] += share * leaves[first + tree + ~child, j]
        first += n_splits[tree]
    return sums


@compiled
def _edges(columns: Array, children: Array, right_shares: Array) -> tuple[Array, Array, int]:
    """One tree's edges, depth first; each one's z before and after; the most distinct columns."""
    n_edges = 2 * len(columns)
    edges, shares = np.empty((n_edges, 4), np.int64), np.empty((n_edges, 2))
    pending, path = np.empty((n_edges, 3), np.int64), np.empty(n_edges + 1, np.int64)
    distinct = np.zeros(n_edges + 1, np.int64)
    for side in range(2):
        pending[side, 0], pending[side, 1], pending[side, 2] = 0, side, 1
    n_pending, most = 2, 0
    for edge in range(n_edges):
        if not n_pending:
            return edges[:edge], shares[:edge], most
        n_pending -= 1
        split, side, depth = pending[n_pending, 0], pending[n_pending, 1], pending[n_pending, 2]
        path[depth], earlier = edge, depth - 1
        while earlier and columns[edges[path[earlier], _SPLIT]] != columns[split]:
            earlier -= 1
        edges[edge, _SPLIT], edges[edge, _SIDE] = split, side
        edges[edge, _DEPTH], edges[edge, _EARLIER] = depth, earlier
        shares[edge, 0] = shares[path[earlier], 1] if earlier else 1.0
        shares[edge, 1] = right_shares[split] if side else 1 - right_shares[split]
        shares[edge, 1] *= shares[edge, 0]
        distinct[depth] = distinct[depth - 1] + (earlier == 0)
        most = max(most, distinct[depth])
        for below in range(2 * (children[split, side] >= 0)):
            pending[n_pending, 0], pending[n_pending, 1] = children[split, side], below
            pending[n_pending, 2], n_pending = depth + 1, n_pending + 1
    return edges, shares, most


@compiled
def _factors(shares: Array, quadrature: Array, n_points: int) -> Array:
    """For each edge and point: what multiplies the product for a row that left the path at an
    earlier split on the column, and how much more for one that passes and one that leaves here;
    then what turns the sum below into the column's value, for those two rows.
    """
    factors = np.empty((len(shares), n_points, 5), np.float32)
    for edge in range(len(shares)):
        before, z = shares[edge, 0], shares[edge, 1]
        share = z / before if before else 0.0
        for q in range(n_points):
            t, weight = quadrature[0, q], quadrature[1, q]
            was, now = before + t * (1 - before), z + t * (1 - z)
            factors[edge, q, 0] = share
            factors[edge, q, 1] = now / was - share
            factors[edge, q, 2] = z * (1 - t) / was - share
            factors[edge, q, 3] = weight * ((1 - z) / now - (1 - before) / was)
            factors[edge, q, 4] = weight * (-1 / (1 - t) - (1 - before) / was)
    return factors


@inlined
def _hand_up(
    depth: int,
    n_rows: int,
    factors: Array,
    passes: Array,
    leaves_here: Array,
    sums: Array,
    part: Array,
) -> None:
    """Everything below an edge is summed: its column takes its part, and its parent the sum."""
    for q in range(len(factors)):
        if_passes, if_leaves = factors[q, 3], factors[q, 4]
        for row in range(n_rows):
            below = sums[depth, q, row]
            part[row] += below * (
                if_passes * passes[depth, row] + if_leaves * leaves_here[depth, row]
            )
        for row in range(n_rows):
            sums[depth - 1, q, row] += sums[depth, q, row]
            sums[depth, q, row] = 0


@compiled
def _add_parts(
    features: Array,
    pulls: Array,
    n_splits: Array,
    columns: Array,
    thresholds: Array,
    gaps_go_right: Array,
    children: Array,
    right_shares: Array,
    outputs: Array,
    leaves: Array,
    quadratures: Array,
    parts: Array,
) -> None:
    """`features`, `pulls` and `parts` have the rows last, so that the loops over them vectorise."""
    first, zero, one = 0, np.float32(0), np.float32(1)
    for tree in range(len(n_splits)):
        own = slice(first, first + n_splits[tree])
        first_leaf, first = first + tree, first + n_splits[tree]
        if not n_splits[tree]:
            continue
        edges, shares, n_distinct = _edges(columns[own], children[own], right_shares[own])
        n_points = min((n_distinct + 1) // 2, _MOST_POINTS)
        factors = _factors(shares, quadratures[n_points], n_points)
        n_levels, width = edges[:, _DEPTH].max() + 1, min(_ROWS_ABREAST, features.shape[1])
        passes = np.ones((n_levels, width), np.float32)
        leaves_here = np.zeros((n_levels, width), np.float32)
        products = np.ones((n_levels, n_points, width), np.float32)
        sums = np.zeros((n_levels, n_points, width), np.float32)
        value, part = np.empty(width, np.float32), np.zeros(width, np.float32)
        path = np.empty(n_levels, np.int64)
        for start in range(0, features.shape[1], width):
            n_rows, at = min(width, features.shape[1] - start), np.uint64(start)
            for edge in range(len(edges)):
                split = first_leaf - tree + edges[edge, _SPLIT]
                side = edges[edge, _SIDE]
                depth, earlier = edges[edge, _DEPTH], edges[edge, _EARLIER]
                column, threshold, gap = columns[split], thresholds[split], gaps_go_right[split]
                path[depth] = edge
                for row in range(n_rows):
                    cell = features[column, at + np.uint64(row)]
                    right = (cell > threshold) | ((cell != cell) & gap)
                    follows = one if right == (side == 1) else zero
                    passes[depth, row] = passes[earlier, row] * follows
                    leaves_here[depth, row] = passes[earlier, row] * (one - follows)
                for q in range(n_points):
                    usual, if_passes = factors[edge, q, 0], factors[edge, q, 1]
                    if_leaves = factors[edge, q, 2]
                    for row in range(n_rows):
                        more = if_passes * passes[depth, row] + if_leaves * leaves_here[depth, row]
                        products[depth, q, row] = products[depth - 1, q, row] * (usual + more)
                child = children[split, side]
                if child >= 0:
                    continue
                value[:] = 0
                for j in range(leaves.shape[1]):
                    leaf, output = leaves[first_leaf + ~child, j], outputs[tree] + j
                    for row in range(n_rows):
                        value[row] += leaf * pulls[output, at + np.uint64(row)]
                for q in range(n_points):
                    for row in range(n_rows):
                        sums[depth, q, row] = products[depth, q, row] * value[row]
                next_depth = edges[edge + 1, _DEPTH] if edge + 1 < len(edges) else 1
                for level in range(depth, next_depth - 1, -1):
                    done = path[level]
                    _hand_up(level, n_rows, factors[done], passes, leaves_here, sums, part)
                    column = columns[first_leaf - tree + edges[done, _SPLIT]]
                    for row in range(n_rows):
                        parts[column, at + np.uint64(row)] += part[row]
                        part[row] = 0
