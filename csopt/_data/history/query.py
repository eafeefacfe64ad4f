"""The SQL that summarises a past. DuckDB runs it for csopt, and exports hold the same text.

The rows to decide join the past's rows as empty ones. After one sort by key and time, every
summary is a window that ends a tick before its row, so the work grows as n log n.
"""

from collections.abc import Mapping, Sequence

from csopt._data.table.summaries import COMPARISONS, Summary, Value

_LAST = {
    "duckdb": "last_value({value} IGNORE NULLS) OVER earlier",
    # PostgreSQL cannot skip gaps, but the greatest pair has the latest time.
    "postgres": "(max(ARRAY[t, {value}]) FILTER (WHERE {value} IS NOT NULL) OVER earlier)[2]",
}


def summaries_query(
    summaries: Sequence[Summary],
    values: Mapping[Value, str],
    asked: str,
    past: str,
    ticks: float,
    dialect: str,
) -> str:
    """A row for each distinct key `k` and time `t` of `asked`, with the summaries `f0`, `f1`...

    `asked` and `past` are relations with those two columns, and `past` has the `values` too.
    """
    used = [values[each] for each in dict.fromkeys(x.value for x in summaries if x.value)]
    totals = "".join(
        f", sum({v}) AS {v}_sum, count({v}) AS {v}_n, min({v}) AS {v}_min, max({v}) AS {v}_max"
        for v in used
    )
    doubles = "".join(f", CAST({v} AS float8) AS {v}" for v in used)
    spans = {x.window: f"w{at}" for at, x in enumerate(summaries) if x.window}
    frames = {"earlier": "ROWS BETWEEN UNBOUNDED"}
    frames |= {name: f"RANGE BETWEEN {round(span * ticks)}" for span, name in spans.items()}
    windows = ",\n    ".join(
        f"{name} AS (PARTITION BY k ORDER BY t {start} PRECEDING AND 1 PRECEDING)"
        for name, start in frames.items()
    )
    figures = "".join(
        f",\n    CAST({_figure(x, values, spans.get(x.window or 0, 'earlier'), ticks, dialect)} "
        f"AS float8) AS f{at}"
        for at, x in enumerate(summaries)
    )
    return f"""SELECT * FROM (
  SELECT k, t, is_asked{figures}
  FROM (
    SELECT k, t, max(1 - n) AS is_asked, CAST(sum(n) AS bigint) AS n{totals}
    FROM (
      SELECT k, CAST(t AS bigint) AS t, 1 AS n{doubles}
      FROM {past} WHERE t IS NOT NULL AND k IN (SELECT k FROM {asked})
      UNION ALL SELECT k, CAST(t AS bigint), 0{", NULL" * len(used)} FROM {asked}
    ) AS merged GROUP BY k, t
  ) AS moments
  WINDOW {windows}
) AS summarised WHERE is_asked = 1"""


def compared(summary: Summary, figure: str, own: str) -> str:
    """The summary from its `figure` in that query, and from the row's `own` value."""
    if summary.statistic not in COMPARISONS:
        return figure
    is_difference = summary.statistic == "less_mean"
    return f"{own} - {figure}" if is_difference else f"{own} / nullif({figure}, 0)"


def _figure(
    summary: Summary, values: Mapping[Value, str], window: str, ticks: float, dialect: str
) -> str:
    v = values[summary.value] if summary.value else None
    count = f"sum({f'{v}_n' if v else 'n'}) OVER {window}"
    happened = f"CASE WHEN {f'{v}_sum' if v else 'n'} > 0 THEN t END"
    match summary.statistic:
        case "count":
            return f"coalesce({count}, 0)"
        case "sum":
            return f"coalesce(sum({v}_sum) OVER {window}, 0)"
        case "min":
            return f"min({v}_min) OVER {window}"
        case "max" | "over_max":
            return f"max({v}_max) OVER {window}"
        case "last":
            # Rows of one moment have no order, so their mean is the last value.
            return _LAST[dialect].format(value=f"{v}_sum / nullif({v}_n, 0)")
        case "since_last" | "since_first":
            end = "max" if summary.statistic == "since_last" else "min"
            return f"(t - {end}({happened}) OVER {window}) / CAST({ticks!r} AS float8)"
    return f"sum({v}_sum) OVER {window} / nullif({count}, 0)"
