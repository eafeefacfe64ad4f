"""Charts of a small model: what a scorecard's total means, and what a larger size buys."""

from matplotlib.ticker import MaxNLocator, PercentFormatter

from csopt._evidence.report.drawing import COLOURS, GREY, INK, Chart, canvas, legend, short
from csopt._evidence.results import words
from csopt._evidence.results.words import Result


def scorecard_charts(result: Result) -> list[Chart]:
    drawn = {"scorecard": _totals, "by_size": _sizes}
    return [draw(result) for section, draw in drawn.items() if result.get(section)]


def _totals(result: Result) -> Chart:
    card, classes = result["scorecard"], result["data"]["classes"]
    figure, axes = canvas("Total", "Probability")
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
    return Chart.of(figure, "scorecard_totals", "What a total means", caption)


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
