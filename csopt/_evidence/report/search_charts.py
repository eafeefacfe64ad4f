"""Charts of a search, by trial, R and learning rate, and of the runs of a sweep."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from csopt._base.result import Result
from csopt._base.wording import printable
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

_MOST_RUNS = 12


@dataclass(frozen=True)
class _Point:
    number: int
    is_complete: bool
    backend: str
    loss: str
    params: dict[str, Any]
    score: float

    def has(self, param: str) -> bool:
        return isinstance(self.params.get(param), int | float) and self.params[param] > 0


class SearchCharts:
    """The score drawn is the one that the search compares: smoothed, from cross-validation."""

    def __init__(self, result: Result, records: Sequence[Mapping[str, Any]]) -> None:
        scale = words.goal_of(result).scale
        self._rises = scale.rises
        self._noun = "Score" if self._rises else "Cost"
        self._axis = (
            f"Smoothed {short(scale.title, 32)}" if self._rises else "Smoothed cost in validation"
        )
        self._trials = [
            _Point(
                record["number"],
                record["state"] == "complete",
                record["candidate"]["backend"],
                record["candidate"]["loss"],
                record["candidate"]["loss_params"] | record["candidate"]["backend_params"],
                scale.smoothed(record["scores"]["value"]),
            )
            for record in sorted(records, key=lambda record: record["number"])
            if record["scores"] and record["scores"]["value"] is not None
        ]
        self._backends = list(dict.fromkeys(trial.backend for trial in self._trials))
        self._complete = [trial for trial in self._trials if trial.is_complete]

    def draw(self) -> list[Chart]:
        against = [self._against("R", "R"), self._against("learning_rate", "the learning rate")]
        return [self._progress(), *against, *self._plane()]

    def _progress(self) -> Chart:
        figure, axes = canvas("Trial", self._axis)
        self._scatter(axes, self._trials, [trial.number for trial in self._trials])
        running = np.maximum if self._rises else np.minimum
        leads = running.accumulate([trial.score for trial in self._complete]).tolist()
        numbers = [trial.number for trial in (*self._complete, self._trials[-1])]
        axes.step(numbers, leads + leads[-1:], where="post", color=INK, label="best so far")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        legend(axes)
        caption = "Hollow points were pruned, so their scores come from the first folds alone."
        return Chart.of(figure, "search_progress", "The search's progress", caption)

    def _against(self, param: str, title: str) -> Chart:
        name = f"{'f' if self._rises else 'cost'}_by_{param}"
        heading = f"{self._noun} against {title}"
        trials = [trial for trial in self._trials if trial.has(param)]
        if not trials:
            return Chart(name, heading, f"{heading} is not drawn, since no trial has that setting.")
        values = [trial.params[param] for trial in trials]
        figure, axes = canvas(param, self._axis)
        self._scatter(axes, trials, values)
        log_scale(axes, "x", min(values), max(values))
        plain = [trial.score for trial in self._complete if trial.loss == "cross_entropy"]
        if param == "R" and plain:
            best = max(plain) if self._rises else min(plain)
            axes.axhline(best, color=GREY, linestyle="--", label="best cross-entropy")
        legend(axes)
        caption = "One point a trial; other settings vary too. "
        if param == "R":
            caption += "A larger R spends more of the model's effort near the decision boundary."
        else:
            caption += "Each backend has its own scale of learning rates."
        return Chart.of(figure, name, heading, caption)

    def _plane(self) -> list[Chart]:
        both = [trial for trial in self._trials if trial.has("R") and trial.has("learning_rate")]
        backend = max(self._backends, key=[trial.backend for trial in both].count)
        trials = [trial for trial in both if trial.backend == backend]
        if len(trials) < 4:
            return []
        orders, rates = ([t.params[name] for t in trials] for name in ("R", "learning_rate"))
        figure, axes = canvas("R", "learning_rate")
        colours = "viridis" if self._rises else "viridis_r"
        scores = [trial.score for trial in trials]
        sizes = [70 if trial.is_complete else 22 for trial in trials]
        points = axes.scatter(orders, rates, sizes, scores, cmap=colours, edgecolors=GREY)
        log_scale(axes, "x", min(orders), max(orders))
        log_scale(axes, "y", min(rates), max(rates))
        figure.colorbar(points, ax=axes, fraction=0.13)
        caption = f"The trials of {backend}. Brighter is better, and small points were pruned."
        title = f"{self._noun} against R and the learning rate"
        return [Chart.of(figure, "R_and_learning_rate", title, caption)]

    def _scatter(self, axes: Axes, trials: list[_Point], places: list[float]) -> None:
        for position, backend in enumerate(self._backends):
            own = [(x, t) for x, t in zip(places, trials, strict=True) if t.backend == backend]
            if own:
                colour = COLOURS[position % len(COLOURS)]
                fills = [colour if trial.is_complete else "none" for _, trial in own]
                xs, ys = zip(*((x, trial.score) for x, trial in own), strict=True)
                axes.scatter(xs, ys, 26, facecolors=fills, edgecolors=colour, label=short(backend))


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
