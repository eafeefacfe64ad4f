"""What the fitted learners share, and the linear ones. None needs the library that trained it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from csopt._base.matrices import is_sparse
from csopt._graph.nodes import Dense, Node
from csopt._graph.runner import run_on
from csopt.protocols import Array, Rows


class GraphModel:
    """A model that is whatever its graph computes."""

    def to_graph(self, features: Any) -> Node:
        raise NotImplementedError

    def margins(self, features: Any) -> Array:
        return run_on(features, self.to_graph)


@dataclass(frozen=True)
class LinearModel(GraphModel):
    weights: Array
    """(n_features + 1, J); the last row holds the intercepts."""
    centre: Array | None = None

    def to_graph(self, features: Node) -> Node:
        return Dense(features, self.weights[:-1], self.weights[-1], self.centre)

    def arrays(self) -> Mapping[str, Array]:
        return {"weights": self.weights, **centre_arrays(self.centre)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(np.asarray(arrays["weights"], dtype=float), arrays.get("centre"))


@dataclass(frozen=True)
class SvmModel(GraphModel):
    slopes: Array
    """(features, J)"""
    biases: Array
    centre: Array | None = None

    def to_graph(self, features: Node) -> Node:
        return Dense(features, self.slopes, self.biases, self.centre)

    def arrays(self) -> Mapping[str, Array]:
        return {"slopes": self.slopes, "biases": self.biases, **centre_arrays(self.centre)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls(arrays["slopes"], arrays["biases"], arrays.get("centre"))


def centre_of(rows: Rows) -> Array | None:
    """The average row, which reasons are measured from. Sparse rows are measured from 0."""
    if "centre" not in rows.cache:
        is_dense = not is_sparse(rows.features)
        rows.cache["centre"] = rows.features.mean(axis=0, dtype=float) if is_dense else None
    return rows.cache["centre"]


def centre_arrays(centre: Array | None) -> dict[str, Array]:
    return {} if centre is None else {"centre": centre}
