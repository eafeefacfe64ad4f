"""Expressions over one row, as SQL needs them. Equal ones are made once, and so computed once."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from csopt._graph.nodes import FUNCTIONS, TESTS, apply

_NEUTRAL = {"+": 0.0, "-": 0.0, "*": 1.0, "/": 1.0, "min": math.inf, "max": -math.inf}
_MAY_BE_MISSING = {"only_if", "number", "clock", "offset"}
_NEVER_MISSING = {*TESTS, "code", "find", "checked", "trees"}
_CHOOSE_AN_ARGUMENT = {"min": 0, "max": 0, "filled": 0, "where": 1, "only_if": 1}
# PostgreSQL stops where a result underflows, and these may yet be multiplied.
_LEAST_EXPONENT = -200.0


@dataclass(frozen=True, eq=False, repr=False)
class Scalar:
    op: str
    args: tuple[Any, ...] = ()
    data: Any = None
    may_be_missing: bool = False
    is_single: bool = False
    """Whether float32 holds all its values."""


Value: TypeAlias = Scalar | float


class Scalars:
    """Makes them, in their simplest form."""

    def __init__(self) -> None:
        self._made: dict[Any, Scalar] = {}

    def make(self, op: str, *args: Any, data: Any = None) -> Scalar:
        key = op, args, data if isinstance(data, str) or op == "pick" else id(data)
        if key not in self._made:
            values = data if op == "pick" else args[_CHOOSE_AN_ARGUMENT.get(op, 0) :]
            gaps = [may_be_missing(each) for each in values]
            has_gaps = op not in _NEVER_MISSING and (all if op == "filled" else any)(gaps)
            is_chosen = op in (*_CHOOSE_AN_ARGUMENT, "pick") and all(map(is_single, values))
            traits = (
                has_gaps or op in _MAY_BE_MISSING,
                is_chosen or op in (*TESTS, "single", "code"),
            )
            self._made[key] = Scalar(op, args, data, *traits)
        return self._made[key]

    def formula(self, op: str, *args: Value) -> Value:
        """One cell of a `Formula`."""
        if not any(isinstance(each, Scalar) for each in args):
            return float(apply(op, *args))
        if op in ("+", "*", "and", "or", "min", "max") and not isinstance(args[0], Scalar):
            args = args[::-1]
        if (simpler := self._simpler(op, *args)) is not None:
            return simpler
        n_tests = {"where": 1, "only_if": 1, "and": 2, "or": 2}.get(op, 0)
        cast = (self.test(x) if at < n_tests else self.number(x) for at, x in enumerate(args))
        return self.make(op, *cast)

    def total(self, terms: Iterable[Value]) -> Value:
        kept = [self.number(term) for term in terms if term != 0] or [0.0]
        return kept[0] if len(kept) == 1 else self.make("sum", *kept)

    def test(self, value: Value) -> Value:
        return value if is_test(value) else self.formula(">", self.formula("abs", value), 0.0)

    def number(self, value: Value) -> Value:
        return self.make("where", value, 1.0, 0.0) if is_test(value) else value

    def _simpler(self, op: str, first: Any, *rest: Any) -> Value | None:
        formula = self.formula
        last: Any = rest[-1] if rest else None
        is_fixed = isinstance(last, float)
        if len(rest) == 1 and is_fixed and last == _NEUTRAL.get(op):
            return first
        match op:
            case "*" if is_fixed and is_test(first):
                return formula("where", first, last, 0.0)
            case "*" if last == 0 and not first.may_be_missing:
                return 0.0
            case "and" | "or" if is_fixed:
                return self.test(first) if bool(last) == (op == "and") else float(bool(last))
            case "where" | "only_if" if isinstance(first, float):
                return rest[0] if first else (*rest, math.nan)[1]
            case "filled" | "missing" if not may_be_missing(first):
                return first if op == "filled" else 0.0
            case "single" if first.is_single:
                return first
            case "<" | "<=" | ">" | ">=" if is_fixed and math.isinf(last):
                is_met = FUNCTIONS[op](0, last)
                return formula(">=", formula("abs", first), 0.0) if is_met else 0.0
            case "<" | "<=" | ">" | ">=" if is_fixed and first.is_single and is_single(last):
                return self._compared(op, self.number(first), last)
            case "exp":
                return self.make(op, formula("max", first, _LEAST_EXPONENT))
            case "pow":
                size = formula("max", formula("abs", first), 1e-300)
                is_tiny = formula("<", formula("*", last, formula("log", size)), _LEAST_EXPONENT)
                return self.make(
                    op, formula("where", is_tiny, 0.0, first), formula("where", is_tiny, 1.0, last)
                )
        return None

    def _compared(self, op: str, value: Value, limit: float) -> Scalar:
        if op in (">", "<=") and not limit.is_integer():
            op, limit = {">": ">=", "<=": "<"}[op], just_above(limit)
        return self.make(op, value, threshold(limit))


def is_test(value: Value) -> bool:
    return isinstance(value, Scalar) and value.op in TESTS


def may_be_missing(value: Any) -> bool:
    return value.may_be_missing if isinstance(value, Scalar) else value != value


def is_single(value: Any) -> bool:
    if isinstance(value, Scalar):
        return value.is_single
    return value != value or (abs(value) < 1e38 and float(np.float32(value)) == value)


def just_above(value: float) -> float:
    return float(np.nextafter(np.float32(value), np.float32(np.inf)))


def threshold(value: float) -> float:
    """A short number that has the same float32 numbers below it, even if it is parsed badly."""
    if value.is_integer():
        return value
    return float(f"{(value + float(np.nextafter(np.float32(value), -np.inf))) / 2:.10g}")
