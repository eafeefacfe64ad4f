"""A program as one SELECT, in steps that each add the values which later ones share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from csopt._base import limits
from csopt._base.errors import CsoptError, choices_hint
from csopt._decide.fitted_limits import FORBIDDEN
from csopt._export.columns import Reader
from csopt._export.deciding import Program
from csopt._export.dialects import DIALECTS, Dialect, quoted
from csopt._export.expressions import Expressions, repeats_arguments
from csopt._export.history import JOINED, joining_steps
from csopt._export.lowering import Lowering, count_terms
from csopt._export.scalars import Scalar, Value
from csopt._graph.nodes import TESTS

_MOST_TERMS = 200_000
# SQLite compares each with all the others before it runs a query.
_MOST_OPERANDS_IN_SQLITE = 50_000
_SMALLER = (
    "Export it with --format onnx, or train a smaller one: backend=xgboost, backend=linear or "
    "backend=scorecard, which can learn from this run with backend.teacher=RUN."
)
# SQLite's parser nests only 100 symbols.
_DEEPEST = 8
_STAND_ALONE = {"copy", "cell", "date_cell", "text", "lower_text", "position", "trees", "place"}


class SourceTable(NamedTuple):
    """What a query reads."""

    table: str | None
    schema: str | None
    ids: Sequence[str]
    group: tuple[str, bool] | None
    """The column within whose values a capacity holds, and whether its case matters."""
    past: Mapping[str, str]
    """The names of the tables that hold the history and the events."""


class _Sql(NamedTuple):
    text: str
    needs: frozenset[int] = frozenset()
    """The computed columns in it."""
    depth: int = 0


def to_sql(program: Program, reader: Reader, dialect: str | None, read: SourceTable) -> str:
    table, schema, ids, *_ = read
    if dialect not in DIALECTS or not table:
        hint = f" {choices_hint(dialect, DIALECTS)}" if dialect and table else ""
        raise CsoptError(
            "SQL needs the table that holds the rows, and a dialect: sqlite, postgres or duckdb."
            + hint
        )
    n_terms, n_operands = count_terms(program.ranked)
    limits.check("The query would have {} terms", n_terms, _MOST_TERMS, _SMALLER)
    if dialect == "sqlite":
        what = "The query would have {} weights and cuts"
        limits.check(what, n_operands, _MOST_OPERANDS_IN_SQLITE, _SMALLER)
    scalars = Lowering()
    results, position = _results(scalars, program, read.group)
    _check_names(DIALECTS[dialect], ids, list(results))
    results = {name: scalars.make("copy", data=name) for name in ids} | results
    language = DIALECTS[dialect]

    def relation(name: str) -> str:
        return ".".join(map(quoted, filter(None, (schema, name))))

    if not read.past:
        return _Query(language, results, relation(table), position).text()
    if dialect == "sqlite":
        raise CsoptError("Summaries of the past need --dialect duckdb or postgres.")
    query = _Query(language, results, JOINED, position)

    def select(columns: Mapping[str, Value], name: str) -> str:
        return _Query(language, columns, relation(name)).text()

    return query.text(joining_steps(reader, read.past, table, query.reads, select, dialect))


def _results(
    scalars: Lowering, program: Program, group: tuple[str, bool] | None
) -> tuple[dict[str, Value], Scalar | None]:
    """The columns of `csopt predict`; and the row's number, if a capacity reorders the rows."""
    make, formula, policy = scalars.make, scalars.formula, program.policy
    outputs = program.ranked, program.ranking_costs, program.expected_costs, program.proba
    further = {"propensity": program.propensity, "score": program.score}
    nodes = {name: node for name, node in further.items() if node}
    nodes |= {name: node for name, (node, _) in program.texts.items()}
    ranked, plain, expected, proba, *others = scalars.columns(*outputs, *nodes.values())
    extra = {name: value for name, (value,) in zip(nodes, others, strict=True)}
    extra |= {"score": make("whole", extra["score"])} if program.score else {}
    extra |= {x: make("label", extra[x], data=texts) for x, (_, texts) in program.texts.items()}
    decision: Value = make("argmin", *ranked)
    capacity, limited, position = policy.settings.capacity, policy.settings.limited, None
    if capacity is not None:
        groups, position = [decision], make("position")
        if group:
            text, fault = (
                scalars.text(*group),
                f"column {group[0]} of decide.per needs a value in every row",
            )
            groups.append(make("checked", make("is_empty", text), text, data=fault))
        rest = [2 * FORBIDDEN if at == limited else each for at, each in enumerate(ranked)]
        saving = formula("-", formula("min", *rest), plain[limited])
        is_late = formula(">", make("place", saving, position, *groups), float(capacity))
        refused = formula("and", formula("=", decision, float(limited)), is_late)
        decision = make("where", refused, make("argmin", *rest), decision)
    return {
        "decision": make("label", decision, data=list(policy.table.decisions)),
        "expected_cost": make("choose", decision, *expected),
        **{f"p_{label}": each for label, each in zip(policy.table.classes, proba, strict=True)},
        **extra,
    }, position


def _check_names(dialect: Dialect, ids: Sequence[str], results: Sequence[str]) -> None:
    seen: dict[bytes, str] = {}
    for name in results:
        if (other := seen.setdefault(dialect.identity(name), name)) != name:
            raise CsoptError(
                f"To {dialect.name}, the results {other!r} and {name!r} have the same name. "
                "Rename one of those classes and train again, or export to ONNX."
            )
    if clash := next((name for name in ids if dialect.identity(name) in seen), None):
        raise CsoptError(f"The id column {clash!r} has the name of a result; rename it.")


def _select(items: Iterable[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(items) + f"\nFROM {source}"


class _Query:
    def __init__(
        self,
        dialect: Dialect,
        results: Mapping[str, Value],
        source: str,
        position: Scalar | None = None,
    ) -> None:
        writer = _Writer(dialect, [*results.values(), position])
        named = [(writer.write(value), f" AS {quoted(name)}") for name, value in results.items()]
        order = writer.write(position) if position else _Sql("")
        # A step with the table's name would hide it.
        step = "stage_" if source.lower().startswith('"step_') else "step_"
        steps = writer.steps(order.needs.union(*(sql.needs for sql, _ in named)))
        sources = [f"{source} AS t", *(f"{step}{at + 1}" for at in range(len(steps)))]
        self._steps = [
            f"{sources[at + 1]} AS (\n{_select(items, sources[at])}{dialect.fence}\n)"
            for at, items in enumerate(steps)
        ]
        self._last = _select([sql.text + name for sql, name in named], sources[-1])
        self._last += order.text and f" ORDER BY {order.text}"
        self.reads = list(writer.expressions.names.values())

    def text(self, before: Sequence[str] = ()) -> str:
        return "WITH " + ",\n".join([*before, *self._steps]) + f"\n{self._last}\n"


class _Writer:
    def __init__(self, dialect: Dialect, results: list[Any]) -> None:
        self.dialect = dialect
        self._columns: list[tuple[int, _Sql]] = []
        """The step and the expression of each computed column."""
        self._written: dict[Scalar, _Sql] = {}
        self.expressions = Expressions(dialect)
        self._uses: Counter[Scalar] = Counter()
        self._count(results, 1)

    def write(self, value: Any) -> _Sql:
        if not isinstance(value, Scalar):
            return _Sql(self.expressions.literal(value))
        if value not in self._written:
            args = [self.write(each) for each in value.args]
            sql = _Sql(
                self.expressions.of(value, [each.text for each in args]),
                frozenset().union(*(each.needs for each in args)),
                max((each.depth for each in args), default=0) + 1,
            )
            is_shared = self._uses[value] > 1 and not _is_brief(value)
            if is_shared or sql.depth >= _DEEPEST or value.op in _STAND_ALONE:
                step = max((self._columns[at][0] + 1 for at in sql.needs), default=0)
                self._columns.append((step, sql))
                sql = _Sql(f"v{len(self._columns) - 1}", frozenset({len(self._columns) - 1}))
            self._written[value] = sql
        return self._written[value]

    def steps(self, needs: frozenset[int]) -> list[list[str]]:
        """What each step selects: only what a later one needs."""
        steps: list[list[str]] = []
        for step in range(max((each for each, _ in self._columns), default=0), -1, -1):
            most = self.dialect.most_columns
            limits.check("The query needs {} columns", len(needs), most, f"Use DuckDB. {_SMALLER}")
            new = {at: self._columns[at][1] for at in needs if self._columns[at][0] == step}
            items = [f"{new[at].text} AS v{at}" if at in new else f"v{at}" for at in sorted(needs)]
            steps.insert(0, items or ["1 AS v"])
            needs = needs.difference(new).union(*(sql.needs for sql in new.values()))
        return steps

    def _count(self, values: Iterable[Any], times: int) -> None:
        for value in values:
            if isinstance(value, Scalar):
                is_written_again = self._uses[value] == 1 and _is_brief(value)
                if is_written_again or not self._uses[value]:
                    again = times > 1 and _is_brief(value)
                    self._count(value.args, 2 if again or repeats_arguments(value) else 1)
                self._uses[value] += times


def _is_brief(value: Scalar) -> bool:
    """A test of one value is written out each time. Trees have thousands."""
    is_simple = value.op in TESTS - {"and", "or"}
    return is_simple and sum(isinstance(each, Scalar) for each in value.args) == 1
