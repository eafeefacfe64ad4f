"""Decision trees as compact arrays, with compiled prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base import CsoptError
from csopt._learners.compiled import compiled
from csopt._learners.contributions import by_used_column
from csopt.protocols import Array

_CERTAIN = 2**16 - 1
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Trees:
    """The splits of one tree after another, and likewise their leaves.

    A tree with s splits has s + 1 leaves. Within a tree, a child is the number of a later
    split, or the complement `~leaf` of a leaf's.
    """

    n_splits: Array
    columns: Array
    thresholds: Array
    gaps_go_right: Array
    children: Array
    leaves: Array
    """Class probabilities, in 65,535ths."""
    right_shares: Array
    """The share of each split's training rows that went right, in 255ths."""

    @classmethod
    def from_scikit_learn(cls, classifier: Any, priors: Array, shrinkage: float) -> Trees:
        tree = classifier.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        shares = np.zeros((tree.node_count, len(priors)))
        shares[:, classifier.classes_] = tree.value[:, 0]
        shares[0] = priors
        sizes = np.array(tree.weighted_n_node_samples)
        proba = _shrunk(shares, children, sizes, shrinkage)
        is_split = children[:, 0] >= 0
        numbers = np.where(is_split, np.cumsum(is_split) - 1, -np.cumsum(~is_split, dtype=int))
        # Rounding down keeps every float32 value on the side of the threshold it was on.
        exact = tree.threshold[is_split]
        near = exact.astype(np.float32)
        return cls(
            n_splits=np.array([is_split.sum()], dtype=np.int64),
            columns=tree.feature[is_split].astype(np.int32),
            thresholds=np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near),
            gaps_go_right=tree.missing_go_to_left[is_split] == 0,
            children=numbers[children[is_split]].astype(np.int16),
            leaves=np.rint(proba[~is_split] * _CERTAIN).clip(1, _CERTAIN).astype(np.uint16),
            right_shares=np.rint(255 * sizes[children[is_split, 1]] / sizes[is_split]).astype(
                np.uint8
            ),
        )

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Trees:
        # Release 0.1 kept no shares.
        arrays = {"right_shares": np.full(len(arrays["columns"]), 128, np.uint8), **arrays}
        trees = cls(*(np.array(arrays[field.name], order="C") for field in fields(cls)))
        if not trees._is_sound():
            raise CsoptError("The saved forest is damaged. Copy the model again, or retrain it.")
        return trees

    def __setstate__(self, state: Mapping[str, Array]) -> None:
        vars(self).update(vars(self.from_arrays(state)))

    def arrays(self) -> Mapping[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def margins(self, features: Any) -> Array:
        return np.log(self.votes(features) / len(self.n_splits))

    def contributions(self, features: Any) -> tuple[Any, Array]:
        """Each split's change in the probabilities goes to its column; the log scales them all."""
        self._check_width(features)
        means, roots = self._means
        base = roots.mean(axis=0)
        used, places = (
            np.unique(self.columns, return_inverse=True)
            if sparse.issparse(features)
            else (np.arange(features.shape[1]), self.columns)
        )

        def parts(rows: Any) -> Array:
            rows = np.array(
                rows[:, used].toarray() if sparse.issparse(rows) else rows, np.float32, order="C"
            )
            steps = np.zeros((*rows.shape, len(base)))
            _add_steps(
                rows,
                self.n_splits,
                places.astype(np.int32),
                self.thresholds,
                self.gaps_go_right,
                self.children,
                self.leaves,
                means,
                steps,
            )
            growth = np.einsum("nfj->nj", steps) / (base * len(roots))
            secants = np.divide(
                np.log1p(growth), growth, out=np.ones_like(growth), where=growth != 0
            )
            return steps * (secants / (base * len(roots)))[:, None]

        if sparse.issparse(features):
            return by_used_column(features, used, len(used) * len(base), parts), np.log(
                base / _CERTAIN
            )
        return parts(features), np.log(base / _CERTAIN)

    @cached_property
    def _means(self) -> tuple[Array, Array]:
        return _node_means(self.n_splits, self.children, self.leaves, self.right_shares / 255)

    def votes(self, features: Any) -> Array:
        """The sum of the trees' probabilities, (n, J)."""
        columns = self.columns
        self._check_width(features)
        if sparse.issparse(features):
            used, places = np.unique(columns, return_inverse=True)
            features, columns = features[:, used], places.astype(np.int32)
        votes = np.zeros((features.shape[0], self.leaves.shape[1]))
        size = max(_BLOCK_VALUES // max(features.shape[1], 1), 64)
        for start in range(0, len(votes), size):
            block = features[start : start + size]
            _add_votes(
                np.array(
                    block.toarray() if sparse.issparse(block) else block, np.float32, order="C"
                ),
                self.n_splits,
                columns,
                self.thresholds,
                self.gaps_go_right,
                self.children,
                self.leaves,
                votes[start : start + size],
            )
        return votes / _CERTAIN

    def _check_width(self, features: Any) -> None:
        if self.columns.max(initial=0) >= features.shape[1]:
            raise CsoptError(f"The forest was trained on more than {features.shape[1]} columns.")

    def _is_sound(self) -> bool:
        """Whether every path ends in a leaf; the compiled walk checks no bounds."""
        total = int(self.n_splits.sum())
        if not (
            len(self.n_splits)
            and self.n_splits.min() >= 0
            and self.columns.shape == self.thresholds.shape == self.gaps_go_right.shape == (total,)
            and self.right_shares.shape == (total,)
            and self.children.shape == (total, 2)
            and self.leaves.shape[:-1] == (total + len(self.n_splits),)
        ):
            return False
        size = np.repeat(self.n_splits, self.n_splits)[:, None]
        first = np.repeat(np.cumsum(self.n_splits) - self.n_splits, self.n_splits)
        place = (np.arange(total) - first)[:, None]
        to_leaf = (self.children < 0) & (~self.children <= size)
        to_split = (self.children > place) & (self.children < size)
        return bool((to_leaf | to_split).all() and (self.columns >= 0).all())


@compiled
def _shrunk(shares: Array, children: Array, sizes: Array, shrinkage: float) -> Array:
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
def _add_votes(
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
def _node_means(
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
def _add_steps(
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
