"""What a replay of the past says: how fast a model ages, and how often to refit it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.records import Scale
from csopt._base.wording import amount, counted, decimals_for
from csopt._data.io.dates import as_moments, days
from csopt._data.table.dataset import Dataset
from csopt._decide.goals.goal import Goal
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.verdict import interval_in_words
from csopt.protocols import Array

_MONTHS, _DAYS = {"m": 1, "q": 3, "y": 12}, {"d": 1, "w": 7}
_A_MONDAY = 2
_MOST_PERIODS = 120


@dataclass(frozen=True)
class Every:
    """The length of a period. Without a unit, it is in those of a time that is a plain number."""

    count: float
    unit: str

    @classmethod
    def parse(cls, text: str, *, has_dates: bool) -> Self:
        form = r"(\d*)\s*([dwmqy])" if has_dates else r"(\d*\.?\d+)()"
        found = re.fullmatch(form, text.strip(), re.IGNORECASE)
        if not found or not float(found[1] or 1):
            wanted = (
                "a length such as 30d, 2w, 3M or 1y" if has_dates else "a number, as the time is"
            )
            raise CsoptError(f"--every must be {wanted}; got {text!r}.")
        return cls(float(found[1] or 1), found[2])

    def __str__(self) -> str:
        return f"{self.count:g}{self.unit}"

    def times(self, factor: int) -> str:
        return str(replace(self, count=self.count * factor))

    def starts(self, first: float, last: float, *, aligned: bool) -> Array:
        """From `first`, or if `aligned` from the start of its quarter, week or the like."""
        unit = self.unit.lower()
        months = int(self.count * _MONTHS.get(unit, 0))
        length = 30.44 * months or self.count * _DAYS.get(unit, 1)
        if (last - first) / length > _MOST_PERIODS:
            raise CsoptError(
                f"--every {self} makes more than {_MOST_PERIODS} periods, each with a refit. "
                "Choose longer ones, or a later --start."
            )
        steps = np.arange(int((last - first) / length) + 3)
        if months:
            moment = pd.Timestamp(as_moments(np.array([first]))[0])
            if aligned:
                moment = pd.Timestamp(moment.year, (moment.month - 1) // months * months + 1, 1)
            moments = pd.DatetimeIndex([moment + pd.DateOffset(months=months * x) for x in steps])
            starts = days(moments)
        else:
            if aligned and unit:
                first -= (first - _A_MONDAY) % _DAYS[unit]
            starts = first + length * steps
        return starts[starts <= last]


def ageing(
    goal: Goal, rows: Dataset, periods: Array, decisions: Array, every: Every
) -> dict[str, Any]:
    """`decisions[fit, row]` are those of the model that was refitted before the period `fit`.

    Each saving is that of the freshest model over an older one, on the same rows.
    """
    at, ages = np.arange(len(rows)), range(1, len(decisions))
    fresh = PairedComparison(goal, rows, decisions[periods, at], Bootstrap(rows, 0))

    def within(period: int) -> dict[str, Any]:
        own = np.flatnonzero(periods == period)
        part = rows.take(own)
        paired = PairedComparison(goal, part, fresh.decisions[own], Bootstrap(part, 0))
        frozen, key = paired.against(decisions[0, own]), goal.scale.key
        scores = {"n_rows": len(own), "frozen": frozen[key], "refitted": paired.own()[key]}
        return scores | {"saving": frozen["saving"], "saving_interval": frozen["saving_interval"]}

    def aged(age: int) -> dict[str, Any]:
        older = decisions[(periods - age).clip(0), at]
        return {"periods": age, **replace(fresh, among=periods >= age).against(older)}

    def schedule(step: int) -> dict[str, Any]:
        return {"every": every.times(step), **fresh.against(decisions[periods // step * step, at])}

    overall = fresh.against(decisions[0])
    found: dict[str, Any] = {
        "frozen": overall[goal.scale.key],
        "refitted": fresh.own()[goal.scale.key],
        **{key: overall[key] for key in ("saving", "saving_interval", "significant")},
        "periods": [within(period) for period in range(len(decisions))],
        "ages": [aged(age) for age in ages],
        "schedules": [schedule(step) for step in ages[1:]],
    }
    found["refit_every"] = _longest_safe(found, every)
    return found | {"verdict": _verdict(found, every, goal.scale, len(rows))}


def _is_loss(found: dict[str, Any]) -> bool:
    return bool(found["significant"] and found["saving"] > 0)


def _longest_safe(found: dict[str, Any], every: Every) -> str | None:
    """The last schedule before one that clearly loses. None if even never refitting does not."""
    losses = [_is_loss(one) for one in (*found["schedules"], found)]
    return every.times(losses.index(True) + 1) if losses[-1] else None


def _verdict(found: dict[str, Any], every: Every, scale: Scale, n_rows: int) -> list[str]:
    def gap(one: dict[str, Any]) -> str:
        decimals = max(decimals_for(found["frozen"], 3), decimals_for(one["saving"], 1))
        unit = "" if scale.rises else " a row"
        interval = interval_in_words(one["saving_interval"], decimals)
        return f"{one['saving']:z,.{decimals}f}{unit}{interval}"

    ages: Sequence[dict[str, Any]] = found["ages"]
    sentences = [
        f"Over {counted(len(found['periods']), 'period')} and {counted(n_rows, 'row')}, refitting "
        f"every {every} {'gains' if scale.rises else 'saves'} {gap(found)} against a frozen model "
        f"({amount(found['frozen'])}), which "
        f"{'is more than' if found['significant'] else 'may be'} noise."
    ]
    if not found["refit_every"]:
        return [*sentences, "These rows show no clear ageing, so they call for no schedule."]
    if first := next(filter(_is_loss, ages), None):
        sentences.append(
            f"A model has clearly aged after {every.times(first['periods'])}, when it loses "
            f"{gap(first)} to a fresh one."
        )
    advice = f"Refit every {found['refit_every']}"
    same = [one for one in found["schedules"] if one["every"] == found["refit_every"]]
    if not same:
        return [*sentences, f"{advice} or more often: waiting twice as long clearly loses."]
    return [
        *sentences,
        f"{advice}: that gives up {gap(same[0])}, and waiting longer clearly loses.",
    ]
