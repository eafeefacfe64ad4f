"""The runs of a sweep, side by side."""

import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from csopt._base.wording import printable
from csopt._evidence.report.drawing import COLOURS, GREY, Chart, canvas, legend
from csopt._evidence.results import words
from csopt._evidence.results.words import Result

_MOST_RUNS = 12


def comparison_chart(runs: Mapping[Path, Result]) -> Chart:
    """`runs` share their data and their goal, and come best first."""
    shown = list(runs.values())[:_MOST_RUNS]
    figure, axes = canvas(words.metric_name(shown[0]), left=0.42)
    places = range(len(shown))
    scores = np.array([words.cv_score(result) for result in shown], dtype=float)
    axes.plot(scores, places, "D", color=COLOURS[1], markersize=5, zorder=3, label="validation")
    tested = {place: result["test"] for place, result in enumerate(shown) if result["test"]}
    for place, test in tested.items():
        if test["interval"]:
            axes.plot(test["interval"], [place, place], color=GREY, linewidth=2)
    if tested:
        on_test = [test[words.metric_key(shown[0])] for test in tested.values()]
        axes.plot(on_test, list(tested), "o", color=COLOURS[0], label="test")
    axes.set_yticks(places, [_label(folder.name) for folder in runs][:_MOST_RUNS], size=8)
    axes.set_ylim(len(shown) - 0.5, -0.5)
    legend(axes)
    caption = "Each line is a 95% interval on the test rows."
    return Chart.of(figure, "comparison", "Scores", caption)


def _label(name: str, limit: int = 30) -> str:
    lines = textwrap.wrap(printable(name), limit, max_lines=2, placeholder="…")
    return "\n".join(lines)
