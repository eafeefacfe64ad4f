"""The operations of a prediction. Each takes matrices and gives one, with a row for each row.

NaN is a missing value. Arithmetic is in double precision, and rounding is an operation.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from csopt._base.matrices import is_sparse
from csopt.protocols import Array

LARGEST = 1e30
"""Of a single-precision value. It leaves room for sums, since float32 ends at 3.4e38."""


def _operator(op: str, neutral: float = np.nan, *, reflected: bool = False) -> Any:
    def method(node: Node, other: Value) -> Node:
        if not isinstance(other, Node) and np.all(other == neutral):
            return node
        return Formula(op, other, node) if reflected else Formula(op, node, other)

    return method


class Node:
    """A matrix that is computed from others, with a row for each row to be decided.

    ``+ - * /``, ``< <= > >=``, ``&`` and ``|`` work cell by cell, with another node, a number,
    or an array that has a number for each column. ``node[:, [2, 0]]`` takes columns.

    Attributes
    ----------
    width : int
        The number of columns.
    is_sparse : bool
        Whether the rows are sparse. Then take columns first, or go straight to `Dense` or `Trees`.
    """

    is_sparse = False

    def __init__(self, width: int, *inputs: Node) -> None:
        self.width, self.inputs = width, inputs

    def run(self, *values: Any) -> Any:
        """The matrix, from those of `inputs`."""
        raise NotImplementedError

    def __getitem__(self, key: tuple[slice, Sequence[int] | Array]) -> Node:
        columns = np.asarray(key[1], dtype=np.intp)
        is_whole = len(columns) == self.width and (columns == np.arange(self.width)).all()
        return self if is_whole and not self.is_sparse else Take(self, columns)

    __array_ufunc__ = None
    __add__, __radd__ = _operator("+", 0), _operator("+", 0, reflected=True)
    __sub__, __rsub__ = _operator("-", 0), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*", 1), _operator("*", 1, reflected=True)
    __truediv__, __rtruediv__ = _operator("/", 1), _operator("/", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __and__, __or__ = _operator("and"), _operator("or")
    __rand__, __ror__ = __and__, __or__


Value: TypeAlias = Node | float | Array


class Input(Node):
    """What the caller supplies."""

    def __init__(self, width: int, *, is_sparse: bool = False) -> None:
        super().__init__(width)
        self.is_sparse = is_sparse


class Take(Node):
    """Some columns, in any order and any number of times. Sparse rows become dense."""

    columns: Array

    def __init__(self, source: Node, columns: Array) -> None:
        if isinstance(source, Take):
            columns, source = source.columns[columns], source.inputs[0]
        super().__init__(len(columns), source)
        self.columns = columns

    def run(self, values: Any) -> Array:
        if is_sparse(values):
            return values[:, self.columns].toarray()
        return values.take(self.columns, axis=1)


class Rescaled(Node):
    """Some columns of sparse rows, each over its divisor. The rows stay sparse."""

    is_sparse = True

    def __init__(self, source: Node, columns: Array, divisors: Array) -> None:
        super().__init__(len(columns), source)
        self.columns, self.divisors = columns, divisors

    def run(self, values: Any) -> Any:
        values = values.copy() if self.width == values.shape[1] else values[:, self.columns]
        values.data /= self.divisors[values.indices]
        return values


class Concat(Node):
    def __init__(self, parts: Sequence[Node]) -> None:
        super().__init__(sum(part.width for part in parts), *parts)

    def run(self, *values: Array) -> Array:
        return np.concatenate(values, axis=1)


def concat(parts: Sequence[Node]) -> Node:
    """The columns of several nodes, side by side.

    Parameters
    ----------
    parts : list of Node

    Returns
    -------
    Node
    """
    parts = [part for part in parts if part.width] or parts[:1]
    return parts[0] if len(parts) == 1 else Concat(parts)


def _double(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *args: function(*args, dtype=float)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": _double(np.add),
    "-": _double(np.subtract),
    "*": _double(np.multiply),
    "/": _double(np.divide),
    "pow": _double(np.power),
    "exp": _double(np.exp),
    "log": _double(np.log),
    "asinh": _double(np.arcsinh),
    "abs": np.abs,
    "floor": np.floor,
    "round": np.rint,
    "min": lambda *args: reduce(np.minimum, args),
    "max": lambda *args: reduce(np.maximum, args),
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "=": np.equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "missing": np.isnan,
    "where": np.where,
    "only_if": lambda test, values: np.where(test, values, np.nan),
    "filled": lambda values, filler: np.where(np.isnan(values), filler, values),
    "single": lambda values: np.minimum(np.maximum(values, -LARGEST), LARGEST, dtype=np.float32),
}
TESTS = frozenset({"<", "<=", ">", ">=", "=", "and", "or", "missing"})


class Formula(Node):
    """One operation, cell by cell.

    A missing value fails every comparison, and makes the result of arithmetic missing. Databases
    stop at a division by zero or the log of zero, so guard those with ``only_if``.

    Parameters
    ----------
    op : str
        ``+ - * / pow exp log asinh abs floor round min max``; the tests ``< <= > >= = and or
        missing``, which count as 1 and 0; ``where`` (test, yes, no); ``only_if`` (test, value),
        which is otherwise missing; ``filled`` (value, filler); or ``single``, to round to float32.
    *args : Node, float or array
        At least one is a node. A number, or a node of one column, serves every column.
    """

    def __init__(self, op: str, *args: Value) -> None:
        if op not in FUNCTIONS:
            raise ValueError(f"There is no operation {op!r}. Use one of {', '.join(FUNCTIONS)}.")
        self.op, self._function = op, FUNCTIONS[op]
        # As an array a number keeps its precision beside float32 values.
        self.args: list[Any] = [x if isinstance(x, Node) else np.asarray(x) + 0.0 for x in args]
        self._places = [at for at, x in enumerate(args) if isinstance(x, Node)]
        widths = {x.width if isinstance(x, Node) else x.size for x in self.args} - {1}
        if len(widths) > 1:
            raise ValueError(f"The arguments of {op!r} have {sorted(widths)} columns.")
        super().__init__(max(widths, default=1), *(self.args[at] for at in self._places))

    def run(self, *values: Array) -> Array:
        args = self.args.copy()
        for at, value in zip(self._places, values, strict=True):
            args[at] = value
        return self._function(*args)


def apply(op: str, *args: Any) -> Any:
    """A `Formula` of nodes, or at once the result for arrays. So one rule serves both."""
    if any(isinstance(each, Node) for each in args):
        return Formula(op, *args)
    with np.errstate(all="ignore"):
        return FUNCTIONS[op](*args)


def clip(values: Any, low: Value, high: Value) -> Any:
    return apply("min", apply("max", values, low), high)


def ratio(above: Any, below: Any) -> Any:
    """Missing where the divisor is 0."""
    return apply("/", above, apply("only_if", apply("abs", below) > 0.0, below))


def width_of(values: Any) -> int:
    return int(values.width if isinstance(values, Node) else values.shape[1])


def columns_of(values: Any) -> list[Any]:
    return [values[:, [at]] for at in range(width_of(values))]


def row_sums(values: Any) -> Any:
    if isinstance(values, Node):
        return Dense(values, np.ones((values.width, 1)))
    return values.sum(axis=1, keepdims=True)


class Dense(Node):
    """``features @ weights + biases``: a linear model, or a layer of a network.

    Parameters
    ----------
    features : Node
    weights : array of shape (features.width, n_outputs)
    biases : float or array of shape (n_outputs,), default=0
    centre : array of shape (features.width,), default=None
        For a model's first layer, the average training row, from which reasons are measured.
        By default they are measured from zeros.
    """

    def __init__(
        self, features: Node, weights: Array, biases: Any = 0.0, centre: Array | None = None
    ) -> None:
        if len(weights) != features.width:
            raise ValueError(f"{len(weights)} rows of weights meet {features.width} columns.")
        super().__init__(weights.shape[1], features)
        self.weights = np.asarray(weights, dtype=float)
        self.biases = np.zeros(self.width) + biases
        self.centre = np.zeros(features.width) if centre is None else centre

    def run(self, values: Any) -> Array:
        sums = values @ self.weights
        sums += self.biases
        return sums


def mixed(values: Node, weights: Array, biases: Any = 0.0) -> Dense:
    """A `Dense` of these values, joined with the one that gave them if that saves work."""
    if not isinstance(values, Dense) or weights.shape[1] >= values.width:
        return Dense(values, weights, biases)
    joined = values.weights @ weights, values.biases @ weights + biases
    return Dense(values.inputs[0], *joined, values.centre)


class Pool(Node):
    """The log of the summed exponentials of each run of neighbouring columns.

    Parameters
    ----------
    scores : Node
    size : int
        The number of columns in a run.
    """

    def __init__(self, scores: Node, size: int) -> None:
        super().__init__(scores.width // size, scores)
        self.size = size

    def run(self, scores: Array) -> Array:
        if self.size == 1:
            return scores
        if self.size == 2:
            return np.logaddexp(scores[:, ::2], scores[:, 1::2])
        runs = scores.reshape(len(scores), self.width, self.size)
        top = runs.max(axis=2)
        return top + np.log(np.exp(runs - top[..., None]).sum(axis=2))


class Opaque(Node):
    """Python that the graph cannot look into. It runs, but an export refuses it by `name`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        width: int,
        *inputs: Node,
        sources: Sequence[Sequence[int]] | None = None,
        contributions: Callable[[Any], tuple[Any, Array]] | None = None,
    ) -> None:
        """A feature has `sources`: for each of its columns, the table's that it is made from. They
        are empty if it works cell by cell.

        A learner has none, and may have the `contributions` of `protocols.Model`.
        """
        super().__init__(width, *inputs)
        self.name, self._function = name, function
        self.sources, self.contributions = sources, contributions

    def run(self, *values: Any) -> Any:
        return self._function(*values)
