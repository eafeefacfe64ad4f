"""What a committee asks: against which constant, which rows change, and how much a year."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from csopt._base.math.costs import paid
from csopt._base.math.labels import Label
from csopt._base.result import Comparison
from csopt._data.costs.costs import Costs
from csopt._evidence.paired import PairedComparison
from csopt.protocols import Array

_MOST_CONSTANTS = 50


def constants(paired: PairedComparison, decisions: Sequence[Label]) -> dict[Label, Array]:
    """Each decision, given to every row."""
    n_rows, few = len(paired.rows), decisions if len(decisions) <= _MOST_CONSTANTS else ()
    return {name: np.full(n_rows, at, dtype=np.int16) for at, name in enumerate(few)}


def better_constant(
    paired: PairedComparison, chosen: Array, others: Mapping[Label, Array]
) -> Comparison | None:
    """The constant that does best on these rows, if it beats the one chosen in training."""
    goal, rows = paired.goal, paired.rows

    def merit(decisions: Array) -> float:
        return goal.scale.sign * goal.score(rows.labels, decisions, rows.costs, rows.weights)

    best = max(others, key=lambda name: merit(others[name]), default=None)
    if best is None or merit(others[best]) <= merit(chosen):
        return None
    return {"decision": best, **paired.against(others[best]), "in_doubt": False}


def swap_set(
    paired: PairedComparison, today: Array, costs: Costs, made: Array | None = None
) -> list[dict[str, Any]]:
    """For each pair of differing decisions: its rows by class, and what either side pays in all.

    `today` and the model's decisions `made` may go on beyond the labelled rows.
    """
    rows, swaps = paired.rows, []
    made, labelled = paired.decisions if made is None else made, slice(len(rows))
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    bills = [weights * paid(rows.labels, each[labelled], rows.costs) for each in (today, made)]
    for old, new in np.unique(np.column_stack([today, made])[today != made], axis=0):
        these, others = np.split((today == old) & (made == new), [len(rows)])
        counts = np.bincount(rows.labels[these], weights[these], len(costs.classes))
        swap: dict[str, Any] = {"incumbent": costs.decisions[old], "model": costs.decisions[new]}
        swap |= {"n_rows": int(these.sum()), "class_counts": counts.tolist()}
        swap |= {"n_unlabelled": int(others.sum())} if len(others) else {}
        if paired.goal.uses_costs:
            before, after = (float(bill[these].sum()) for bill in bills)
            swap |= {"incumbent_cost": before, "model_cost": after, "saving": before - after}
        swaps.append(swap)
    return sorted(swaps, key=lambda swap: -swap["n_rows"])


def per_year(baseline: Comparison, volume: float) -> Comparison:
    interval = baseline["saving_interval"]
    return {
        "saving_per_year": baseline["saving"] * volume,
        "saving_per_year_interval": interval and [end * volume for end in interval],
    }
