"""A frozen model beside a refitted one, by period and by age."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from csopt._decide.goals.goal import goal_from_json
from csopt._evidence.report.drawing import COLOURS, INK, Chart, canvas, legend, short

_MOST_TICKS = 4


def backtest_charts(found: Mapping[str, Any]) -> list[Chart]:
    scale, periods, ages = goal_from_json(found["goal"]).scale, found["periods"], found["ages"]
    by_period, axes = canvas("Start of the period", short(scale.title, 32))
    for name, colour in zip(("refitted", "frozen"), COLOURS, strict=False):
        axes.plot([period[name] for period in periods], "o-", color=colour, label=name)
    ticks = range(0, len(periods), -(-len(periods) // _MOST_TICKS))
    axes.set_xticks(ticks, [str(periods[at]["start"]) for at in ticks], size=9)
    legend(axes)

    lost = "Score lost" if scale.rises else "Extra cost a row"
    by_age, axes = canvas(f"Age of the model, in periods of {found['every']}", lost)
    places = [0, *(age["periods"] for age in ages)]
    ends = np.array([[0, 0], *(age["saving_interval"] or [np.nan] * 2 for age in ages)])
    axes.axhline(0, color=INK, linewidth=1)
    axes.fill_between(places, *ends.T, color=COLOURS[1], alpha=0.2, linewidth=0)
    axes.plot(places, [0, *(age["saving"] for age in ages)], "o-", color=COLOURS[1])
    axes.locator_params("x", integer=True)
    return [
        Chart.of(
            by_period,
            "by_period",
            "Frozen and refitted",
            "Both start as one model. The refitted one learns again before each period.",
        ),
        Chart.of(
            by_age,
            "by_age",
            "The price of age",
            "Every model against the one that was fresh in the same period, with a 95% interval.",
        ),
    ]
