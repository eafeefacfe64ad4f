"""The compiled loops over a forest's arrays."""

import numpy as np

from csopt._learners.compiled import compiled
from csopt.protocols import Array


@compiled
def shrunk(shares: Array, children: Array, sizes: Array, shrinkage: float) -> Array:
    """Each node's class shares, after each split's effect is damped by how few rows it had."""
    proba = shares.copy()
    for node in range(len(shares)):
        if children[node, 0] < 0:
            continue
        trust = sizes[node] / (sizes[node] + shrinkage)
        for side in range(2):
            child = children[node, side]
            for j in range(shares.shape[1]):
                proba[child, j] = proba[node, j] + trust * (shares[child, j] - shares[node, j])
    return proba


@compiled
def add_votes(
    features: Array,
    n_splits: Array,
    columns: Array,
    thresholds: Array,
    gaps_go_right: Array,
    children: Array,
    leaves: Array,
    votes: Array,
) -> None:
    first = 0
    for tree in range(len(n_splits)):
        for row in range(len(features)):
            node = 0 if n_splits[tree] else -1
            while node >= 0:
                split = first + node
                value = features[row, columns[split]]
                right = gaps_go_right[split] if value != value else value > thresholds[split]
                node = children[split, np.int64(right)]
            for j in range(leaves.shape[1]):
                votes[row, j] += leaves[first + tree + ~node, j]
        first += n_splits[tree]


@compiled
def node_means(
    n_splits: Array, children: Array, leaves: Array, right: Array
) -> tuple[Array, Array]:
    """The mean leaf of the training rows at each split, and in each tree."""
    means = np.zeros((len(children), leaves.shape[1]))
    roots = np.zeros((len(n_splits), leaves.shape[1]))
    first = 0
    for tree in range(len(n_splits)):
        for split in range(first + n_splits[tree] - 1, first - 1, -1):
            for side in range(2):
                node, share = children[split, side], right[split] if side else 1 - right[split]
                for j in range(leaves.shape[1]):
                    means[split, j] += share * (
                        means[first + node, j] if node >= 0 else leaves[first + tree + ~node, j]
                    )
        for j in range(leaves.shape[1]):
            roots[tree, j] = means[first, j] if n_splits[tree] else leaves[first + tree, j]
        first += n_splits[tree]
    return means, roots


@compiled
def add_steps(
    features: Array,
    n_splits: Array,
    columns: Array,
    thresholds: Array,
    gaps_go_right: Array,
    children: Array,
    leaves: Array,
    means: Array,
    steps: Array,
) -> None:
    first = 0
    for tree in range(len(n_splits)):
        for row in range(len(features)):
            node = 0 if n_splits[tree] else -1
            while node >= 0:
                split = first + node
                value = features[row, columns[split]]
                right = gaps_go_right[split] if value != value else value > thresholds[split]
                node = children[split, np.int64(right)]
                for j in range(leaves.shape[1]):
                    after = means[first + node, j] if node >= 0 else leaves[first + tree + ~node, j]
                    steps[row, columns[split], j] += after - means[split, j]
        first += n_splits[tree]
