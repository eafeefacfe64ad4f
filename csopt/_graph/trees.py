"""Decision trees in one format, whichever library grew them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, fields, replace
from importlib import import_module
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._graph.nodes import Formula, Node, Take
from csopt.protocols import Array

_ANSWERS_ONCE = ContextVar("answers_once", default=False)
_MOST_PLAIN_PATHS = 400_000
_TYPES = {
    "n_splits": np.int32,
    "outputs": np.int32,
    "columns": np.int32,
    "thresholds": np.float32,
    "gaps_go_right": np.bool_,
    "children": np.int32,
    "right_shares": np.float32,
    "leaves": np.float32,
}


@contextmanager
def answering_once() -> Iterator[None]:
    """For a process that answers and ends: few rows are not worth loading the compiled loops."""
    token = _ANSWERS_ONCE.set(True)
    try:
        yield
    finally:
        _ANSWERS_ONCE.reset(token)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Trees as arrays. Build one with `from_nodes`, and store it with `arrays` and `from_arrays`.

    The splits of one tree follow those of the last, and so do its leaves, of which it has one
    more. A row goes right if its float32 value is above the threshold.
    """

    n_splits: Array
    outputs: Array
    """For each tree, the first output that its leaves are added to."""
    columns: Array
    thresholds: Array
    gaps_go_right: Array
    children: Array
    """Within its tree, each is the number of a later split, or the complement of a leaf's."""
    right_shares: Array
    """The share of each split's training rows that went right."""
    leaves: Array
    """A row for each leaf."""

    @classmethod
    def from_nodes(
        cls,
        *,
        n_nodes: Any,
        left: Any,
        right: Any,
        columns: Any,
        thresholds: Any,
        gaps_go_right: Any,
        values: Any,
        sizes: Any,
        outputs: Any = 0,
    ) -> Ensemble:
        """Trees as most libraries list them: one after another, each node before its children.

        Parameters
        ----------
        n_nodes : array of shape (n_trees,)
        left, right : arrays of shape (total nodes,)
            A node's children, by their numbers within its tree; -1 for a leaf.
        columns, thresholds, gaps_go_right : arrays of shape (total nodes,)
            A row goes left where its value is at most the threshold. They are ignored for a leaf.
        values : array of shape (total nodes,) or (total nodes, n_values)
            What a leaf adds.
        sizes : array of shape (total nodes,)
            How many training rows reached each node, which Shapley values depend on.
        outputs : int or array of shape (n_trees,), default=0
            The output that each tree's first value is added to, such as its class.

        Returns
        -------
        Ensemble
        """
        n_nodes, sizes = np.asarray(n_nodes), np.asarray(sizes, dtype=float)
        is_split, starts = np.asarray(left) >= 0, n_nodes.cumsum() - n_nodes
        root = starts.repeat(n_nodes)
        splits_before = is_split.cumsum() - is_split
        splits_before -= splits_before[root]
        leaves_before = np.arange(len(root)) - root - splits_before
        numbers = np.where(is_split, splits_before, ~leaves_before)
        children = (np.column_stack([left, right]) + root[:, None])[is_split]
        reached = sizes[children] + 1e-12
        # Rounding down keeps every float32 value on the side of the threshold it was on.
        exact = np.asarray(thresholds)[is_split]
        with np.errstate(over="ignore"):
            near = exact.astype(np.float32)
        return cls.from_arrays(
            {
                "n_splits": np.add.reduceat(is_split, starts, dtype=int),
                "outputs": np.zeros(len(n_nodes), int) + outputs,
                "columns": np.asarray(columns)[is_split],
                "thresholds": np.where(near > exact, just_below(near), near),
                "gaps_go_right": np.asarray(gaps_go_right)[is_split],
                "children": numbers[children],
                "right_shares": reached[:, 1] / reached.sum(axis=1),
                "leaves": np.reshape(values, (len(root), -1))[~is_split],
            }
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Ensemble:
        """The trees that `arrays` gave. Further keys are ignored."""
        trees = cls(
            **{name: np.array(arrays[name], kind, order="C") for name, kind in _TYPES.items()}
        )
        if not trees._is_sound():
            raise CsoptError("The saved trees are damaged. Copy the model again, or retrain it.")
        return trees

    @classmethod
    def joined(cls, parts: Sequence[Ensemble]) -> Ensemble:
        return cls(**{name: np.concatenate([vars(x)[name] for x in parts]) for name in _TYPES})

    def arrays(self) -> dict[str, Array]:
        """The trees as numeric arrays, for `Model.arrays`."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def first_splits(self) -> Array:
        return self.n_splits.cumsum() - self.n_splits

    @property
    def paths(self) -> tuple[Array, ...]:
        """What the loops need to take a row to its leaves."""
        return self.n_splits, self.columns, self.thresholds, self.gaps_go_right, self.children

    def _is_sound(self) -> bool:
        """Whether every path ends in a leaf; the compiled loops check no bounds."""
        total = int(self.n_splits.sum())
        by_split = self.columns, self.thresholds, self.gaps_go_right, self.right_shares
        if not (
            len(self.n_splits)
            and self.outputs.shape == self.n_splits.shape
            and min(self.n_splits.min(), self.outputs.min(), self.columns.min(initial=0)) >= 0
            and all(each.shape == (total,) for each in by_split)
            and self.children.shape == (total, 2)
            and self.leaves.shape[:-1] == (total + len(self.n_splits),)
        ):
            return False
        size, first = (x.repeat(self.n_splits)[:, None] for x in (self.n_splits, self.first_splits))
        to_leaf = (self.children < 0) & (~self.children <= size)
        to_split = (self.children > np.arange(total)[:, None] - first) & (self.children < size)
        parents = np.bincount((self.children + first)[to_split], minlength=1)
        return bool((to_leaf | to_split).all() and parents.max() <= 1)


class Trees(Node):
    """The sum of the leaves that each row reaches. Its reasons are Shapley values.

    Parameters
    ----------
    features : Node
    ensemble : Ensemble
    width : int, default=None
        The number of outputs, if some at the end get no leaf.
    zero_is_gap : bool or array of shape (features.width,), default=False
        The columns in which a zero goes the way of a missing value.
    """

    def __init__(
        self, features: Node, ensemble: Ensemble, width: int | None = None, zero_is_gap: Any = False
    ) -> None:
        if ensemble.columns.max(initial=-1) >= features.width:
            raise CsoptError(f"The trees were trained on more than {features.width} columns.")
        if features.is_sparse or np.any(zero_is_gap):
            features, ensemble = _narrowed(features, ensemble, zero_is_gap)
        if isinstance(features, Take) and not features.inputs[0].is_sparse:
            columns = features.columns[ensemble.columns].astype(np.int32)
            features, ensemble = features.inputs[0], replace(ensemble, columns=columns)
        reached = int(ensemble.outputs.max()) + ensemble.leaves.shape[1]
        super().__init__(max(width or 0, reached), features)
        self.ensemble = ensemble

    def run(self, features: Array) -> Array:
        if _ANSWERS_ONCE.get() and len(features) * len(self.ensemble.n_splits) <= _MOST_PLAIN_PATHS:
            return self._in_numpy(features.astype(np.float32))
        return self._compiled(features, np.empty(0))

    def right_shares(self, features: Array) -> Array:
        """Those of these rows. The shares that the trees have count as one row more."""
        trees, at_leaves = self.ensemble, np.zeros(len(self.ensemble.leaves))
        self._compiled(features, at_leaves)
        sides = loops().count_sides(trees.n_splits, trees.children, at_leaves)
        return ((sides[:, 1] + trees.right_shares) / (sides.sum(axis=1) + 1)).astype(np.float32)

    def _compiled(self, features: Array, counts: Array) -> Array:
        trees, sums = self.ensemble, np.zeros((len(features), self.width))
        rows = np.require(features, np.float32, ["C", "W"])
        loops().add_leaves(rows, *trees.paths, trees.outputs, trees.leaves, sums, counts)
        return sums

    def _in_numpy(self, features: Array) -> Array:
        """All rows go down all trees, a level at a time."""
        trees = self.ensemble
        n_rows, n_trees = len(features), len(trees.n_splits)
        firsts = np.tile(trees.first_splits, n_rows)
        starts = np.repeat(np.arange(n_rows) * features.shape[1], n_trees)
        nodes = np.tile(np.where(trees.n_splits > 0, 0, -1), n_rows)
        going = np.flatnonzero(nodes >= 0)
        while len(going):
            split = firsts[going] + nodes[going]
            value = features.take(starts[going] + trees.columns[split])
            right = (value > trees.thresholds[split]) | np.isnan(value) & trees.gaps_go_right[split]
            nodes[going] = found = trees.children.take(2 * split + right)
            going = going[found >= 0]
        leaves = trees.leaves[(firsts + ~nodes).reshape(n_rows, n_trees) + np.arange(n_trees)]
        sums = np.zeros((n_rows, self.width))
        for output in np.unique(trees.outputs):
            own = leaves[:, trees.outputs == output].sum(axis=1, dtype=float)
            sums[:, output : output + own.shape[1]] += own
        return sums


def _narrowed(features: Node, trees: Ensemble, zero_is_gap: Any) -> tuple[Node, Ensemble]:
    """Only the columns in use, which are few enough to be dense."""
    used, places = np.unique(np.append(trees.columns, 0), return_inverse=True)
    values, is_gap = features[:, used], np.broadcast_to(zero_is_gap, features.width)[used]
    if is_gap.any():
        values = Formula("only_if", Formula("abs", values) > is_gap - 1.0, values)
    return values, replace(trees, columns=places[:-1].astype(np.int32))


def just_below(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.nextafter(values.astype(np.float32), np.float32(-np.inf))


def loops() -> Any:
    """They take half a second to load, so only on first use."""
    return import_module("csopt._graph.tree_loops")
