"""Boosted trees as plain arrays, read from the bytes that XGBoost saves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.matrices import is_sparse
from csopt._graph.nodes import Dense, Input, Node
from csopt._graph.runner import Runner
from csopt._graph.trees import Ensemble, Trees, just_below
from csopt._learners.models import GraphModel
from csopt.protocols import Array

_ROWS_FOR_SHARES = 2_048
# In UBJSON, a typed array: its key, its type, and its length.
_NODE_ARRAY = re.compile(
    rb"(left_children|right_children|split_indices|split_conditions|default_left|sum_hessian)"
    rb"\[\$(.)#L(.{8})",
    re.DOTALL,
)
_KINDS = {b"d": ">f4", b"l": ">i4", b"L": ">i8", b"U": "u1", b"i": "i1", b"I": ">i2"}


@dataclass(frozen=True)
class BoostedTrees(GraphModel):
    trees: Ensemble
    base: Array
    """What is added to each output. Two classes have one, the log-odds."""
    is_sparse: bool = False
    """Whether it was trained on sparse rows, in which XGBoost takes a zero for a gap."""
    ordered: tuple[int, ...] = ()
    """Monotone columns, whose zeros stay numbers even so."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Those of `arrays`, or a booster's `ubjson` with the `indicators` of its layout."""
        if "ubjson" in arrays:
            trees, base = _read(arrays["ubjson"].tobytes(), arrays["indicators"])
        else:
            trees, base = Ensemble.from_arrays(arrays), arrays["base"]
        return cls(trees, base, bool(arrays["sparse"]), tuple(map(int, arrays.get("ordered", ()))))

    def arrays(self) -> Mapping[str, Array]:
        layout = {"sparse": np.array(int(self.is_sparse)), "ordered": np.array(self.ordered, int)}
        return self.trees.arrays() | layout | {"base": self.base}

    def to_graph(self, features: Node) -> Node:
        sums = self._sums(features)
        if len(self.base) == 1:
            return Dense(sums, np.array([[0.0, 1.0]]), np.append(0.0, self.base))
        return sums + self.base

    def with_shares_of(self, features: Any, n_rows: int) -> Self:
        """XGBoost weighs a node by its Hessians, but Shapley values go by the first `n_rows`."""
        sample = features[: n_rows : n_rows // _ROWS_FOR_SHARES + 1]
        sums = self._sums(rows := Input(sample.shape[1], is_sparse=is_sparse(sample)))
        shares = sums.right_shares(Runner(*sums.inputs).run({rows: sample}))
        return replace(self, trees=replace(self.trees, right_shares=shares))

    def _sums(self, features: Node) -> Trees:
        zero_is_gap = np.full(features.width, self.is_sparse)
        zero_is_gap[list(self.ordered)] = False
        return Trees(features, self.trees, len(self.base), zero_is_gap)


def _read(saved: bytes, indicators: Array) -> tuple[Ensemble, Array]:
    """XGBoost's own JSON would take longer to parse than small trees take to grow."""
    found: dict[bytes, list[Array]] = {}
    for key in _NODE_ARRAY.finditer(saved):
        values = np.frombuffer(saved, _KINDS[key[2]], int.from_bytes(key[3]), key.end())
        found.setdefault(key[1], []).append(values)
    if len(found) < 6:
        raise CsoptError("The saved booster is damaged. Copy the model again, or retrain it.")
    nodes = {key.decode(): np.concatenate(values) for key, values in found.items()}
    left, right, columns = nodes["left_children"], nodes["right_children"], nodes["split_indices"]
    values, gaps_go_right = nodes["split_conditions"], nodes["default_left"] == 0
    thresholds = just_below(values)
    # It saw an indicator's 0 as a gap. Where 0 went right and 1 left, the sides change places.
    marked, one_goes_right = np.isin(columns, indicators), values <= 1
    swapped = marked & gaps_go_right & ~one_goes_right
    alike = marked & (gaps_go_right == one_goes_right)
    thresholds[marked] = just_below(np.array(0.5))
    thresholds[alike] = np.where(one_goes_right[alike], -np.inf, np.inf)
    n_outputs, n_trees = max(int(_text(saved, b"num_class")), 1), len(found[b"left_children"])
    trees = Ensemble.from_nodes(
        n_nodes=[len(each) for each in found[b"left_children"]],
        left=np.where(swapped, right, left),
        right=np.where(swapped, left, right),
        columns=columns,
        thresholds=thresholds,
        gaps_go_right=gaps_go_right & ~swapped,
        values=values,
        sizes=nodes["sum_hessian"],
        outputs=np.arange(n_trees) % n_outputs,
    )
    base = np.array(_text(saved, b"base_score").strip(b"[]").split(b","), float).astype(np.float32)
    base = np.broadcast_to(base, n_outputs).astype(float)
    return trees, np.log(base / (1 - base)) if n_outputs == 1 else base


def _text(saved: bytes, key: bytes) -> bytes:
    start = saved.rindex(key + b"SL") + len(key) + 10
    return saved[start : start + int.from_bytes(saved[start - 8 : start])]
