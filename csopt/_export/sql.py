"""A program as one SELECT, in steps that each add the values which later ones share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from csopt._base import limits
from csopt._base.errors import CsoptError, choices_hint
from csopt._data.table.numeric import LARGEST
from csopt._export.columns import OPEN_YEARS, codes_by_spelling
from csopt._export.deciding import Program
from csopt._export.dialects import DIALECTS, Dialect, quoted
from csopt._export.graph import Node, Split, call

# SQLite's parser nests 100 symbols, its expressions 1,000 levels and its functions 127 arguments.
_DEEPEST, _LONGEST = 8, 40
_READ_THE_TABLE = {"copy", "cell", "text", "position"}
_STAND_ALONE = {*_READ_THE_TABLE, "trees", "place"}
_REPEAT_ARGUMENTS = {
    "number",
    "date",
    "code",
    "pick",
    "choose",
    "argmin",
    "trees",
    "place",
    "single",
}
_TEMPLATES = {
    **{op: f"({{}} {op.upper()} {{}})" for op in "+ - * / < <= > >= = and or".split()},  # noqa: SIM905
    "abs": "abs({})",
    "exp": "exp({})",
    "log": "ln({})",
    "pow": "power({}, {})",
    "only_if": "(CASE WHEN {} THEN {} END)",
    "key": "coalesce(nullif(rtrim({0}, '. '), ''), {0})",
    "missing": "({} IS NULL)",
    "filled": "coalesce({}, {})",
    # Veltkamp's splitting rounds to float32, which SQLite lacks and PostgreSQL may overflow.
    "single": f"CASE WHEN abs({{0}}) > {LARGEST} THEN sign({{0}}) * {LARGEST} "
    f"WHEN abs({{0}}) <= {2.0**-150} THEN 0 "
    "ELSE {0} * 536870913 - ({0} * 536870913 - {0}) END",
    "position": "row_number() OVER ()",
}


class _Sql(NamedTuple):
    text: str
    needs: frozenset[int] = frozenset()
    """The computed columns in it."""
    depth: int = 0


def to_sql(
    program: Program, dialect: str | None, table: str | None, schema: str | None, ids: Sequence[str]
) -> str:
    if dialect not in DIALECTS or not table:
        hint = f" {choices_hint(dialect, DIALECTS)}" if dialect and table else ""
        raise CsoptError(
            "SQL needs the table that holds the rows, and a dialect: sqlite, postgres or duckdb."
            + hint
        )
    results = {
        "decision": call("label", program.decision, data=program.decisions),
        "expected_cost": program.expected_cost,
        **{f"p_{label}": each for label, each in program.proba.items()},
    }
    if clash := next((name for name in ids if name in results), None):
        raise CsoptError(f"The id column {clash!r} has the name of a result; rename it.")
    results = {name: call("copy", data=name) for name in ids} | results
    writer = _Writer(DIALECTS[dialect], [*results.values(), program.position])
    named = [(writer.write(value), f" AS {quoted(name)}") for name, value in results.items()]
    order = writer.write(program.position) if program.position else _Sql("")
    source = ".".join(map(quoted, filter(None, (schema, table))))
    # A step with the table's name would hide it.
    step = "stage_" if table.lower().startswith("step_") else "step_"
    steps = writer.steps(order.needs.union(*(sql.needs for sql, _ in named)))
    sources = [f"{source} AS t", *(f"{step}{at + 1}" for at in range(len(steps)))]
    shared = ",\n".join(
        f"{sources[at + 1]} AS (\n{_select(items, sources[at])}{writer.dialect.fence}\n)"
        for at, items in enumerate(steps)
    )
    last = _select([sql.text + name for sql, name in named], sources[-1])
    return f"WITH {shared}\n{last}{order.text and f' ORDER BY {order.text}'}\n"


def _select(items: Iterable[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(items) + f"\nFROM {source}"


class _Writer:
    def __init__(self, dialect: Dialect, results: list[Any]) -> None:
        self.dialect = dialect
        self._columns: list[tuple[int, _Sql]] = []
        """The step and the expression of each computed column."""
        self._written: dict[Node, _Sql] = {}
        self._names: dict[bytes, str] = {}
        self._uses: Counter[Node] = Counter()
        self._count(results, 1)

    def write(self, value: Any) -> _Sql:
        if not isinstance(value, Node):
            return _Sql(self._literal(value))
        if value not in self._written:
            args = [self.write(each) for each in value.args]
            sql = _Sql(
                self._expression(value, [each.text for each in args]),
                frozenset().union(*(each.needs for each in args)),
                max((each.depth for each in args), default=0) + 1,
            )
            if self._uses[value] > 1 or sql.depth >= _DEEPEST or value.op in _STAND_ALONE:
                step = max((self._columns[at][0] + 1 for at in sql.needs), default=0)
                self._columns.append((step, sql))
                sql = _Sql(f"v{len(self._columns) - 1}", frozenset({len(self._columns) - 1}))
            self._written[value] = sql
        return self._written[value]

    def steps(self, needs: frozenset[int]) -> list[list[str]]:
        """What each step selects: only what a later one needs."""
        steps: list[list[str]] = []
        for step in range(max((each for each, _ in self._columns), default=0), -1, -1):
            remedy = "Train on fewer columns, or export to DuckDB or ONNX."
            limits.check(
                "The query needs {} columns", len(needs), self.dialect.most_columns, remedy
            )
            new = {at: self._columns[at][1] for at in needs if self._columns[at][0] == step}
            items = [f"{new[at].text} AS v{at}" if at in new else f"v{at}" for at in sorted(needs)]
            steps.insert(0, items or ["1 AS v"])
            needs = needs.difference(new).union(*(sql.needs for sql in new.values()))
        return steps

    def _count(self, values: Iterable[Any], times: int) -> None:
        for node in values:
            if isinstance(node, Node):
                if not self._uses[node]:
                    self._count(node.args, 2 if node.op in _REPEAT_ARGUMENTS else 1)
                self._uses[node] += times

    def _literal(self, value: Any) -> str:
        if isinstance(value, float):
            return self.dialect.float(value)
        return str(value).upper() if isinstance(value, int) else self.dialect.text(str(value))

    def _expression(self, node: Node, args: list[str]) -> str:
        dialect, data = self.dialect, node.data
        match node.op:
            case "copy":
                return self._column(data)
            case "cell":
                return dialect.cell.format(self._column(data))
            case "text":
                text = f"trim({dialect.spaced.format(self._column(data.name))})"
                return text if data.case_sensitive else dialect.lower.format(text)
            case "number" | "date":
                return self._read(node.op, args[0], data)
            case "code":
                codes = codes_by_spelling(data, _folded)
                return _case(args[0], ((dialect.text(text), at) for text, at in codes.items()), 0)
            case "pick":
                # The last value also serves all higher codes.
                pairs = ((at, self._literal(x)) for at, x in enumerate(data) if x != data[-1])
                return _case(args[0], pairs, self._literal(data[-1]))
            case "label":
                alike = len(set(map(type, data))) == 1
                labels = [self._literal(each if alike else str(each)) for each in data]
                return _case(args[0], enumerate(labels[:-1]), labels[-1])
            case "choose":
                return _case(args[0], enumerate(args[1:-1]), args[-1])
            case "argmin":
                least, last = _joined(args, ", ", dialect.least), len(args) - 1
                return _case(least, ((args[at], at) for at in range(last)), last)
            case "min" | "max":
                return _joined(args, ", ", dialect.least if node.op == "min" else dialect.greatest)
            case "sum":
                return _joined(args, "\n    + " if len(args) > 2 else " + ")
            case "trees":
                return _joined([self._tree(tree, args)[0] for tree in data], "\n    + ")
            case "where":
                return _when(*args)
            case "checked":
                kind = "text" if node.args[1].op == "text" else "float8"
                return _when(args[0], args[1], dialect.fail.format(dialect.text(data), kind))
            case "place":
                saving, position, *groups = args
                order = f"PARTITION BY {', '.join(groups)} ORDER BY {saving} DESC, {position}"
                return f"row_number() OVER ({order})"
        return _TEMPLATES[node.op].format(*args)

    def _column(self, name: str) -> str:
        if (other := self._names.setdefault(self.dialect.identity(name), name)) != name:
            raise CsoptError(
                f"To {self.dialect.name}, the columns {other!r} and {name!r} have the same name. "
                "Rename one and train again."
            )
        # Without the table's alias, SQLite would take an unknown column for a text.
        return f"t.{quoted(name)}"

    def _read(self, kind: str, cell: str, name: str) -> str:
        """Words are missing values. Digits in a form that only csopt can read stop the query."""
        d = self.dialect
        if kind == "date":
            years = ", ".join(map(d.text, OPEN_YEARS))
            cases = {f"substr({{0}}, 1, 4) IN ({years})": "NULL", d.is_date: d.days}
        else:
            cases = {d.is_number: d.number, "{0} = 'TRUE'": "1.0", "{0} = 'FALSE'": "0.0"}
        cases[f"{{0}} IS NULL OR {d.is_word} OR {{0}} = '#DIV/0!'"] = "NULL"
        whens = " ".join(f"WHEN {test} THEN {then}" for test, then in cases.items()).format(cell)
        form = "dates like 2024-01-31" if kind == "date" else "numbers like -1234.5"
        fault = d.text(f"csopt: column {name} must hold {form} but has ")
        return f"CASE {whens} ELSE {d.fail.format(f'{fault} || {cell}', 'float8')} END"

    def _tree(self, tree: Split | float, args: list[str]) -> tuple[str, int]:
        """With its nesting, which stays low since the deeper side continues the same CASE."""
        if not isinstance(tree, Split):
            return self._literal(tree), 0
        yes, no, test = self._tree(tree.yes, args), self._tree(tree.no, args), tree.test
        takes_missing = tree.missing_is_yes
        if (yes[1], takes_missing) > (no[1], False):
            yes, no, takes_missing = no, yes, test == "<" and not takes_missing
            test = ">=" if test == "<" else "<>"
        value = args[tree.argument]
        condition = f"{value} {test} {self._literal(tree.value)}"
        condition += f" OR {value} IS NULL" * takes_missing
        return _when(condition, yes[0], no[0]), max(yes[1] + 1, no[1])


def _folded(text: str) -> str:
    text = " ".join(text.split())
    return text.rstrip(". ") or text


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
