"""Expressions over one row. A missing value fails every comparison, as NULL and NaN both do."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias


def _operator(op: str, neutral: float | None = None, *, reflected: bool = False) -> Any:
    def apply(node: Node, other: Value) -> Value:
        if other == neutral:
            return node
        if op == "*" and other == 0:
            return 0.0
        return Node(op, (other, node) if reflected else (node, other))

    return apply


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operation. One that is used twice is computed once, and so takes a column in SQL."""

    op: str
    args: tuple[Any, ...] = ()
    data: Any = None

    __array_ufunc__ = None
    __add__, __radd__ = _operator("+", 0), _operator("+", 0, reflected=True)
    __sub__, __rsub__ = _operator("-", 0), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*", 1), _operator("*", 1, reflected=True)
    __truediv__, __rtruediv__ = _operator("/", 1), _operator("/", reflected=True)
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __and__, __or__ = _operator("and"), _operator("or")


Value: TypeAlias = Node | float


class Split(NamedTuple):
    """A tree's branch on an argument of the node `trees`. A leaf is a number."""

    argument: int
    test: str
    """Either `<` or `=`."""
    value: float
    yes: Split | float
    no: Split | float
    missing_is_yes: bool = False


def call(op: str, *args: Any, data: Any = None) -> Node:
    return Node(op, args, data)


def where(condition: Node | bool, yes: Any, no: Any) -> Any:
    if isinstance(condition, Node):
        return call("where", condition, yes, no)
    return yes if condition else no


def total(terms: Iterable[Value]) -> Value:
    kept = [term for term in terms if term != 0] or [0.0]
    return kept[0] if len(kept) == 1 else call("sum", *kept)


def clip(value: Value, low: float, high: float) -> Node:
    """Of a value that is never missing, since runtimes disagree about those."""
    return call("min", call("max", value, low), high)


def checked(value: Any, is_sound: Node, fault: str) -> Node:
    """Stops the query or the session, with the message `fault`, at a row that is not sound."""
    return call("checked", is_sound, value, data=f"csopt: {fault}")
