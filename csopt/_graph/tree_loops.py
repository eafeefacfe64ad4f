"""The compiled loops that take rows down an `Ensemble`. No branch in them depends on a value."""

import numpy as np

from csopt._base.compiled import compiled, inlined
from csopt.protocols import Array

_ROWS_ABREAST = 256
_MOST_SPLITS_SWEPT, _FEWEST_ROWS_SWEPT = 40, 32
# An unsigned index spares the test for a negative one.
_index = np.uint64


@inlined
def _sweep(by_column: Array, tree: tuple[Array, ...], nodes: Array) -> None:
    """Every split is put to every row. That vectorises, and so is quickest for a small tree."""
    columns, thresholds, gaps_go_right, children = tree
    for split in range(len(columns)):
        values, threshold, here = by_column[columns[split]], thresholds[split], np.int32(split)
        left, right, gap = children[2 * split], children[2 * split + 1], gaps_go_right[split]
        for row in range(len(nodes)):
            goes_right = (values[row] > threshold) | ((values[row] != values[row]) & gap)
            nodes[row] = (right if goes_right else left) if nodes[row] == here else nodes[row]


@inlined
def _walk(rows: Array, tree: tuple[Array, ...], nodes: Array, going: Array) -> None:
    """The rows go down a level at a time, so that none waits for another's values to load."""
    columns, thresholds, gaps_go_right, children = tree
    n_going = len(nodes) if len(columns) else 0
    for place in range(n_going):
        going[0, place], going[1, place] = place, 0
    while n_going:
        n_left = _index(0)
        for place in range(n_going):
            row, split = _index(going[0, place]), _index(going[1, place])
            value = rows[row, _index(columns[split])]
            right = (value > thresholds[split]) | ((value != value) & gaps_go_right[split])
            nodes[row] = child = children[_index(2) * split + _index(right)]
            going[0, n_left], going[1, n_left] = row, child
            n_left += _index(child >= 0)
        n_going = np.int64(n_left)  # type: ignore[assignment]


@compiled
def add_leaves(
    features: Array,
    n_splits: Array,
    columns: Array,
    thresholds: Array,
    gaps_go_right: Array,
    children: Array,
    outputs: Array,
    leaves: Array,
    sums: Array,
    counts: Array,
) -> None:
    """`counts`, unless it is empty, takes the number of rows that reach each leaf."""
    going, sides = np.empty((2, _ROWS_ABREAST), np.int32), children.ravel()
    for start in range(0, len(features), _ROWS_ABREAST):
        rows, first = features[start : start + _ROWS_ABREAST], 0
        by_column, nodes = np.ascontiguousarray(rows.T), np.empty(len(rows), np.int32)
        for number in range(len(n_splits)):
            last = first + n_splits[number]
            own = slice(first, last)
            tree = columns[own], thresholds[own], gaps_go_right[own], sides[2 * first : 2 * last]
            nodes[:] = 0 if last > first else -1
            if last - first <= _MOST_SPLITS_SWEPT and len(rows) >= _FEWEST_ROWS_SWEPT:
                _sweep(by_column, tree, nodes)
            else:
                _walk(rows, tree, nodes, going)
            for j in range(leaves.shape[1]):
                output = _index(outputs[number] + j)
                for row in range(len(rows)):
                    leaf = _index(first + number + ~nodes[_index(row)])
                    sums[_index(start + row), output] += leaves[leaf, _index(j)]
            for row in range(len(rows) if len(counts) else 0):
                counts[first + number + ~nodes[row]] += 1
            first = last


@compiled
def count_sides(n_splits: Array, children: Array, at_leaves: Array) -> Array:
    """How many rows go left and right at each split, from the numbers that reach the leaves."""
    counts, first = np.zeros(children.shape), 0
    for tree in range(len(n_splits)):
        for split in range(first + n_splits[tree] - 1, first - 1, -1):
            for side in range(2):
                child = children[split, side]
                if child < 0:
                    counts[split, side] = at_leaves[first + tree + ~child]
                else:
                    counts[split, side] = counts[first + child, 0] + counts[first + child, 1]
        first += n_splits[tree]
    return counts
