"""Markdown tables of the results of business.py."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pandas as pd
from business_tables import TABLES

EFFORT = {
    "wall_seconds": "Seconds",
    "cpu_seconds": "CPU seconds",
    "n_trials": "Trials or models",
    "n_bregman_trials": "Bregman trials",
    "n_networks": "Networks",
    "n_conditions": "Conditions",
}


def _markdown(title: str, frame: pd.DataFrame, digits: int) -> str:
    cells = frame.map(lambda value: f"{value:.{digits}f}", na_action="ignore").astype(object)
    rows = [["", *frame], ["---"] * (frame.shape[1] + 1), *cells.fillna("").itertuples()]
    return f"{title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _by_table(values: pd.DataFrame) -> pd.DataFrame:
    means = values.groupby("table").mean()
    return means.loc[[table for table in TABLES if table in means.index]]


def _comparison(goal: str, scores: pd.DataFrame, reference: str) -> str:
    """Each label beside the reference, on the splits that both have."""
    scores = scores.dropna(subset=reference)
    if goal == "cost":
        table = _by_table(scores.div(scores[reference], axis=0))
        summary = {"Geometric mean": np.exp(np.log(table).mean()), "Median": table.median()}
        summary["Worst"] = table.max()
        title = f"Test cost over that of {reference}, as a mean over seeds."
    else:
        table = 100 * _by_table(scores.sub(scores[reference], axis=0))
        summary = {"Mean": table.mean()}
        title = f"Points of {goal} above {reference}, as a mean over seeds."
    counts = ", ".join(f"{label} {count}" for label, count in scores.count().items())
    table = pd.concat([table, pd.DataFrame(summary).T])
    return _markdown(f"{title} Splits measured: {counts}.", table, 3 if goal == "cost" else 1)


def report(results: Path, tables: list[str], seeds: list[int], reference: str) -> str:
    """For each goal and budget: the comparison, the scores themselves, and the effort."""
    rows = pd.read_csv(results, dtype={"label": str})
    rows = rows[(rows["status"] == "ok") & rows["table"].isin(tables) & rows["seed"].isin(seeds)]
    parts = []
    for (goal, budget), runs in rows.groupby(["goal", "budget"]):
        scores = runs.pivot_table("score", ["table", "seed"], "label", sort=False)
        effort = runs.groupby("label", sort=False)[list(EFFORT)].median().rename(columns=EFFORT)
        parts.append(f"## {goal}, {budget:g} seconds")
        if reference in scores:
            parts.append(_comparison(goal, scores, reference))
        parts.append(_markdown(f"Test {goal}, as a mean over seeds.", _by_table(scores), 4))
        parts.append(_markdown("The median run.", effort.dropna(axis=1, how="all"), 1))
    return "\n\n".join(parts)
