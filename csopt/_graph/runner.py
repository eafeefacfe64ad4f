"""Running a graph in NumPy."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from csopt._base.matrices import is_sparse, take_rows
from csopt._graph.nodes import Input, Node
from csopt.protocols import Array

# A block's matrices stay in the processor's cache, yet are large beside the cost of a call.
_BLOCK_VALUES = 2**19
_BLOCK_ROWS = (256, 2**14)


def in_order(*outputs: Node, given: Collection[Node] = ()) -> list[Node]:
    """Every node behind `outputs` once, after its inputs. What is behind `given` is left out."""
    done: dict[Node, None] = {}
    pending = [(node, False) for node in reversed(outputs)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready or node in given:
            done[node] = None
        elif node not in done:
            pending += [(node, True), *((each, False) for each in reversed(node.inputs))]
    return list(done)


class Runner:
    """Computes `outputs` from the `Input` nodes behind them, and from any other `given` nodes."""

    def __init__(
        self, *outputs: Node, given: Collection[Node] = (), block_values: int = _BLOCK_VALUES
    ) -> None:
        self.outputs, self.nodes = outputs, in_order(*outputs, given=given)
        self.given = {node for node in self.nodes if isinstance(node, Input) or node in given}
        computed = [node for node in self.nodes if node not in self.given]
        last_use = {each: node for node in computed for each in node.inputs}
        last_use = {each: last_use[each] for each in last_use.keys() - set(outputs)}
        self._steps = [
            (node, node.run, node.inputs, {x for x in node.inputs if last_use.get(x) is node})
            for node in computed
        ]
        widest = max(1 if node.is_sparse else node.width for node in self.nodes)
        self.block_rows = int(np.clip(block_values // max(widest, 1), *_BLOCK_ROWS))

    def run_block(self, given: Mapping[Node, Any]) -> list[Any]:
        values = dict(given)
        with np.errstate(all="ignore"):
            for node, run, inputs, spent in self._steps:
                values[node] = run(*[values[each] for each in inputs])
                for each in spent:
                    del values[each]
        return [values[node] for node in self.outputs]

    def blocks(self, given: Mapping[Node, Any]) -> Iterator[tuple[slice, list[Any]]]:
        """For one run of rows after another, its place and its outputs."""
        n_rows = next(iter(given.values())).shape[0]
        if n_rows <= self.block_rows:
            yield slice(0, n_rows), self.run_block(given)
            return
        for start in range(0, n_rows, self.block_rows):
            rows = slice(start, min(start + self.block_rows, n_rows))
            yield rows, self.run_block({node: take_rows(given[node], rows) for node in self.given})

    def run(self, given: Mapping[Node, Any], out: Array | None = None) -> Array:
        """The only output, as doubles unless `out` takes it."""
        if out is None:
            out = np.empty((next(iter(given.values())).shape[0], self.outputs[0].width))
        if len(out):
            for rows, (values,) in self.blocks(given):
                out[rows] = values
        return out


def run_on(matrix: Any, build: Callable[[Node], Node]) -> Array:
    """Compute a graph for the rows of a matrix, as in ``run_on(features, model.to_graph)``.

    Parameters
    ----------
    matrix : array or sparse matrix of shape (n_rows, n_columns)
    build : callable
        From the node that stands for `matrix` to the node to compute.

    Returns
    -------
    ndarray of shape (n_rows, width)
    """
    rows = Input(matrix.shape[1], is_sparse=is_sparse(matrix))
    return Runner(build(rows)).run({rows: matrix.tocsr() if rows.is_sparse else matrix})
