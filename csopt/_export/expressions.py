"""One scalar as SQL, from the SQL of its arguments."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from csopt._base.errors import CsoptError
from csopt._data.io.cells import MISSING_TEXT
from csopt._export.cells import (
    BOUND_SIGNS,
    COMPACT_DATE,
    OPEN_YEARS,
    Numbers,
    Timestamps,
    Vocabulary,
)
from csopt._export.dialects import Dialect, quoted
from csopt._export.lowering import Split
from csopt._export.scalars import Scalar, may_be_missing
from csopt._graph.nodes import LARGEST

# SQLite's expressions have at most 1,000 levels, and its functions 127 arguments.
_LONGEST = 40
_SECONDS_TO_1970 = 25_569 * 86_400.0
_REPEATING = {
    "number",
    "iso",
    "entity",
    "clock",
    "offset",
    "key",
    "code",
    "pick",
    "find",
    "choose",
    "argmin",
    "place",
    "single",
}
_TEMPLATES = {
    **{op: f"({{}} {op.upper()} {{}})" for op in "+ - * / < <= > >= = and or".split()},  # noqa: SIM905
    **{op: op + "({})" for op in ("abs", "exp", "asinh", "floor")},
    "log": "ln({})",
    "pow": "power({}, {})",
    # To the even neighbour, as NumPy rounds: at this size a double holds whole numbers only.
    "round": f"(({{}} + {3 * 2**51}) - {3 * 2**51})",
    "only_if": "(CASE WHEN {} THEN {} END)",
    "key": "coalesce(nullif(rtrim({0}, '. '), ''), {0}, '')",
    "is_empty": "(coalesce({}, '') = '')",
    "missing": "({} IS NULL)",
    "filled": "coalesce({}, {})",
    # Veltkamp's splitting rounds to float32, which SQLite lacks and PostgreSQL may overflow.
    "single": f"CASE WHEN abs({{0}}) > {LARGEST} THEN sign({{0}}) * {LARGEST} "
    f"WHEN abs({{0}}) <= {2.0**-150} THEN 0.0 "
    "ELSE {0} * 536870913.0 - ({0} * 536870913.0 - {0}) END",
    "whole": "CAST({} AS INTEGER)",
    "position": "row_number() OVER ()",
}


def repeats_arguments(value: Scalar) -> bool:
    return value.op in _REPEATING or (value.op in ("min", "max") and value.may_be_missing)


class Expressions:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.names: dict[bytes, str] = {}
        """The table's columns that have been read."""

    def literal(self, value: Any) -> str:
        if isinstance(value, float):
            return self._dialect.float(value)
        return str(value).upper() if isinstance(value, int) else self._dialect.text(str(value))

    def of(self, value: Scalar, args: list[str]) -> str:
        dialect, op, data, literal = self._dialect, value.op, value.data, self.literal
        match op:
            case "copy":
                return self._column(data)
            case "cell" | "date_cell":
                return getattr(dialect, op).format(self._column(data))
            case "text" | "lower_text":
                text = f"trim({dialect.spaced.format(self._column(data))})"
                return text if op == "text" else dialect.lower.format(text)
            case "iso":
                fields = (f"substr({args[0]}, {place})" for place in ("1, 4", "5, 2", "7, 2"))
                is_compact = dialect.matches.format(args[0], COMPACT_DATE)
                return _when(is_compact, " || '-' || ".join(fields), args[0])
            case "number":
                return self._number(data, *args)
            case "clock" | "offset":
                return self._moment(op, data, *args)
            case "entity":
                return " || chr(31) || ".join(map(self._entity, args))
            case "code":
                return self._code(data, *args)
            case "pick":
                # The last value also serves all higher codes.
                pairs = (
                    (at, literal(x)) for at, x in enumerate(data) if literal(x) != literal(data[-1])
                )
                return _case(args[0], pairs, literal(data[-1]))
            case "find":
                return self._found(data.tolist(), *args)
            case "label":
                alike = len(set(map(type, data))) == 1
                labels = [literal(each if alike else str(each)) for each in data]
                return _case(args[0], enumerate(labels[:-1]), labels[-1])
            case "choose":
                return _case(args[0], enumerate(args[1:-1]), args[-1])
            case "argmin":
                least, last = _joined(args, ", ", dialect.least), len(args) - 1
                return _case(least, ((args[at], at) for at in range(last)), last)
            case "min" | "max":
                extreme = _joined(args, ", ", dialect.least if op == "min" else dialect.greatest)
                # PostgreSQL and DuckDB would skip a missing value.
                gaps = [x for x, arg in zip(args, value.args, strict=True) if may_be_missing(arg)]
                return (
                    _when(" OR ".join(f"{x} IS NULL" for x in gaps), "NULL", extreme)
                    if gaps
                    else extreme
                )
            case "sum":
                return _joined(args, "\n    + " if len(args) > 2 else " + ")
            case "trees":
                return _joined([self._tree(tree, args)[0] for tree in data], "\n    + ")
            case "where":
                return _when(*args)
            case "checked":
                kind = "text" if value.args[1].op.endswith("text") else "float8"
                is_faulty = args[0] if isinstance(value.args[0], Scalar) else "FALSE"
                return _when(
                    is_faulty, dialect.fail.format(literal(f"csopt: {data}"), kind), args[1]
                )
            case "place":
                saving, position, *groups = args
                order = f"PARTITION BY {', '.join(groups)} ORDER BY {saving} DESC, {position}"
                return f"row_number() OVER ({order})"
        return _TEMPLATES[op].format(*args)

    def _column(self, name: str) -> str:
        if (other := self.names.setdefault(self._dialect.identity(name), name)) != name:
            raise CsoptError(
                f"To {self._dialect.name}, the columns {other!r} and {name!r} have the same name. "
                "Rename one and train again."
            )
        # Without the table's alias, SQLite would take an unknown column for a text.
        return f"t.{quoted(name)}"

    def _number(self, name: str, cell: str, listed: str | None = None) -> str:
        d, cases, bare = self._dialect, {}, cell
        if listed:
            cases[f"{listed} OR {d.is_lettered.format(cell)}"] = "NULL"
            bare = f"rtrim(ltrim({cell}, '{BOUND_SIGNS} '), '+')"
        cases[d.is_number.format(bare)] = d.number.format(bare)
        cases |= {f"{cell} = 'TRUE'": "1.0", f"{cell} = 'FALSE'": "0.0"}
        return self._read(cell, cases, Numbers.fault.format(name))

    def _moment(self, part: str, name: str, cell: str) -> str:
        d, years = self._dialect, ", ".join(map(self.literal, OPEN_YEARS))
        clock, instant = d.clock.format(cell), d.instant.format(cell)
        shift, offset = d.float(_SECONDS_TO_1970), f"round(({clock} - {instant}) / 60) * 60"
        cases = {f"substr({cell}, 1, 4) IN ({years})": "NULL"}
        cases[d.is_date.format(cell)] = f"{clock} + {shift}" if part == "clock" else offset
        return self._read(cell, cases, Timestamps.fault.format(name))

    def _read(self, cell: str, cases: dict[str, str], fault: str) -> str:
        d = self._dialect
        cases[f"{cell} IS NULL OR {d.is_word.format(cell)} OR {cell} = '#DIV/0!'"] = "NULL"
        whens = " ".join(f"WHEN {test} THEN {then}" for test, then in cases.items())
        message = f"{d.text(f'csopt: {fault} but has ')} || {cell}"
        return f"CASE {whens} ELSE {d.fail.format(message, 'float8')} END"

    def _entity(self, key: str) -> str:
        """Whatever its type, a whole number is its digits."""
        gaps, digits = ", ".join(map(self.literal, sorted(MISSING_TEXT))), self.literal("\\1")
        bare = f"regexp_replace({key}, '^[+]?0*([1-9][0-9]*|0)([.]0*)?$', {digits})"
        return f"CASE WHEN lower({key}) NOT IN ({gaps}) THEN {bare} END"

    def _code(self, column: Vocabulary, key: str) -> str:
        codes = {text.rstrip(". ") or text: code for text, code in column.folded().items()}
        if self._dialect.name == "sqlite":
            # It stores truth values as 1 and 0.
            truths = {"1": "true", "1.0": "true", "0": "false", "0.0": "false"}
            known = {text.lower(): code for text, code in codes.items()}
            codes = {x: known[word] for x, word in truths.items() if word in known} | codes
        pairs = ((self.literal(x), code) for x, code in codes.items() if code != column.otherwise)
        return _case(key, pairs, column.otherwise)

    def _found(self, keys: list[list[float]], first: str, second: str) -> str:
        outer = []
        for value, own in groupby(
            sorted((*key, at) for at, key in enumerate(keys)), lambda x: x[0]
        ):
            inner = [(self.literal(other), at) for _, other, at in own]
            outer.append(
                (
                    self.literal(value),
                    inner[0][1] if first == second else _case(second, inner, len(keys)),
                )
            )
        return _case(first, outer, len(keys))

    def _tree(self, tree: Split | float, tests: list[str]) -> tuple[str, int]:
        """With its nesting, which stays low since the deeper side continues the same CASE."""
        if not isinstance(tree, Split):
            return self.literal(tree), 0
        yes, no, test = self._tree(tree.yes, tests), self._tree(tree.no, tests), tests[tree.test]
        if yes[1] > no[1]:
            yes, no, test = no, yes, f"{test} IS NOT TRUE"
        return _when(test, yes[0], no[0]), max(yes[1] + 1, no[1])


def _when(condition: str, yes: str, no: str) -> str:
    rest = no.removeprefix("CASE ") if no.startswith("CASE WHEN") else f"ELSE {no} END"
    return f"CASE WHEN {condition} THEN {yes} {rest}"


def _case(key: str, pairs: Iterable[tuple[Any, Any]], otherwise: Any) -> str:
    whens = " ".join(f"WHEN {value} THEN {result}" for value, result in pairs)
    return f"CASE {key} {whens} ELSE {otherwise} END" if whens else str(otherwise)


def _joined(items: list[str], separator: str, function: str = "") -> str:
    if len(items) > _LONGEST:
        groups = (items[at : at + _LONGEST] for at in range(0, len(items), _LONGEST))
        return _joined([_joined(each, separator, function) for each in groups], separator, function)
    return items[0] if len(items) == 1 else f"{function}({separator.join(items)})"
