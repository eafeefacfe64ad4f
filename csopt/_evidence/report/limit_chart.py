"""What a tighter or a looser limit would have done on the held-out rows."""

import numpy as np

from csopt._decide.constraints import Constraints
from csopt._evidence.report.curves import HeldOut
from csopt._evidence.report.drawing import COLOURS, Chart, canvas, legend, short
from csopt._evidence.results import words
from csopt._evidence.results.words import Result
from csopt.protocols import Array


def limit_chart(result: Result, rows: HeldOut) -> Chart:
    goal, (*others, varied) = words.goal_of(result), rows.limits.amounts
    # The limit is on one ratio of counts, `above` over `below`.
    is_share = (varied == varied[0]).all()
    flag = int(varied[0].argmax() if is_share else varied.min(axis=0).argmin())
    label, name = int(varied[:, flag].argmin()), short(result["costs"]["decisions"][flag], 16)
    flagged, found = np.zeros((2, *varied.shape))
    flagged[:, flag], found[label, flag] = 1, 1
    if is_share:
        title, above, below, sign = f"Share of rows that get {name}", flagged, flagged * 0 + 1, 1
    elif result["decide"].get("min_recall"):
        title, above, below, sign = (
            "Recall",
            found,
            found.max(axis=1, keepdims=True) + 0 * found,
            -1,
        )
    else:
        title, above, below, sign = "Precision", found, flagged, -1

    def point(decisions: Array) -> tuple[float, float]:
        level = [rows.shares @ each[rows.labels, decisions] for each in (above, below)]
        score = goal.score(rows.labels, decisions, rows.costs, rows.weights)
        return level[0] / level[1] if level[1] else np.nan, score

    own, free = point(rows.decisions), point(rows.within_limits(Constraints(tuple(others))))
    ends = (0, min(max(4 * own[0], 0.1), 1)) if is_share else (min(np.nan_to_num(free[0]), 0.9), 1)
    limits = (sign * (above - level * below) for level in np.linspace(ends[0], ends[1], 17))
    curve = [point(rows.within_limits(Constraints((*others, one)))) for one in limits]
    figure, axes = canvas(title, goal.scale.title)
    axes.plot(*np.transpose(curve), marker=".", label="other limits")
    axes.plot(*own, "o", color=COLOURS[1], markersize=8, label="the model")
    legend(axes)
    caption = "The same probabilities under a tighter or looser limit, met on these very rows."
    return Chart.of(figure, "score_by_limit", "What the limit costs", caption)
