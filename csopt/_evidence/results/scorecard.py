"""A scorecard's tables in plain text, for the terminal and the report."""

from typing import Any

import pandas as pd

from csopt._base.result import Result
from csopt._base.wording import counted
from csopt._evidence.results.words import (
    TextTable,
    metric_key,
    metric_name,
    number,
    percent,
    size_noun,
)

CSV_FILES = {"scorecard.csv": "column,bin,points,", "cutoffs.csv": "cutoff,is_chosen,"}
"""Each with the start of its header."""
_MOST_SCORES_IN_A_LINE = 12


def points_table(result: Result) -> TextTable:
    """Bins with their figures; or the conditions, of a result that has no bins."""
    card, table = result["scorecard"], result.get("scorecard_table")
    header, rates = ["Column", "Bin", "Points"], _rates_shown(result)
    rows = [["", "base", str(card["base"])]]
    for each in table["bins"] if table else card["rows"]:
        rows.append([each["column"], each["condition"], f"{each['points']:+d}"])
        if table:
            own = [each["class_rates"] and each["class_rates"][at] for at in rates.values()]
            rows[-1] += map(percent, (each["share"], *own))
    header += ["Share of rows", *rates] if table else []
    return TextTable(header, [row + [""] * (len(header) - len(row)) for row in rows])


def _rates_shown(result: Result) -> dict[str, int]:
    classes, positive = result["data"]["classes"], result["data"]["positive"]
    if len(classes) == 2 and positive is not None:
        return {"Bad rate": classes.index(positive)}
    return {f"Rate of {label}": at for at, label in enumerate(classes[:5])}


def cutoffs_table(result: Result) -> TextTable | None:
    """The model's cut-off beside its neighbours."""
    if not (lines := result.get("scorecard_table", {}).get("cutoffs")):
        return None
    side, key = "more" if result["scorecard"]["scale"] else "less", metric_key(result)
    like = max(abs(line[key]) for line in lines) / 10
    rows = [
        [
            "each row's own cut-off" if line["cutoff"] is None else f"{line['cutoff']} or {side}",
            percent(line["approval_rate"]),
            percent(line["bad_rate"]),
            number(line[key], like),
            "the model" if line["is_chosen"] else "",
        ]
        for line in lines
    ]
    header = ["Approving a score of", "Approval rate", "Bad rate of those", metric_name(result), ""]
    return TextTable(header, rows)


def csv_tables(result: Result) -> dict[str, pd.DataFrame]:
    """For each of `CSV_FILES` that the result has figures for."""
    if not (table := result.get("scorecard_table")):
        return {}
    rates = {x.lower().replace(" ", "_", 2): at for x, at in _rates_shown(result).items()}
    lines: list[dict[str, Any]] = [{"column": "", "bin": "base", "points": table["base"]}]
    for each in table["bins"]:
        line = {"column": each["column"], "bin": each["condition"]}
        line |= {key: each.get(key) for key in ("points", "n_rows", "share")}
        line |= {x: each["class_rates"] and each["class_rates"][at] for x, at in rates.items()}
        lines.append(line | {key: each.get(key) for key in ("low", "high")})
    frames = [pd.DataFrame(each).convert_dtypes() for each in (lines, table["cutoffs"]) if each]
    return dict(zip(CSV_FILES, frames, strict=False))


def cutoff_lines(result: Result) -> list[str]:
    """Empty where the cut-offs differ from row to row."""
    runs = result["scorecard"]["cutoffs"] or []
    if len(runs) == 1:
        return [f"any: decide {runs[0]['decision']}"]
    spans = [
        f"{run['from']} to {run['to']}" if run["from"] < run["to"] else run["to"] for run in runs
    ]
    if runs:
        spans[0], spans[-1] = f"{runs[0]['to']} or less", f"{runs[-1]['from']} or more"
    return [f"{span}: decide {run['decision']}" for span, run in zip(spans, runs, strict=True)]


def totals_table(result: Result) -> TextTable:
    """Each total's probabilities; of two classes, those of the positive one."""
    classes, positive = result["data"]["classes"], result["data"]["positive"]
    shown = range(len(classes)) if positive is None or classes[2:] else [classes.index(positive)]
    rows = [
        [str(each["total"]), *(_percent(each["probabilities"][at]) for at in shown)]
        for each in result["scorecard"]["totals"]
    ]
    return TextTable(["Score", *(f"P({classes[at]})" for at in shown)], rows)


def total_lines(result: Result) -> list[str]:
    """Some of the same, in a line for each class."""
    table = totals_table(result)
    rows = table.rows[:: (len(table.rows) - 1) // _MOST_SCORES_IN_A_LINE + 1]
    return [
        f"{title} at " + ", ".join(f"{row[0]}: {row[at]}" for row in rows)
        for at, title in enumerate(table.header[1:], 1)
    ]


def size_line(result: Result) -> str:
    sizes = result["by_size"]
    noun = size_noun(result).removesuffix("s")
    first, *rest = sizes["points"]
    scores = [f"{number(first['score'])} with {counted(first['size'], noun)}"]
    scores += [f"{number(point['score'])} with {point['size']}" for point in rest]
    teacher = "" if sizes["teacher"] is None else f"; {number(sizes['teacher'])} for the teacher"
    return f"{metric_name(result)} in validation: {', '.join(scores)}{teacher}."


def _percent(share: float) -> str:
    return f"{number(100 * share) if share > 1e-7 else 0}%"
