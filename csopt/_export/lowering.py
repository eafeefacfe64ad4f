"""From a graph's matrices to an expression for each of their columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from csopt._export.cells import Checked, Codes, Numbers, Timestamps
from csopt._export.scalars import Scalar, Scalars, Value, is_test
from csopt._graph.lookups import Find, Pick
from csopt._graph.nodes import LARGEST, Concat, Dense, Formula, Node, Pool, Take
from csopt._graph.runner import in_order
from csopt._graph.trees import Trees
from csopt.protocols import Array


class Split(NamedTuple):
    """A tree's branch, on one of the tests that are the arguments of a scalar `trees`."""

    test: int
    yes: Split | float
    no: Split | float


def count_terms(output: Node) -> tuple[int, int]:
    """Roughly how many terms a query would spell out, and how many different operands they have."""
    nodes = in_order(output)
    trees = [node.ensemble for node in nodes if isinstance(node, Trees)]
    n_weights = sum(np.count_nonzero(node.weights) for node in nodes if isinstance(node, Dense))
    n_entries = sum(len(node.entries) for node in nodes if isinstance(node, Pick))
    n_cuts = len(np.unique(np.concatenate([[], *(each.thresholds for each in trees)])))
    return int(n_weights + n_entries + sum(x.leaves.size for x in trees)), int(n_weights + n_cuts)


class Lowering(Scalars):
    def columns(self, *outputs: Node) -> list[list[Value]]:
        done: dict[Node, list[Value]] = {}
        for node in in_order(*outputs):
            done[node] = self._node(node, *(done[each] for each in node.inputs))
        return [[self.number(each) for each in done[node]] for node in outputs]

    def text(self, name: str, case_sensitive: bool) -> Scalar:
        return self.make("text" if case_sensitive else "lower_text", data=name)

    def _node(self, node: Node, *inputs: list[Any]) -> list[Any]:
        make, first = self.make, inputs[0] if inputs else []
        match node:
            case Codes():
                keys = (make("key", self.text(x.name, x.case_sensitive)) for x in node.columns)
                return [
                    make("code", *x, data=own) for *x, own in zip(keys, node.columns, strict=True)
                ]
            case Numbers():
                cells = [make("cell", data=name) for name in node.names]
                return [
                    make("number", *each, data=each[0].data)
                    for each in zip(cells, *inputs, strict=True)
                ]
            case Timestamps():
                cells = [
                    make("iso", make("date_cell", data=name), data=name) for name in node.names
                ]
                return [make(part, x, data=x.data) for part in ("clock", "offset") for x in cells]
            case Checked():
                value = self.number(first[0])
                return [make("checked", self.formula("missing", value), value, data=node.fault)]
            case Take():
                return [first[at] for at in node.columns]
            case Concat():
                return [each for part in inputs for each in part]
            case Formula():
                given = iter(inputs)
                args = [
                    next(given) if isinstance(x, Node) else x.ravel().tolist() for x in node.args
                ]
                return [
                    self.formula(node.op, *(x[at % len(x)] for x in args))
                    for at in range(node.width)
                ]
            case Dense():
                is_narrow = node.width <= 2
                outputs = zip(node.weights.T, node.biases.tolist(), strict=True)
                return [self._weighed(first, weights, bias, is_narrow) for weights, bias in outputs]
            case Pool():
                return [
                    self._pooled(first[at : at + node.size])
                    for at in range(0, len(first), node.size)
                ]
            case Pick():
                return [self._picked(*each) for each in zip(first, node.tables, strict=True)]
            case Find():
                return [
                    make("find", *x, data=keys) for *x, keys in zip(*inputs, node.keys, strict=True)
                ]
            case Trees():
                return [self._trees(node, first, output) for output in range(node.width)]
        return first

    def _picked(self, code: Value, table: Array) -> Value:
        if not isinstance(code, Scalar) or np.ptp(table) == 0:
            return float(table[-1 if isinstance(code, Scalar) else min(int(code), len(table) - 1)])
        return self.make("pick", code, data=tuple(table.tolist()))

    def _weighed(
        self, values: Sequence[Value], weights: Array, bias: float, is_narrow: bool
    ) -> Value:
        """All that depends on one category becomes one term, unless that repeats long tables."""
        terms: list[Value] = []
        tables: dict[Scalar, list[Array]] = {}
        for at in np.flatnonzero(weights).tolist():
            value: Any = values[at]
            op = getattr(value, "op", None)
            if op == "=" and value.args[0].op == "code" and isinstance(value.args[1], float):
                table = np.arange(value.args[1] + 2) == value.args[1]
                tables.setdefault(value.args[0], []).append(table * weights[at])
            elif op == "pick" and is_narrow:
                tables.setdefault(value.args[0], []).append(np.array(value.data) * weights[at])
            else:
                terms.append(self.formula("*", value, _short(weights[at], 12)))
        for code, parts in tables.items():
            size = max(map(len, parts))
            table = np.sum([part.take(np.arange(size), mode="clip") for part in parts], axis=0)
            terms.append(self._picked(code, np.array([_short(each, 12) for each in table])))
        return self.total([*terms, _short(bias, 12)])

    def _pooled(self, scores: Sequence[Value]) -> Value:
        if len(scores) == 1:
            return scores[0]
        top = self.formula("max", *scores)
        powers = (self.formula("exp", self.formula("-", each, top)) for each in scores)
        return self.formula("+", top, self.formula("log", self.total(powers)))

    def _trees(self, node: Trees, features: Sequence[Value], output: int) -> Value:
        trees, tests = node.ensemble, dict[Value, int]()

        def branch(tree: int, first: int, at: int) -> Split | float:
            if at < 0:
                return _short(trees.leaves[first + tree + ~at, output - trees.outputs[tree]], 8)
            split = first + at
            left, right = (branch(tree, first, child) for child in trees.children[split].tolist())
            value, limit = features[trees.columns[split]], float(trees.thresholds[split])
            test, is_right = self._side(value, limit, trees.gaps_go_right[split])
            yes, no = (right, left) if is_right else (left, right)
            if not isinstance(test, Scalar) or yes == no:
                return yes if test else no
            return Split(tests.setdefault(test, len(tests)), yes, no)

        is_own = (trees.outputs <= output) & (output < trees.outputs + trees.leaves.shape[1])
        firsts, roots = trees.first_splits.tolist(), np.where(trees.n_splits, 0, -1).tolist()
        grown = [
            branch(tree, firsts[tree], roots[tree]) for tree in np.flatnonzero(is_own).tolist()
        ]
        fixed = sum(tree for tree in grown if not isinstance(tree, Split))
        grown = [tree for tree in grown if isinstance(tree, Split)]
        return self.total([self.make("trees", *tests, data=grown) if grown else 0.0, float(fixed)])

    def _side(self, value: Value, limit: float, gap_goes_right: bool) -> tuple[Value, bool]:
        """A test, and whether the rows that pass it go right. A missing value fails any test."""
        if is_test(value):
            return value if 0 <= limit < 1 else float(limit < 0), True
        limit = limit if abs(limit) < 2 * LARGEST else limit * np.inf
        test = self.formula("<=" if gap_goes_right else ">", self.formula("single", value), limit)
        return test, not gap_goes_right


def _short(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
