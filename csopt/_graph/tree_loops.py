"""The compiled loops that take rows down an `Ensemble`."""

import numpy as np

from csopt._base.compiled import compiled
from csopt.protocols import Array

_ROWS_ABREAST = 64
# An unsigned index spares the test for a negative one.
_index = np.uint64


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
) -> None:
    """Rows go down abreast and without branches, so that none waits for a wrong guess."""
    nodes, going = np.empty(_ROWS_ABREAST, np.int32), np.empty(_ROWS_ABREAST, np.uint64)
    first = 0
    for tree in range(len(n_splits)):
        for start in range(0, len(features), _ROWS_ABREAST):
            n_rows = min(_ROWS_ABREAST, len(features) - start)
            for row in range(n_rows):
                nodes[row], going[row] = 0 if n_splits[tree] else -1, row
            n_going = n_rows if n_splits[tree] else 0
            while n_going:
                n_left = 0
                for place in range(n_going):
                    lane = going[_index(place)]
                    split = _index(first + nodes[lane])
                    value = features[_index(start) + lane, _index(columns[split])]
                    right = (value > thresholds[split]) | ((value != value) & gaps_go_right[split])
                    nodes[lane] = child = children[split, _index(right)]
                    going[_index(n_left)] = lane
                    n_left += child >= 0
                n_going = n_left
            for j in range(leaves.shape[1]):
                output = _index(outputs[tree] + j)
                for row in range(n_rows):
                    leaf = _index(first + tree + ~nodes[_index(row)])
                    sums[_index(start + row), output] += leaves[leaf, _index(j)]
        first += n_splits[tree]


@compiled
def count_sides(
    features: Array,
    n_splits: Array,
    columns: Array,
    thresholds: Array,
    gaps_go_right: Array,
    children: Array,
) -> Array:
    """How many of the rows go left and right at each split."""
    counts, first = np.zeros(children.shape, np.int32), 0
    nodes = np.empty(len(features), np.int32)
    for tree in range(len(n_splits)):
        nodes[:], is_going = 0, n_splits[tree] > 0
        while is_going:
            is_going = False
            for row in range(len(features)):
                if nodes[row] >= 0:
                    split = _index(first + nodes[row])
                    value = features[row, _index(columns[split])]
                    right = (value > thresholds[split]) | ((value != value) & gaps_go_right[split])
                    counts[split, _index(right)] += 1
                    nodes[row], is_going = children[split, _index(right)], True
        first += n_splits[tree]
    return counts
