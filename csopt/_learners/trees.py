"""Decision trees as compact arrays, with compiled prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base import CsoptError
from csopt._learners.compiled import compiled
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

    @classmethod
    def from_scikit_learn(cls, classifier: Any, priors: Array, shrinkage: float) -> Trees:
        tree = classifier.tree_
        children = np.column_stack([tree.children_left, tree.children_right])
        shares = np.zeros((tree.node_count, len(priors)))
        shares[:, classifier.classes_] = tree.value[:, 0]
        shares[0] = priors
        proba = _shrunk(shares, children, np.array(tree.weighted_n_node_samples), shrinkage)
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
        )

    @classmethod
    def joined(cls, parts: Sequence[Trees]) -> Trees:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Trees:
        trees = cls(*(np.array(arrays[field.name], order="C") for field in fields(cls)))
        if not trees._is_sound():
            raise CsoptError("The saved forest is damaged. Copy the model again, or retrain it.")
        return trees

    def arrays(self) -> Mapping[str, Array]:
        return dict(vars(self))

    def margins(self, features: Any) -> Array:
        return np.log(self.votes(features) / len(self.n_splits))

    def votes(self, features: Any) -> Array:
        """The sum of the trees' probabilities, (n, J)."""
        columns = self.columns
        if columns.max(initial=0) >= features.shape[1]:
            raise CsoptError(f"The forest was trained on more than {features.shape[1]} columns.")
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

    def _is_sound(self) -> bool:
        """Whether every path ends in a leaf; the compiled walk checks no bounds."""
        total = int(self.n_splits.sum())
        if not (
            len(self.n_splits)
            and self.n_splits.min() >= 0
            and self.columns.shape == self.thresholds.shape == self.gaps_go_right.shape == (total,)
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
