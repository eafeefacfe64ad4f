"""Turn the results of compare.py into Markdown tables and a chart.

    python benchmarks/compare_report.py

Two methods are only ever compared on the tasks and seeds that both have finished.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from compare import KEY, METHODS, OVERRIDES, RESULTS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from peers import PEERS
from tasks import COST_TASKS, FMEASURE_TASKS, TASKS

TABLE = RESULTS.with_name("peers.md")
CHART = TABLE.with_suffix(".png")
COST_TARGET, WORST_RATIO, F1_TARGET = 0.95, 1.10, 1.0
ABLATIONS = [
    ("Bregman loss in the search", "csopt", "csopt_ce"),
    ("Bregman loss, linear model", "csopt_linear", "csopt_linear_ce"),
    ("Default strategy over a threshold", "csopt", "csopt_threshold"),
    (
        "CONE over cross-entropy with a threshold, linear model",
        "csopt_linear_cone",
        "csopt_linear_ce_threshold",
    ),
    ("All backends over linear", "csopt", "csopt_linear"),
]
BETTER, WORSE = "#2166ac", "#d6604d"


def read(results: Path) -> pd.DataFrame:
    """One row for each task, seed and method: the first that did not fail, if any."""
    rows = pd.read_csv(results)
    if rows["budget"].nunique() != 1:
        raise SystemExit(
            f"{results} must hold runs of one budget; give each --seconds its own file."
        )
    rows = rows.sort_values("status", key=lambda status: status == "failed", kind="stable")
    return rows.drop_duplicates(KEY)


def pair(rows: pd.DataFrame, ours: str, theirs: str, tasks: Iterable[str]) -> pd.DataFrame:
    """By task, two methods' mean scores over their common seeds, and the noise of the gap."""
    done = rows[(rows["status"] == "ok") & rows["task"].isin(list(tasks))]
    both = done[done["method"] == ours].merge(done[done["method"] == theirs], on=["task", "seed"])
    both["variance"] = both["standard_error_x"] ** 2 + both["standard_error_y"] ** 2
    by_task = both.groupby("task")
    paired = by_task.agg(ours=("score_x", "mean"), theirs=("score_y", "mean"))
    return paired.assign(
        noise=2 * np.sqrt(by_task["variance"].sum()) / by_task.size(),
        # Equal costs are a tie even when both are zero.
        ratio=(paired["ours"] / paired["theirs"]).mask(paired["ours"] == paired["theirs"], 1.0),
        points=100 * (paired["ours"] - paired["theirs"]),
    )


def _geometric_mean(ratios: pd.Series) -> float:
    """Over the tasks that have a ratio: a cost of zero would decide the mean alone."""
    return float(np.exp(np.log(ratios[(ratios > 0) & np.isfinite(ratios)]).mean()))


def _section(
    title: str, note: str, header: Sequence[str], lines: Sequence[Sequence[object]]
) -> str:
    table = [
        "| " + " | ".join(map(str, line)) + " |" for line in (header, ["---"] * len(header), *lines)
    ]
    return f"## {title}\n\n{note}\n\n" + ("\n".join(table) if lines else "None.")


def _record(gains: pd.Series) -> str:
    return f"{(gains > 0).sum()} / {(gains == 0).sum()} / {(gains < 0).sum()}"


def _cost_summary(paired: pd.DataFrame) -> list[str]:
    if paired.empty:
        return ["-"] * 3
    ratios = paired["ratio"]
    return [f"{_geometric_mean(ratios):.3f}", f"{ratios.median():.3f}", _record(1 - ratios)]


def _f1_summary(paired: pd.DataFrame) -> list[str]:
    if paired.empty:
        return ["-"] * 2
    return [f"{paired['points'].mean():+.2f}", _record(paired["points"])]


def _comparisons(
    rows: pd.DataFrame, title: str, note: str, pairs: Iterable[tuple[str, str, str]]
) -> str:
    lines = [
        [
            name,
            *_cost_summary(pair(rows, ours, theirs, COST_TASKS)),
            *_f1_summary(pair(rows, ours, theirs, FMEASURE_TASKS)),
        ]
        for name, ours, theirs in pairs
    ]
    record = "Won / tied / lost"
    header = ["", "Cost ratio", "Median ratio", record, "F1 points", record]
    measured = [line for line in lines if set(line[1:]) != {"-"}]
    return _section(title, note, header, measured) if measured else ""


def _worst_cases(rows: pd.DataFrame) -> str:
    pairs = pd.concat([pair(rows, "csopt", peer, COST_TASKS).assign(peer=peer) for peer in PEERS])
    worst = pairs.reset_index().sort_values("ratio", ascending=False).drop_duplicates("task")
    lines = [
        [
            case.task,
            case.peer,
            f"{case.ratio:.3f}",
            "yes" if case.ours - case.theirs > case.noise else "no",
            "yes" if case.ours - WORST_RATIO * case.theirs > case.noise else "no",
        ]
        for case in worst[worst["ratio"] > WORST_RATIO].itertuples()
    ]
    return _section(
        f"Tasks where csopt costs over {WORST_RATIO:.2f} times the best peer",
        "Noise is two standard errors of the gap, from each method's own error over the test "
        "rows. It is not paired by row, so a real gap can be reported as noise.",
        [
            "Task",
            "Best peer",
            "Ratio",
            "Above 1 beyond noise",
            f"Above {WORST_RATIO:.2f} beyond noise",
        ],
        lines,
    )


def _means(rows: pd.DataFrame, title: str, tasks: Iterable[str], best: str) -> str:
    rows = rows[rows["task"].isin(list(tasks))]
    done = rows[rows["status"] == "ok"]
    methods = [method for method in METHODS if method in set(done["method"])]
    lines = []
    for task in (task for task in tasks if task in set(done["task"])):
        scores = done[done["task"] == task].groupby("method")["score"].agg(["mean", "size"])
        n_seeds = scores["size"].max()
        statuses = rows[rows["task"] == task].set_index("method")["status"]
        cells = statuses.map({"not_applicable": "n/a", "failed": "failed"}).to_dict()
        for method, mean, size in scores.itertuples():
            leads = size == n_seeds and mean == scores["mean"][scores["size"] == n_seeds].agg(best)
            text = f"**{mean:#.4g}**" if leads else f"{mean:#.4g}"
            cells[method] = text if size == n_seeds else f"{text} ({size})"
        lines.append([task, n_seeds, *(cells.get(method, "-") for method in methods)])
    note = "The best is in bold. A number in brackets counts the seeds of a method that has fewer."
    return _section(title, note, ["Task", "Seeds", *methods], lines)


def _times(rows: pd.DataFrame) -> str:
    lines = []
    for method in (method for method in METHODS if method in set(rows["method"])):
        runs = rows[rows["method"] == method]
        wall, search = runs["wall_seconds"], runs["search_seconds"]
        times = [wall.median(), wall.max(), runs["cpu_seconds"].median(), search.max()]
        counts = [(runs["status"] == status).sum() for status in ("ok", "failed")]
        lines.append([method, *counts, *("-" if np.isnan(t) else f"{t:.1f}" for t in times)])
    header = [
        "Method",
        "Runs",
        "Failed",
        "Median wall",
        "Longest wall",
        "Median CPU",
        "Longest search",
    ]
    return _section(
        "Time", "Seconds from the raw training rows to the test decisions.", header, lines
    )


def markdown(rows: pd.DataFrame) -> str:
    """The whole report."""
    variants = ", ".join(f"{name} is `{words}`" for name, words in OVERRIDES.items() if words)
    sections = [
        "# csopt and its peers",
        (
            f"Written by `benchmarks/compare.py`: {rows['budget'].iloc[0]:g} seconds a run on one "
            "thread, scored on held-out test rows. Two methods are compared on the tasks and seeds "
            "that both have."
        ),
        _comparisons(
            rows,
            "csopt against each peer",
            "The cost ratio is the geometric mean over tasks of csopt's mean cost divided by the "
            "peer's, leaving out a task where just one of them is zero; the target is at most "
            f"{COST_TARGET}. F1 points are csopt's mean lead; the target is {F1_TARGET:g} or more.",
            [(peer, "csopt", peer) for peer in PEERS],
        ),
        _worst_cases(rows),
        _comparisons(
            rows,
            "Ablation",
            f"A ratio below 1, or points above 0, mean that the part helps. {variants}.",
            [(f"{part} ({ours} / {theirs})", ours, theirs) for part, ours, theirs in ABLATIONS],
        ),
        _means(rows, "Mean test cost", COST_TASKS, "min"),
        _means(rows, "Mean test F1", FMEASURE_TASKS, "max"),
        _times(rows),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"


def _draw_peer(
    axes: Axes, y: int, values: pd.Series, wins: pd.Series, mean: float, text: str
) -> None:
    # A task keeps its own height in every row, so that close dots stay apart.
    offsets = values.index.map(
        dict(zip(TASKS, np.resize([-0.15, 0, 0.15], len(TASKS)), strict=True))
    )
    axes.scatter(values, y + offsets, s=22, c=np.where(wins, BETTER, WORSE), alpha=0.75, lw=0)
    axes.scatter(mean, y, marker="D", s=42, c="black")
    axes.text(1.02, y, text, transform=axes.get_yaxis_transform(), va="center", weight="bold")


def chart(rows: pd.DataFrame) -> Figure:
    """A dot for each task and peer, and a diamond for each peer's mean."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    cost, f1 = figure.subplots(1, 2, sharey=True)
    for y, peer in enumerate(PEERS):
        if len(ratios := pair(rows, "csopt", peer, COST_TASKS)["ratio"]):
            mean = _geometric_mean(ratios)
            _draw_peer(cost, y, ratios.clip(0.5, 2), ratios < 1, mean, f"{mean:.3f}")
        if len(points := pair(rows, "csopt", peer, FMEASURE_TASKS)["points"]):
            _draw_peer(f1, y, points, points > 0, points.mean(), f"{points.mean():+.1f}")
    ticks = [0.5, 0.7, 1, 1.4, 2]
    cost.set(xscale="log", xlim=(0.47, 2.13), xlabel="csopt's cost / the peer's (lower is better)")
    cost.set_xticks(ticks, ["≤ 0.5", *map(str, ticks[1:-1]), "≥ 2"])
    cost.minorticks_off()
    cost.set_yticks(range(len(PEERS)), list(PEERS))
    cost.set_ylim(len(PEERS) - 0.5, -0.5)
    f1.set_xlabel("csopt's F1 minus the peer's, in points (higher is better)")
    for axes, tie in ((cost, 1), (f1, 0)):
        axes.axvline(tie, color="grey", lw=1, zorder=0)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        f"csopt against each peer, {rows['budget'].iloc[0]:g} s on one thread\n"
        "A dot is a task: blue where csopt wins, red where it does not. The diamond is the mean.",
        fontsize=10,
    )
    return figure


def publish(results: Path, table: Path = TABLE, image: Path = CHART) -> None:
    """Print the report, and write it and the chart."""
    rows = read(results)
    text = markdown(rows)
    for path in (table, image):
        path.parent.mkdir(parents=True, exist_ok=True)
    table.write_text(text, encoding="utf-8")
    chart(rows).savefig(image, dpi=130)
    print(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="CSV file from compare.py")
    parser.add_argument("--table", type=Path, default=TABLE, help="Markdown file to write")
    parser.add_argument("--chart", type=Path, default=CHART, help="image to write")
    args = parser.parse_args()
    publish(args.results, args.table, args.chart)
