"""A scorecard's tables in plain text, for the terminal and the report."""

from csopt._base.result import Result
from csopt._base.wording import counted
from csopt._evidence.results.words import TextTable, metric_name, number, size_noun


def points_table(result: Result) -> TextTable:
    card = result["scorecard"]
    rows = [[row["column"], row["condition"], f"{row['points']:+d}"] for row in card["rows"]]
    return TextTable(["Column", "Condition", "Points"], [["", "base", str(card["base"])], *rows])


def cutoff_lines(result: Result) -> list[str]:
    """Empty where the cut-offs differ from row to row."""
    runs = result["scorecard"]["cutoffs"] or []
    if len(runs) == 1:
        return [f"every total: decide {runs[0]['decision']}"]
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
    return TextTable(["Total", *(f"P({classes[at]})" for at in shown)], rows)


def total_lines(result: Result) -> list[str]:
    """The same in a line for each class."""
    table = totals_table(result)
    return [
        f"{title} at " + ", ".join(f"{row[0]}: {row[at]}" for row in table.rows)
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
