"""Arithmetic over columns. Python's parser reads it, and nothing but `OPERATIONS` ever runs."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Self

from csopt._base.errors import CsoptError, choices_hint
from csopt._data.io.cells import find_name
from csopt._graph.nodes import apply, ratio

LONGEST, DEEPEST = 1_000, 30
_LARGEST_EXPONENT = 700.0


class Term(NamedTuple):
    """An operation on terms, or a leaf: a `number`, a `column`, or a column that `is` a text."""

    op: str
    args: tuple[Any, ...]

    def walk(self) -> Iterator[Self]:
        yield self
        for each in () if self.op in _LEAVES else self.args:
            yield from each.walk()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(one.args[0] for one in self.walk() if one.op in _NAMED))


class Operation(NamedTuple):
    text: str
    words: str
    compute: Callable[..., Any]
    rank: int = 0
    """How tightly an operator binds. A function has no rank, since it brings its own brackets."""


def _is_true(value: Any) -> Any:
    return apply("abs", value) > 0.0


def _if_known(value: Any, *args: Any) -> Any:
    """A missing value must not pass for "no"."""
    known = reduce(partial(apply, "and"), (apply("abs", each) >= 0.0 for each in args))
    return apply("only_if", known, value)


def _test(op: str) -> Callable[..., Any]:
    return lambda left, right: _if_known(apply(op, left, right), left, right)


def _logic(op: str) -> Callable[..., Any]:
    return lambda left, right: _if_known(apply(op, _is_true(left), _is_true(right)), left, right)


def _choose(condition: Any, yes: Any, no: Any) -> Any:
    return _if_known(apply("where", _is_true(condition), yes, no), condition)


def _log(value: Any) -> Any:
    return apply("log", apply("only_if", value > 0.0, value))


def _exp(value: Any) -> Any:
    return apply("exp", apply("only_if", value < _LARGEST_EXPONENT, value))


def _power(base: Any, exponent: Any) -> Any:
    is_real = (base > 0.0) | apply("=", apply("floor", exponent), exponent)
    is_finite = exponent * _log(apply("abs", base)) < _LARGEST_EXPONENT
    is_sound = is_real & is_finite | apply("=", base, 0.0) & (exponent >= 0.0)
    return apply("pow", apply("only_if", is_sound, base), exponent)


# Each works on arrays and on the nodes of a graph. What has no finite value is missing.
OPERATIONS = {
    "or": Operation("{} or {}", "{} or {}", _logic("or"), 1),
    "and": Operation("{} and {}", "{} and {}", _logic("and"), 2),
    "not": Operation("not {}", "not {}", lambda value: _choose(value, 0.0, 1.0), 3),
    "<": Operation("{} < {}", "{} is below {}", _test("<"), 4),
    "<=": Operation("{} <= {}", "{} is at most {}", _test("<="), 4),
    ">": Operation("{} > {}", "{} is above {}", _test(">"), 4),
    ">=": Operation("{} >= {}", "{} is at least {}", _test(">="), 4),
    "=": Operation("{} == {}", "{} is {}", _test("="), 4),
    "+": Operation("{} + {}", "{} plus {}", partial(apply, "+"), 5),
    "-": Operation("{} - {}", "{} minus {}", partial(apply, "-"), 5),
    "*": Operation("{} * {}", "{} times {}", partial(apply, "*"), 6),
    "/": Operation("{} / {}", "{} divided by {}", ratio, 6),
    "negative": Operation("-{}", "minus {}", partial(apply, "-", 0.0), 7),
    "power": Operation("{} ** {}", "{} to the power {}", _power, 8),
    "min": Operation("min({}, {})", "the lesser of {} and {}", partial(apply, "min")),
    "max": Operation("max({}, {})", "the greater of {} and {}", partial(apply, "max")),
    "abs": Operation("abs({})", "the absolute value of {}", partial(apply, "abs")),
    "log": Operation("log({})", "the natural logarithm of {}", _log),
    "exp": Operation("exp({})", "the exponential of {}", _exp),
    "where": Operation("where({}, {}, {})", "{1} if {0}, otherwise {2}", _choose),
}
_NAMED, _LEAVES = ("column", "is"), ("number", "column", "is")
_FUNCTIONS = [name for name, operation in OPERATIONS.items() if not operation.rank]
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "power"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=", ast.NotEq: "!="},
    **{ast.And: "and", ast.Or: "or", ast.Not: "not", ast.USub: "negative"},
}
_QUOTED = re.compile(r"""(`(?:[^`]|``)*`|'(?:[^']|'')*'|"[^"]*")""")
# As spreadsheets and word processors write them.
_SPELLINGS = {
    r"^\s*=": "",
    r"\^": "**",
    "×": "*",
    "÷": "/",
    "−": "-",
    "<>": "!=",
    r"(?<![<>=!])=(?!=)": "==",
    r"(?i)(^|(?<=[-+*/(,<>=]))\s*if\s*\(": " where(",
}
_GRAMMAR = (
    "A formula has numbers, columns, + - * / ^, min, max, abs, log, exp and "
    "`A if TEST else B`. Put a name with spaces or signs in backticks."
)


class CostFormula(str):
    """A formula as the user wrote it, unless a table turns out to have a column of this name."""

    @staticmethod
    def is_likely(text: str) -> bool:
        return bool(re.search(r"[-+*/^()<>=`%×÷−]| if ", text))

    @classmethod
    def of(cls, term: Term) -> Self:
        return cls(_written(term, in_words=False))

    @cached_property
    def term(self) -> Term:
        return _Parser(self).term

    @cached_property
    def columns(self) -> tuple[str, ...]:
        try:
            return self.term.columns
        except CsoptError:
            return (str(self),)

    def in_words(self) -> str:
        return _written(self.term, in_words=True)

    def among(self, names: Sequence[str]) -> str:
        """The column of this name, or else the formula with its columns spelt as in `names`."""
        if (whole := find_name(self, names)) is not None:
            return whole
        try:
            found = {name: find_name(name, names) for name in self.term.columns}
        except CsoptError as error:
            raise CsoptError(f"{error} Nor is it a column. {choices_hint(self, names)}") from None
        if wrong := [name for name in found if found[name] is None]:
            raise CsoptError(
                f"The formula {str(self)!r} names {wrong[0]!r}, which is not a column that it can "
                f"use. {choices_hint(wrong[0], names)}"
            )
        is_same = all(name == spelt for name, spelt in found.items())
        return self if is_same else CostFormula.of(_renamed(self.term, found))


def evaluate(term: Term, known: Callable[[Term], Any]) -> Any:
    """`known` gives the value of each column, and of any larger term that it has, or else None."""
    if term.op == "number":
        return term.args[0]
    if (value := known(term)) is not None:
        return value
    return OPERATIONS[term.op].compute(*(evaluate(each, known) for each in term.args))


def unknowns(term: Term, outcome: Collection[str]) -> list[Term]:
    """The smallest parts whose expectations give the whole's, if `outcome` is not yet known."""
    if not set(term.columns) & set(outcome):
        return []
    if term.op in _LEAVES:
        return [term]
    inner = [unknowns(each, outcome) for each in term.args]
    is_linear = {
        "*": not all(inner),
        "/": not inner[-1],
        "where": not inner[0],
    }.get(term.op, term.op in ("+", "-", "negative"))
    return [part for parts in inner for part in parts] if is_linear else [term]


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        if len(text) > LONGEST:
            raise self._fault(f"is longer than {LONGEST:,} characters")
        # Quoted names and texts stand aside, so that no respelling reaches into them.
        pieces = _QUOTED.split(text)
        self._quoted = {f"quoted_{at}_": pieces[at] for at in range(1, len(pieces), 2)}
        pieces[1::2] = [f" {name} " for name in self._quoted]
        source = " ".join("".join(pieces).split())
        for pattern, replacement in _SPELLINGS.items():
            source = re.sub(pattern, replacement, source)
        self._source = source.strip()
        if "#" in source:
            raise self._fault("has a #")
        try:
            with warnings.catch_warnings(action="error"):
                tree = ast.parse(self._source, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self._fault("cannot be read") from None
        self.term = self._term(tree.body, 1)

    def _term(self, node: ast.AST, depth: int) -> Term:
        if depth > DEEPEST:
            raise self._fault(f"nests more than {DEEPEST} operations")

        def term(op: str, *nodes: ast.AST) -> Term:
            return Term(op, tuple(self._term(each, depth + 1) for each in nodes))

        def chained(op: str, terms: Sequence[Term]) -> Term:
            if depth + len(terms) > DEEPEST:
                raise self._fault(f"nests more than {DEEPEST} operations")
            return reduce(lambda left, right: Term(op, (left, right)), terms)

        written = ast.get_source_segment(self._source, node) or ""
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return Term("number", (float(value),))
            case ast.Name() | ast.Attribute() if re.fullmatch(r"[\w.]+", written):
                if (name := self._quoted.get(written, f"`{written}`"))[0] != "`":
                    raise self._fault(f"has the text {name}, which only == and != take")
                return Term("column", (name[1:-1].replace("``", "`"),))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._term(operand, depth + 1)
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return term(_OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return term(_OPERATORS[type(op)], left, right)
            case ast.BoolOp(op, values):
                return chained(_OPERATORS[type(op)], term("", *values).args)
            case ast.IfExp(test, yes, no):
                return term("where", test, yes, no)
            case ast.Compare(left, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                sides = zip(ops, [left, *rest], rest, strict=False)
                return chained("and", [self._test(*each, depth + 1) for each in sides])
            case ast.Call(ast.Name(name), args, []) if (call := name.lower()) in _FUNCTIONS:
                if call in ("min", "max") and len(args) > 1:
                    return chained(call, term("", *args).args)
                if len(args) != OPERATIONS[call].text.count("{}"):
                    raise self._fault(f"gives {call} {len(args)} values")
                return term(call, *args)
        for name, quoted in self._quoted.items():
            written = written.replace(name, quoted)
        raise self._fault(f"cannot hold {written[:60]!r}")

    def _test(self, operator: ast.cmpop, left: ast.expr, right: ast.expr, depth: int) -> Term:
        op = _OPERATORS[type(operator)]
        if op == "!=":
            return Term("not", (self._test(ast.Eq(), left, right, depth),))
        for column, other in ((left, right), (right, left)) if op == "=" else ():
            text = self._quoted.get(getattr(other, "id", ""), "`")
            if text[0] != "`" and (named := self._term(column, depth)).op == "column":
                return Term("is", (*named.args, text[1:-1].replace(2 * text[0], text[0])))
        return Term(op, (self._term(left, depth), self._term(right, depth)))

    def _fault(self, what: str) -> CsoptError:
        shown = self._text if len(self._text) <= 120 else f"{self._text[:117]}..."
        return CsoptError(f"The formula {str(shown)!r} {what}. {_GRAMMAR}")


def _renamed(term: Term, names: dict[str, Any]) -> Term:
    if term.op in _LEAVES:
        return Term(term.op, (names.get(term.args[0], term.args[0]), *term.args[1:]))
    return Term(term.op, tuple(_renamed(each, names) for each in term.args))


def _written(term: Term, in_words: bool, least: int = 0) -> str:
    """`least` is the lowest rank that stands here without brackets."""
    if term.op == "number":
        return f"{term.args[0]:,.10g}" if in_words else repr(term.args[0]).removesuffix(".0")
    if term.op in _NAMED:
        name = term.args[0] if in_words else "`" + term.args[0].replace("`", "``") + "`"
        if term.op == "column":
            return str(name)
        operation, args = OPERATIONS["="], [name, "'" + term.args[1].replace("'", "''") + "'"]
    else:
        operation = OPERATIONS[term.op]
        ranks = [operation.rank + (term.op == "power" or operation.rank == 4)]
        ranks = [max(rank, in_words) for rank in (*ranks, *[operation.rank + 1] * 2)]
        args = [_written(each, in_words, at) for each, at in zip(term.args, ranks, strict=False)]
    text = (operation.words if in_words else operation.text).format(*args)
    return f"({text})" if operation.rank < least and (in_words or operation.rank) else text
