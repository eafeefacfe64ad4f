"""A graph's log-odds, split among the columns of its table.

Each learner is measured from a reference of its own, and says what each feature adds to its
scores. Every later step hands back a `pull`: weights on its inputs' changes from the reference,
whose weighted sum is the change in the log-odds. That is the chain rule with secants for tangents.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from csopt._base.errors import CsoptError
from csopt._base.matrices import is_sparse
from csopt._graph.nodes import Concat, Dense, Formula, Node, Opaque, Pool, Rescaled, Take
from csopt._graph.runner import Runner, in_order
from csopt._graph.secants import shares_of_change, through_log_odds
from csopt._graph.trees import Trees
from csopt.protocols import Array

# Trees take a moment to get ready for each block of rows.
_BLOCK_VALUES = 2**21
_SMALLEST_CHANGE, _STEP = 1e-9, 1e-6
# Shapley values are summed in float32.
_LARGEST_ROUNDING = 1e-4


class Attribution:
    """`features` are the nodes that the learners read, which are made from the columns `table`.

    `given` holds the values of the graph's inputs for any one row.
    """

    def __init__(
        self, proba: Node, features: Sequence[Node], table: Node, given: Mapping[Node, Any]
    ) -> None:
        self._proba, self._table = proba, table
        self._learners: list[Node] = []
        self._steps: list[Node] = []
        self._reference: dict[Node, Array] = {}
        before = set(in_order(*features))
        for node in (node for node in in_order(proba) if node not in before):
            if any(each in self._reference for each in node.inputs):
                self._steps.append(node)
                self._reference[node] = node.run(*self._references_behind(node))
            elif isinstance(node, Dense | Trees) or getattr(node, "contributions", None):
                self._learners.append(node)
                self._reference[node] = _usual_scores(node, given)[None]
        read = list(dict.fromkeys(node.inputs[0] for node in self._learners))
        self._shares = _shares_of_columns(read, table)
        self._runner = Runner(*self._reference, *read, block_values=_BLOCK_VALUES)
        self.usual = self._reference[proba][0]
        """The class probabilities of the reference."""

    def blocks(self, given: Mapping[Node, Any], favoured: Array) -> Iterator[Any]:
        """For one run of rows after another, each column's part in the log-odds of the classes
        that are `favoured`, (n, J). Sparse rows give sparse matrices.
        """
        for rows, outputs in self._runner.blocks(given):
            yield self._parts(dict(zip(self._runner.outputs, outputs, strict=True)), favoured[rows])

    def _references_behind(self, node: Node) -> list[Array]:
        if not all(each in self._reference for each in node.inputs):
            raise CsoptError(
                "This model gives no reasons, since a plugin's graph mixes features with scores. "
                "Have it pass the features through `Dense` or `Trees` first."
            )
        return [self._reference[each] for each in node.inputs]

    def _parts(self, values: Mapping[Node, Any], favoured: Array) -> Any:
        logs = np.log(np.vstack([self.usual, values[self._proba]]))
        change, by_log = through_log_odds(logs.T, np.vstack([favoured[:1], favoured]).T)
        to_logs = Formula("log", self._proba)
        pulls = {self._proba: self._pulls(to_logs, by_log.T[1:], values)[0]}
        for node in reversed(self._steps):
            handed = self._pulls(node, pulls.pop(node), values)
            for each, pull in zip(node.inputs, handed, strict=True):
                pulls[each] = pulls.get(each, 0) + pull
        by_features: dict[Node, Any] = {}
        for node in self._learners:
            (read,) = node.inputs
            by_features[read] = by_features.get(read, 0) + _own(node, values[read], pulls[node])
        if self._table.is_sparse:
            return sum(sparse.csr_array(x) @ self._shares[read] for read, x in by_features.items())
        parts: Any = sum(x @ self._shares[read] for read, x in by_features.items())
        rounding = (change[1:] - parts.sum(axis=1)).clip(-_LARGEST_ROUNDING, _LARGEST_ROUNDING)
        return parts + abs(parts) * (rounding / (abs(parts).sum(axis=1) + 1e-12))[:, None]

    def _pulls(self, node: Node, pull: Array, values: Mapping[Node, Any]) -> list[Array]:
        """From the pull on a step to those on its inputs."""
        now, before = [values[x] for x in node.inputs], [self._reference[x] for x in node.inputs]
        if isinstance(node, Dense):
            return [pull @ node.weights.T]
        if isinstance(node, Concat):
            return np.split(pull, np.cumsum([each.width for each in node.inputs])[:-1], axis=1)
        if isinstance(node, Take):
            return [pull @ _taking(node.columns, node.inputs[0].width)]
        if isinstance(node, Pool):
            runs = (x[0].reshape(-1, node.width, node.size).T for x in (now, before))
            return [(shares_of_change(*runs).T * pull[..., None]).reshape(now[0].shape)]
        pulls = (pull * slope for slope in _secants(node, now, before))
        # An input of one column serves all of them.
        return [
            each.sum(axis=1, keepdims=True) if source.width == 1 else each
            for each, source in zip(pulls, node.inputs, strict=True)
        ]


def _secants(node: Node, now: list[Array], before: list[Array]) -> Iterator[Array]:
    """The mean slopes of an operation, as its inputs move from the reference one after another."""
    with np.errstate(all="ignore"):
        for at, (end, start) in enumerate(zip(now, before, strict=True)):

            def result(value: Array, at: int = at) -> Array:
                return np.asarray(node.run(*now[:at], value, *before[at + 1 :]), dtype=float)

            size = np.where(start == 0, 1.0, abs(start))
            # Where nothing changed, the parts may still be large and cancel.
            end = np.where(abs(end - start) > _SMALLEST_CHANGE * size, end, start + _STEP * size)
            yield (result(end) - result(start)) / (end - start)


def _usual_scores(learner: Any, given: Mapping[Node, Any]) -> Array:
    if isinstance(learner, Dense):
        return learner.centre @ learner.weights + learner.biases
    if isinstance(learner, Trees):
        from csopt._graph.shapley import expected_sums

        return expected_sums(learner.ensemble, learner.width)
    return np.asarray(learner.contributions(*Runner(*learner.inputs).run_block(given))[1])


def _own(learner: Any, features: Any, pull: Array) -> Any:
    """Each feature's part in the change of a learner's scores, weighed by `pull`."""
    if isinstance(learner, Trees):
        from csopt._graph.shapley import shapley_values

        return shapley_values(learner.ensemble, features, pull)
    if isinstance(learner, Dense) and not is_sparse(features):
        return (features - learner.centre) * (pull @ learner.weights.T)
    if isinstance(learner, Dense):
        cells = sparse.coo_array(features)
        slopes = np.einsum("nj,nj->n", pull[cells.row], learner.weights[cells.col])
        return sparse.csr_array((cells.data * slopes, cells.coords), features.shape)
    parts = learner.contributions(features)[0]
    if not is_sparse(parts):
        return np.einsum("nfj,nj->nf", parts, pull)
    cells = sparse.coo_array(parts)
    columns, classes = np.divmod(cells.col, pull.shape[1])
    weighed = cells.data * pull[cells.row, classes]
    return sparse.csr_array((weighed, (cells.row, columns)), features.shape)


def _taking(columns: Array, width: int) -> Any:
    """The matrix whose row for each of `columns` has a 1 there."""
    starts = np.arange(len(columns) + 1)
    return sparse.csr_array((np.ones(len(columns)), columns, starts), (len(columns), width))


def _shares_of_columns(features: Sequence[Node], table: Node) -> dict[Node, Any]:
    """(features, columns). A feature that is made from several is shared evenly among them."""
    sources = {table: _taking(np.arange(table.width), table.width)}
    for node in in_order(*features, given=[table]):
        behind = [sources.get(each) for each in node.inputs]
        if isinstance(node, Opaque) and node.sources:
            each = _taking(np.fromiter(chain(*node.sources), int), table.width)
            owners = np.arange(node.width).repeat([len(made) for made in node.sources])
            sources[node] = _taking(owners, node.width).T @ each
        elif node is not table and behind and all(each is not None for each in behind):
            sources[node] = sparse.csr_array(_sources_of(node, behind))
    marks = {node: sparse.csr_array(sources[node] != 0, dtype=float) for node in features}
    return {
        node: sparse.diags_array(1 / np.maximum(each.sum(axis=1), 1)) @ each
        for node, each in marks.items()
    }


def _sources_of(node: Node, behind: list[Any]) -> Any:
    if isinstance(node, Take | Rescaled):
        return behind[0][node.columns]
    if isinstance(node, Concat):
        return sparse.vstack(behind)
    if isinstance(node, Dense):
        return sparse.csr_array(abs(node.weights.T)) @ behind[0]
    places = np.arange(node.width)
    return sum(each[places * (each.shape[0] > 1)] for each in behind)
