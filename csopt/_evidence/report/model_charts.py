"""Charts of the model itself: how the risk moves with each column, a scorecard, and its size."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from csopt._base.result import Result
from csopt._evidence.report.drawing import COLOURS, GREY, INK, Chart, canvas, legend, short
from csopt._evidence.results import words

_DIRECTIONS = {1: "Held so that the risk never falls.", -1: "Held so that the risk never rises."}


def effect_charts(result: Result) -> list[Chart]:
    effects, data = result.get("effects", []), result["data"]
    classes = data["classes"]
    shown = np.argsort(data["class_counts"], kind="stable")[-len(COLOURS) :].tolist()
    if len(classes) == 2:
        shown = [1 if data["positive"] is None else classes.index(data["positive"])]
    # One scale for all, so that a weak column looks weak.
    top = max((np.array(each["proba"])[:, shown].max() for each in effects), default=1)
    held = result.get("monotone", {}).get("columns", {})
    return [
        Chart.of(
            _figure(each, {at: short(classes[at]) for at in sorted(shown)}, 1.1 * top),
            f"effect_{rank}",
            each["column"],
            _DIRECTIONS.get(held.get(each["column"]), ""),
        )
        for rank, each in enumerate(effects, 1)
    ]


def _figure(effect: Mapping[str, Any], classes: dict[int, str], top: float) -> Figure:
    values, proba, name = effect["values"], np.array(effect["proba"]), short(effect["column"], 40)
    risk = "Mean probability" + (f" of {next(iter(classes.values()))}" if len(classes) == 1 else "")
    is_text = effect["kind"] == "text"
    figure, axes = canvas(risk, left=0.32) if is_text else canvas(name, risk)
    if effect["kind"] == "date":
        values = np.array(values, "datetime64[s]")
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    order = np.argsort(proba[:, next(iter(classes))])
    for at, label in classes.items():
        if is_text:
            axes.plot(proba[order, at], range(len(order)), "o", label=label)
        else:
            axes.plot(values, proba[:, at], "o-", markersize=4, label=label)
    if is_text:
        axes.set_yticks(range(len(order)), [short(values[at], 20) for at in order])
        axes.set_ylim(-0.5, len(order) - 0.5)
    (axes.set_xlim if is_text else axes.set_ylim)(0, min(top, 1.02))
    (axes.xaxis if is_text else axes.yaxis).set_major_formatter(PercentFormatter(1))
    if len(classes) > 1:
        legend(axes)
    return figure


def scorecard_charts(result: Result) -> list[Chart]:
    drawn = {"scorecard": _totals, "by_size": _sizes}
    return [draw(result) for section, draw in drawn.items() if result.get(section)]


def _totals(result: Result) -> Chart:
    card, classes = result["scorecard"], result["data"]["classes"]
    figure, axes = canvas("Score", "Probability")
    totals = [each["total"] for each in card["totals"]]
    for at, label in enumerate(classes[: len(COLOURS)]):
        proba = [each["probabilities"][at] for each in card["totals"]]
        axes.plot(totals, proba, ".-", label=short(label))
    for run in (card["cutoffs"] or [])[1:]:
        axes.axvline(run["from"] - 0.5, color=INK, linestyle="--", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend(axes)
    caption = "Calibrated in validation." + " A dashed line is a cut-off." * bool(card["cutoffs"])
    return Chart.of(figure, "scorecard_totals", "What a score means", caption)


def _sizes(result: Result) -> Chart:
    sizes, measure = result["by_size"], words.metric_name(result)
    scores = {point["size"]: point["score"] for point in sizes["points"]}
    figure, axes = canvas(words.size_noun(result).capitalize(), f"{measure} in validation")
    axes.plot(list(scores), list(scores.values()), ".-", label="other sizes")
    own = result["best"]["params"][sizes["param"]]
    axes.plot(own, scores[own], "o", markersize=9, label="this model")
    if sizes["teacher"] is not None:
        axes.axhline(sizes["teacher"], color=GREY, linestyle="--", label="the teacher")
    axes.set_xticks(list(scores))
    legend(axes)
    caption = (
        "The best trial's settings at other sizes; they were searched at this model's size only. "
        f"backend.{sizes['param']} sets the size."
    )
    title = f"{measure} against the number of {words.size_noun(result)}"
    return Chart.of(figure, "by_size", title, caption)
