"""ReLU layers under the Bregman paper's softmax mixture."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from csopt._graph.nodes import Dense, Node, Pool, apply
from csopt._learners.models import GraphModel, centre_arrays
from csopt.protocols import Array

_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class NetworkModel(GraphModel):
    """One softmax runs over all units, and a class's probability is the sum of its own."""

    hidden: tuple[Array, ...]
    """Each (inputs + 1, width), with the biases in the last row."""
    head: Array
    """(J * units, inputs + 1), class by class, with the biases in the last column."""
    n_classes: int
    centre: Array | None = None

    @classmethod
    def initial(
        cls,
        priors: Array,
        units: int,
        sizes: list[int],
        input_size: float,
        random: np.random.Generator,
    ) -> NetworkModel:
        """A network that answers with the priors. `input_size` is a row's mean squared length."""
        hidden: list[Array] = []
        for n_inputs, width in pairwise(sizes):
            layer = random.standard_normal((n_inputs + 1, width), dtype=np.float32)
            layer[:-1] *= max(input_size, 1) ** -0.5
            # Biases spread the first layer's kinks over the data instead of through its centre.
            layer[-1] *= 0.0 if hidden else 0.7
            hidden.append(layer)
            input_size = width / 2
        # The units of a class must differ to learn different things; on average they cancel.
        head = random.normal(0, 0.1 / np.sqrt(input_size + 1), (len(priors), units, sizes[-1] + 1))
        head -= head.mean(axis=1, keepdims=True)
        head[:, :, -1] = (np.log(priors) - np.log(priors).mean())[:, None]
        return cls(tuple(hidden), head.reshape(-1, sizes[-1] + 1).astype(np.float32), len(priors))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> NetworkModel:
        hidden = tuple(arrays[name] for name in sorted(arrays) if name.startswith("hidden"))
        return cls(hidden, arrays["head"], int(arrays["n_classes"].item()), arrays.get("centre"))

    def arrays(self) -> Mapping[str, Array]:
        hidden = {f"hidden{depth}": layer for depth, layer in enumerate(self.hidden)}
        return (
            hidden
            | centre_arrays(self.centre)
            | {"head": self.head, "n_classes": np.array([self.n_classes])}
        )

    @property
    def layers(self) -> tuple[Array, ...]:
        """Views of all weights, each (inputs + 1, outputs)."""
        return (*self.hidden, self.head.T)

    def copy(self, dtype: type = np.float32) -> NetworkModel:
        hidden: tuple[Array, ...] = tuple(layer.astype(dtype) for layer in self.hidden)
        return NetworkModel(hidden, self.head.astype(dtype), self.n_classes)

    def to_graph(self, features: Node) -> Node:
        first, *later = self.layers
        scores = Dense(features, first[:-1], first[-1], self.centre)
        for layer in later:
            scores = Dense(apply("max", scores, 0.0), layer[:-1], layer[-1])
        units = len(self.head) // self.n_classes
        return Pool(scores, units) if units > 1 else scores

    def quick_margins(self, features: Any) -> Array:
        """For training: margins in the precision of the weights."""
        starts = range(0, max(features.shape[0], 1), _BLOCK_ROWS)
        scores = (self.outputs(features[start : start + _BLOCK_ROWS])[-1] for start in starts)
        return np.concatenate([self.pooled(block) for block in scores])

    def outputs(self, features: Any) -> list[Array]:
        """The features, each hidden layer's outputs, and the units' scores."""
        found = [features]
        for depth, layer in enumerate(self.layers):
            output = found[-1] @ layer[:-1]
            output += layer[-1]
            found.append(np.maximum(output, 0, out=output) if depth < len(self.hidden) else output)
        return found

    def pooled(self, scores: Array) -> Array:
        """From the units' scores to the classes' margins."""
        units = len(self.head) // self.n_classes
        margins = scores[:, ::units]
        for unit in range(1, units):
            margins = np.logaddexp(margins, scores[:, unit::units])
        return margins
