"""The summaries of the past in SQL, from the raw tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from csopt._data.history.query import compared, summaries_query
from csopt._data.history.timeline import schema_of
from csopt._data.table.schema import Schema
from csopt._data.table.summaries import COMPARISONS, OWN_ROWS, History
from csopt._export.columns import Reader
from csopt._export.dialects import quoted
from csopt._export.lowering import Lowering
from csopt._export.scalars import Value

JOINED = "csopt_joined"
Select = Callable[[Mapping[str, Value], str], str]
"""From the columns of a result and the name of a table, to a query."""


def short_names(history: History) -> dict[str, str]:
    """PostgreSQL would cut the summaries' own names short."""
    return {name: f"csopt_f{at}" for at, name in enumerate(history.names)}


def joining_steps(
    rows: Reader,
    tables: Mapping[str, str],
    table: str,
    copied: Iterable[str],
    select: Select,
    dialect: str,
) -> list[str]:
    """Common table expressions, of which `JOINED` has the `copied` columns and the summaries."""
    schema, scalars = rows.schema, Lowering()
    history = schema.history or History()
    names, streams = short_names(history), history.streams()
    kept = [name for name in copied if name not in names.values()]
    own = [
        *dict.fromkeys(x.value for x in history.summaries if x.value and x.statistic in COMPARISONS)
    ]
    time, *amounts = scalars.columns(
        history.moments(OWN_ROWS, history.timing(OWN_ROWS), rows), *(x.of(rows) for x in own)
    )
    asked: dict[str, Value] = {name: scalars.make("copy", data=name) for name in kept}
    fault = f"column {schema.roles['time']} needs a time in every row"
    asked["csopt_t"] = scalars.make("checked", scalars.formula("missing", *time), *time, data=fault)
    asked |= {f"csopt_v{at}": amount for at, (amount,) in enumerate(amounts)}
    steps, joins, columns = [], [], [f"r.{quoted(name)}" for name in kept]
    for at, (stream, summaries) in enumerate(streams.items()):
        asked[f"csopt_k{at}"] = _key(scalars, schema, [*map(rows.spelt, stream.keys)])
        past = Reader(schema_of(schema, stream.table), () if stream.table else rows.names)
        values = {
            x: f"v{i}" for i, x in enumerate(dict.fromkeys(x.value for x in summaries if x.value))
        }
        nodes = history.moments(stream.table, stream.timing, past), *(x.of(past) for x in values)
        read = {
            name: x
            for name, (x,) in zip(["t", *values.values()], scalars.columns(*nodes), strict=True)
        }
        keys = [past.spelt(history.tables[stream.table].keys[name]) for name in stream.keys]
        own_rows = select({"k": _key(scalars, schema, keys), **read}, tables[stream.table])
        relations = f"csopt_asked_{at}", f"csopt_past_{at}"
        steps += [
            f"{relations[0]} AS (SELECT csopt_k{at} AS k, csopt_t AS t FROM csopt_rows)",
            f"{relations[1]} AS (\n{own_rows})",
            f"csopt_found_{at} AS MATERIALIZED (\n"
            f"{summaries_query(summaries, values, *relations, history.ticks, dialect)}\n)",
        ]
        joins.append(
            f"LEFT JOIN csopt_found_{at} AS p{at} ON p{at}.k = csopt_k{at} AND p{at}.t = csopt_t"
        )
        for place, one in enumerate(summaries):
            amount = f"csopt_v{own.index(one.value)}" if one.value in own else ""
            columns.append(f"{compared(one, f'p{at}.f{place}', amount)} AS {names[one.name]}")
    joined = ",\n  ".join(columns) + "\nFROM csopt_rows AS r\n" + "\n".join(joins)
    first = f"csopt_rows AS MATERIALIZED (\n{select(asked, table)})"
    return [first, *steps, f"{JOINED} AS (\nSELECT\n  {joined}\n)"]


def _key(scalars: Lowering, schema: Schema, names: Sequence[str]) -> Value:
    texts = (scalars.text(name, schema.style.case_sensitive) for name in names)
    return scalars.make("entity", *(scalars.make("key", text) for text in texts))
