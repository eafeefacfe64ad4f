"""Pictures of a search over costs, from its section of a result or a trial's `t_search`."""

import textwrap
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from csopt._base.records import Scale
from csopt._decide.cone.bounds import cones
from csopt._decide.cone.fmeasure import Totals
from csopt._evidence.report.drawing import short
from csopt.protocols import Step

_BLUE, _ORANGE, _GREEN, _GREY = "#0072b2", "#d55e00", "#009e73", "#6b7280"
_BOUNDS = [
    ("parambath_bound", "Parambath's bound", _GREY, ":"),
    ("cone_bound", "cone envelope", _GREEN, "--"),
    ("polygon_bound", "polygon bound", _ORANGE, "-"),
]
_NOTE_WIDTH = 112
_LABEL_SPACING = 0.025
_F = Scale("F", "f_measure")


def cone_figure(search: Mapping[str, Any], scale: Scale = _F, *, note: bool = True) -> Figure:
    """The (t, F) plane: what the cones rule out, the fits in order, and the best."""
    steps = [Step(*(fit[field.name] for field in fields(Step))) for fit in _fits(search)]
    shapes = cones(Totals(search["positives"], search["negatives"], search["beta"]), steps)
    right = max(1.0, *(1.05 * step.t for step in steps))
    t = np.union1d(np.linspace(0, right, 400), shapes.t)
    envelope = shapes.envelope(t)
    top = min(1.0, 1.25 * envelope.max() + 0.05)
    figure, axes = _frame(search, scale, note)
    axes.fill_between(t, envelope, 1.05, color=_GREEN, alpha=0.16, lw=0, label="ruled out by cones")
    axes.plot(t, shapes.each(t).T, color=_GREEN, lw=0.5, alpha=0.45)
    axes.plot(t, envelope, color=_GREEN, lw=1.4)
    axes.axhline(search["value"], color=_ORANGE, lw=1.2, label=_valued("polygon bound", search))
    reached = [step.f_measure for step in steps]
    # A cone's apex stands above its fit by the fit's epsilon.
    axes.vlines(shapes.t, reached, shapes.apex, color=_GREY, lw=0.7, ls=":")
    axes.plot(shapes.t, reached, "o", color=_BLUE, ms=5, clip_on=False, label="fits, in order")
    best = steps[search["best_fit"]]
    star: dict[str, Any] = {
        "ms": 15,
        "mfc": "#f0e442",
        "mec": "black",
        "mew": 0.7,
        "clip_on": False,
    }
    axes.plot(best.t, best.f_measure, "*", label=f"best fit, t = {best.t:.3g}", **star)
    labelled: list[tuple[float, float]] = []
    for number, step in enumerate(steps, 1):
        place = step.t / right, step.f_measure / top
        # A number goes under its fit, if no other fit is in the way.
        below = np.column_stack([shapes.t / right, np.divide(reached, top)]) - place
        crowded = (np.abs(below[:, 0]) < 0.02) & (below[:, 1] < 0) & (below[:, 1] > -0.07)
        apart = all(np.hypot(*np.subtract(place, other)) > _LABEL_SPACING for other in labelled)
        if apart and not crowded.any():
            labelled.append(place)
            offset = (-4, -13) if place[1] > 0.06 else (5, 5)
            at = step.t, step.f_measure
            axes.annotate(
                str(number), at, offset, textcoords="offset points", fontsize=8, color=_BLUE
            )
    axes.set(xlim=(0, right), ylim=(0, top * 1.02), xlabel="t, the cost of a false alarm")
    return _with_legend(figure)


def bound_figure(search: Mapping[str, Any], scale: Scale = _F, *, note: bool = True) -> Figure:
    """The best score so far, and the three bounds if there are any, step by step."""
    fits = _fits(search)
    numbers = np.arange(1, len(fits) + 1)
    figure, axes = _frame(search, scale, note)
    step, best = ("fit", "best, any threshold") if "value" in search else ("step", "best so far")
    for key, label, colour, dashes in _BOUNDS if "value" in search else ():
        values = [fit[key] for fit in fits]
        axes.plot(numbers, values, color=colour, ls=dashes, marker=".", label=label)
    reached = [fit[f"best_{scale.key}"] for fit in fits]
    axes.plot(numbers, reached, color=_BLUE, marker=".", label=best)
    own = [fit[scale.key] for fit in fits]
    axes.plot(numbers, own, "o", color=_BLUE, mfc="none", ms=5, label=f"each {step}")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlim=(0.5, len(fits) + 0.5), xlabel=step)
    return _with_legend(figure)


def _fits(search: Mapping[str, Any]) -> list[dict[str, float]]:
    return search["steps"] if "steps" in search else search["fits"]


def _valued(name: str, search: Mapping[str, Any]) -> str:
    return f"{name} {search['value']:.3f}" + (" (estimate)" if search["estimate"] else "")


def _frame(search: Mapping[str, Any], scale: Scale, note: bool) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7.2, 4.6 if note else 4.0), layout="constrained")
    axes = figure.add_subplot()
    axes.set_ylabel(short(scale.title, 48))
    axes.spines[["top", "right"]].set_visible(False)
    if note:
        words = textwrap.fill(search["note"], _NOTE_WIDTH)
        figure.supxlabel(words, x=0.01, ha="left", fontsize=8, color="#374151", parse_math=False)
    return figure, axes


def _with_legend(figure: Figure) -> Figure:
    figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=8, columnspacing=1)
    return figure
