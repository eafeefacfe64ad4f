"""A forest as compact arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from csopt._graph.nodes import Node, apply
from csopt._graph.trees import Ensemble, Trees
from csopt._learners.models import GraphModel
from csopt.protocols import Array

_CERTAIN = 2**16 - 1


@dataclass(frozen=True)
class ForestModel(GraphModel):
    """An `Ensemble` in a third of the bytes."""

    n_splits: Array
    columns: Array
    thresholds: Array
    gaps_go_right: Array
    children: Array
    leaves: Array
    """Class probabilities, in 65,535ths."""
    right_shares: Array
    """In 255ths."""

    @classmethod
    def of(cls, trees: Ensemble) -> Self:
        """From trees whose leaves are class probabilities."""
        return cls(
            n_splits=trees.n_splits.astype(np.int64),
            columns=trees.columns,
            thresholds=trees.thresholds,
            gaps_go_right=trees.gaps_go_right,
            children=trees.children.astype(np.int16),
            leaves=np.rint(trees.leaves * _CERTAIN).clip(1, _CERTAIN).astype(np.uint16),
            right_shares=np.rint(255 * trees.right_shares).astype(np.uint8),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([vars(x)[each.name] for x in parts]) for each in fields(cls)))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        # Release 0.1 kept no shares.
        arrays = {"right_shares": np.full(len(arrays["columns"]), 128, np.uint8), **arrays}
        forest = cls(*(arrays[field.name] for field in fields(cls)))
        forest._unpacked()  # It refuses damaged trees.
        return forest

    def __setstate__(self, state: Mapping[str, Array]) -> None:
        vars(self).update(vars(self.from_arrays(state)))

    def arrays(self) -> Mapping[str, Array]:
        return dict(vars(self))

    def to_graph(self, features: Node) -> Node:
        votes = Trees(features, self._unpacked())
        return apply("log", votes / float(_CERTAIN * len(self.n_splits)))

    def _unpacked(self) -> Ensemble:
        # A side that few rows took is rounded to none, but rows may still take it.
        shares, outputs = self.right_shares.clip(0.25, 254.75) / 255, np.zeros(len(self.n_splits))
        return Ensemble.from_arrays({**vars(self), "right_shares": shares, "outputs": outputs})
