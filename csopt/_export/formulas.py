"""Cost formulas. A step that is not finite gives a missing value, as it does in NumPy here."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from csopt._data.table.formula import Formula, Term, evaluate
from csopt._export.columns import Columns
from csopt._export.graph import Node, Value, call, checked, clip

_LARGEST_EXPONENT = 700.0


def amount_of(term: Term, columns: Columns, given: Mapping[Term, Value]) -> Value:
    """`given` are the values of the parts that are known only afterwards."""

    def known(part: Term) -> Any:
        if part in given:
            return given[part]
        if not part.columns:
            return float(evaluate(part, lambda _: None))
        readers: dict[str, Any] = {"column": columns.number, "is": columns.equals}
        return readers[part.op](*part.args) if part.op in readers else None

    value = evaluate(term, known, _apply)
    name = term.args[0] if term.op == "column" else Formula.of(term)
    fault = f"the cost {name} needs a finite number in every row"
    return checked(value, _is_present(value), fault) if isinstance(value, Node) else value


def _apply(op: str, *args: Any) -> Node:
    first, last = args[0], args[-1]
    only_if = partial(call, "only_if")
    match op:
        case "+" | "-" | "*" | "abs":
            return call(op, *args)
        case "negative":
            return call("-", 0.0, first)
        case "/":
            return call(op, first, only_if(_is_true(last), last))
        case "log":
            return call(op, only_if(call(">", first, 0.0), first))
        case "exp":
            bounded = clip(first, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)
            return only_if(call("<", first, _LARGEST_EXPONENT), call(op, bounded))
        case "power":
            is_whole = not isinstance(last, Node) and last.is_integer()
            is_real = _is_true(first) if is_whole else call(">", first, 0.0)
            is_real |= call("=", first, 0.0) & call(">=", last, 0.0)
            return call("pow", only_if(is_real, first), last)
        case "where":
            return only_if(_is_present(first), call(op, _is_true(first), *args[1:]))
        case "min" | "max":
            value = call(op, *args)
        case "not":
            value = call("where", _is_true(first), 0.0, 1.0)
        case _:
            sides = map(_is_true, args) if op in ("and", "or") else args
            value = call("where", call(op, *sides), 1.0, 0.0)
    return only_if(_is_present(first) & _is_present(last), value)


def _is_present(value: Value) -> Node:
    return call(">=", call("abs", value), 0.0)


def _is_true(value: Value) -> Node:
    return call(">", call("abs", value), 0.0)
