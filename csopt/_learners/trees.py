"""Decision trees as compact arrays, with compiled prediction."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.errors import CsoptError
from csopt._learners.contributions import by_used_column
from csopt._learners.once import ANSWERS_ONCE
from csopt.protocols import Array

_CERTAIN = 2**16 - 1
_BLOCK_VALUES = 2**20
_MOST_PLAIN_PATHS = 60_000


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
        proba = _loops().shrunk(shares, children, sizes, shrinkage)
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
            _loops().add_steps(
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
        return _loops().node_means(
            self.n_splits, self.children, self.leaves, self.right_shares / 255
        )

    def votes(self, features: Any) -> Array:
        """The sum of the trees' probabilities, (n, J)."""
        columns = self.columns
        self._check_width(features)
        if sparse.issparse(features):
            used, places = np.unique(columns, return_inverse=True)
            features, columns = features[:, used], places.astype(np.int32)
        elif ANSWERS_ONCE.get() and len(features) * len(self.n_splits) <= _MOST_PLAIN_PATHS:
            return self.plain_votes(np.asarray(features, np.float32))
        votes = np.zeros((features.shape[0], self.leaves.shape[1]))
        size = max(_BLOCK_VALUES // max(features.shape[1], 1), 64)
        for start in range(0, len(votes), size):
            block = features[start : start + size]
            _loops().add_votes(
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

    def plain_votes(self, features: Array) -> Array:
        """The same in NumPy: all rows go down all trees, a level at a time."""
        n_rows, n_trees = len(features), len(self.n_splits)
        firsts = np.tile(np.cumsum(self.n_splits) - self.n_splits, n_rows)
        rows = np.repeat(np.arange(n_rows), n_trees)
        nodes = np.tile(np.where(self.n_splits > 0, 0, -1), n_rows)
        going = np.flatnonzero(nodes >= 0)
        while len(going):
            split = firsts[going] + nodes[going]
            value = features[rows[going], self.columns[split]]
            right = (value > self.thresholds[split]) | np.isnan(value) & self.gaps_go_right[split]
            nodes[going] = found = self.children[split, right.astype(np.intp)]
            going = going[found >= 0]
        leaves = (firsts + ~nodes).reshape(n_rows, n_trees) + np.arange(n_trees)
        return self.leaves[leaves].sum(axis=1, dtype=float) / _CERTAIN

    @cached_property
    def _last_column(self) -> int:
        return int(self.columns.max(initial=0))

    def _check_width(self, features: Any) -> None:
        if self._last_column >= features.shape[1]:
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


def _loops() -> Any:
    """They take a second to load, so only on first use."""
    return import_module("csopt._learners.tree_loops")
