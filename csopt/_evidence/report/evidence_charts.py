"""Charts of how the final model does on held-out rows."""

import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedFormatter, FixedLocator, NullLocator

from csopt._base.math.labels import Label
from csopt._base.result import Result
from csopt._decide.constraints import Constraints
from csopt._decide.goals.goal import Goal
from csopt._evidence.report.curves import FACTORS, HeldOut
from csopt._evidence.report.drawing import (
    COLOURS,
    GREY,
    INK,
    Chart,
    canvas,
    legend,
    log_scale,
    short,
)
from csopt._evidence.results import words
from csopt.protocols import Array

_QUANTILES = np.linspace(0, 1, 200)


def evidence_charts(result: Result, rows: HeldOut) -> list[Chart]:
    classes = result["data"]["classes"]
    ranked = rows.by_stake()
    if result["data"]["positive"] is not None:
        ranked = [classes.index(result["data"]["positive"])]
    shown = ranked[: 1 if len(classes) == 2 else len(COLOURS)]
    goal, charts = words.goal_of(result), []
    if rows.limits:
        charts = [limit_chart(result, rows)]
    elif goal.uses_costs:
        charts = [_threshold(result, rows, shown), _wrong_costs(rows, shown[0], classes[shown[0]])]
    elif counted := goal.counted_classes():
        charts = _flagging_charts(goal, rows, min(set(range(len(classes))) - set(counted)))
    return [*charts, _calibration(rows, shown, classes)]


def savings_chart(result: Result) -> Chart:
    baselines, titles = words.shown_baselines(result), words.baseline_titles(result)
    scale = words.goal_of(result).scale
    gain = f"Gain in {scale.title}" if scale.rises else "Saving a row"
    figure, axes = canvas(short(gain, 48), left=0.36)
    axes.axvline(0, color=INK, linewidth=1)
    for place, baseline in enumerate(baselines.values()):
        colour = {"better": COLOURS[2], "worse": COLOURS[1]}.get(words.standing(baseline), GREY)
        if interval := baseline["saving_interval"]:
            axes.plot(interval, [place, place], color=colour, linewidth=2.5)
        ends = baseline.get("saving_range") or [baseline["saving"]] * 2
        axes.plot(ends, [place, place], "o-", color=colour, markersize=8, linewidth=5)
    names = [textwrap.fill(short(titles[name], 60), 22) for name in baselines]
    axes.set_yticks(range(len(baselines)), names)
    axes.set_ylim(len(baselines) - 0.5, -0.5)
    caption = "Paired 95% intervals. One that crosses 0 is within noise."
    return Chart.of(figure, "savings", "Against each baseline", caption)


def _threshold(result: Result, rows: HeldOut, shown: list[int]) -> Chart:
    classes, decisions = result["data"]["classes"], result["costs"]["decisions"]
    pairs = [(j, decisions.index(classes[j])) for j in shown if classes[j] in decisions]
    pairs = pairs or [(shown[0], _remedy(rows, shown[0]))]
    what = short(classes[pairs[0][0]]) if len(pairs) == 1 else "the class"
    figure, axes = canvas(f"Threshold on the probability of {what}", "Cost a row")
    thresholds = _threshold_axis(axes, rows.proba[:, [label for label, _ in pairs]])
    for label, made in pairs:
        curve = rows.cost_by_threshold(label, made, thresholds)
        axes.plot(thresholds, curve, label=f"decide {short(decisions[made], 12)}")
    own = rows.mean_cost(rows.decisions)
    axes.axhline(own, color=INK, linestyle="--", linewidth=1, label="the model")
    rest = "the cheapest other decision" if len(decisions) > 2 else "the other"
    caption = f"Rows at or above the threshold get the named decision, and the rest {rest}. "
    if rows.costs.ndim == 3:
        caption += "The model has no single threshold, since each row has its own costs."
    else:
        caption += "The model's rule was fixed beforehand; a dip below it is hindsight."
        if rows.costs.shape == (2, 2) and (cut := _break_even(rows, *pairs[0])):
            axes.axvline(cut, color=GREY, linestyle=":", label=f"break-even {cut:.3g}")
    legend(axes)
    return Chart.of(figure, "cost_by_threshold", "Cost against threshold", caption)


def _threshold_axis(axes: Axes, proba: Array) -> Array:
    """Thresholds that are dense where the rows are; a rare class gets a log scale."""
    thresholds = np.union1d(np.linspace(0, proba.max(), 150), np.quantile(proba, _QUANTILES))
    if np.quantile(proba, 0.75) > 0.02 or proba.max() < 1e-4:
        return thresholds
    log_scale(axes, "x", 1e-5, 1)
    return thresholds[thresholds >= max(np.quantile(proba, 0.05), 1e-5)]


def _remedy(rows: HeldOut, label: int) -> int:
    """The decision that suits a class best, when none bears its name."""
    return int(rows.costs[..., label, :].reshape(-1, rows.costs.shape[-1]).mean(axis=0).argmin())


def _break_even(rows: HeldOut, label: int, made: int) -> float | None:
    miss = rows.costs[label, 1 - made] - rows.costs[label, made]
    alarm = rows.costs[1 - label, made] - rows.costs[1 - label, 1 - made]
    return float(alarm / (alarm + miss)) if min(miss, alarm) > 0 else None


def _wrong_costs(rows: HeldOut, label: int, name: object) -> Chart:
    figure, axes = canvas(f"Factor on the cost of mistaking class {short(name)}", "Cost a row")
    as_made, again, constant = rows.under_wrong_costs(label)
    axes.plot(FACTORS, as_made, label="as decided")
    axes.plot(FACTORS, again, color=COLOURS[2], label="decided again")
    axes.plot(FACTORS, constant, color=GREY, linestyle="--", label="best constant")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(FixedLocator(FACTORS[::2].tolist()))
    axes.xaxis.set_major_formatter(FixedFormatter(["1/8", "1/4", "1/2", "1", "2", "4", "8"]))
    axes.xaxis.set_minor_locator(NullLocator())
    legend(axes)
    ahead = FACTORS[as_made < constant]
    if len(ahead):
        reach = f"from {ahead[0]:.2g} to {ahead[-1]:.2g} times the stated cost"
        caption = f"The decisions as made beat the best constant for these rows {reach}. "
    else:
        caption = "The decisions as made beat the best constant for these rows at no factor. "
    caption += "Deciding again is csopt predict with the true costs and no retraining."
    return Chart.of(figure, "wrong_costs", "If the costs are wrong", caption)


def _flagging_charts(goal: Goal, rows: HeldOut, background: int) -> list[Chart]:
    metric = goal.scale.title
    figure, axes = canvas("Threshold on the probability", short(metric, 40))
    thresholds = _threshold_axis(axes, np.delete(rows.proba, background, axis=1).max(axis=1))
    precision, recall = rows.precision_and_recall(background, thresholds)
    flagged = rows.decisions != background
    hits = rows.shares @ (flagged & (rows.decisions == rows.labels))
    with np.errstate(invalid="ignore", divide="ignore"):
        own = hits / (rows.shares @ flagged), hits / (rows.shares @ (rows.labels != background))
    f_own = goal.score(rows.labels, rows.decisions, rows.costs, rows.weights)
    axes.plot(
        thresholds, rows.score_by_threshold(goal, background, thresholds), label="any threshold"
    )
    axes.axhline(f_own, color=INK, linestyle="--", linewidth=1, label="the model")
    legend(axes)
    caption = "The model's threshold was fixed beforehand; a peak above it is hindsight."
    by_threshold = Chart.of(figure, "f_by_threshold", f"By threshold: {metric}", caption)

    figure, axes = canvas("Recall", "Precision")
    axes.plot(recall, precision, label="any threshold")
    axes.plot(own[1], own[0], "o", color=COLOURS[1], markersize=8, label="the model")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    legend(axes)
    caption = "Set decide.min_precision or decide.min_recall to move along the curve."
    return [by_threshold, Chart.of(figure, "precision_recall", "Precision against recall", caption)]


def _calibration(rows: HeldOut, shown: list[int], classes: list[Label]) -> Chart:
    figure, axes = canvas("Predicted probability", "Observed share")
    top = 0.01
    for label in shown:
        said, seen = rows.reliability(label)
        axes.plot(said, seen, "o-", markersize=4, label=f"class {short(classes[label], 12)}")
        top = max(top, said.max(), seen.max())
    axes.plot([0, top], [0, top], color=GREY, linestyle=":", zorder=1)
    legend(axes)
    caption = "Bins of equally many rows. Sound probabilities follow the diagonal."
    if 2 < len(classes) != len(shown):
        caption += f" Shown are the {len(shown)} classes with the dearest mistakes."
    return Chart.of(figure, "calibration", "Calibration", caption)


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
