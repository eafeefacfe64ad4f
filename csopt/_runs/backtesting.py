"""The past replayed period by period, with a model refitted before each."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.messages import respelling
from csopt._base.notes import Notes
from csopt._base.spec import BaselineSpec
from csopt._base.wording import counted
from csopt._data.history.past import Past
from csopt._data.io.source import Source
from csopt._data.loading.files import GoalNeeds, load_data
from csopt._data.loading.stacked import Stacked
from csopt._data.loading.training import TrainingData
from csopt._data.table.bands import moment_in_words
from csopt._data.table.dataset import Dataset
from csopt._evidence.ageing import Every, ageing
from csopt._model.model import DecisionModel
from csopt._runs.comparing import Contender
from csopt._runs.prediction import worded
from csopt._runs.refitting import Refitting
from csopt._runs.runner import prepared
from csopt._search.pipeline import tune
from csopt._tracking.internals import without_autologging
from csopt.protocols import Array

_SHARE_BEFORE_THE_START = 1 / 3


def backtest(
    refit: Refitting, length: str, start: str | None, tell: Callable[[str], None]
) -> dict[str, Any]:
    """The frozen model is the first refit, since the run's own may have seen these periods."""
    table, name, notes, goal = refit.rows, refit.spec.dataset.time, refit.notes, refit.model.goal
    if table is None or name not in table.names:
        raise CsoptError("A backtest needs each row's time. Name its column: dataset.time=COL.")
    refit = replace(refit, spec=replace(refit.spec, baseline=BaselineSpec()))
    whole = load_data(refit.spec, table.part(), GoalNeeds(goal.uses_costs), notes)
    every, places = Every.parse(length, has_dates=whole.has_dates), whole.rows.beside.index
    cells = table.part().columns((), Notes(), only=[name])(name).to_frame()
    times = whole.schema.numbers(cells, name, needed=False)
    known = np.full(len(times), np.inf)
    known[places] = _labels_known_at(whole.rows)

    first = None if start is None else _moment(start, whole)
    starts = _starts(every, first, times[places], known[places])
    periods = np.searchsorted(starts, times[places], side="right") - 1
    decisions = np.zeros((len(starts), len(places)), np.int16)
    described = []
    for fit, moment in enumerate(starts):
        written = moment_in_words(moment, whole.has_dates)
        tell(f"Refitting for the period from {written}")
        past = table.part(times < moment, refit.model.target.name, known < moment)
        later = _scorer(_trained(refit, past, written), refit, table)
        for period in range(fit, len(starts)):
            # A period is one batch, for a capacity.
            own = np.flatnonzero(periods == period)
            made = replace(later, rows=later.rows.take(own), unlabelled=None).decided().decisions
            decisions[fit, own] = later.numbered_as_in(whole.costs, made)
        start_value = written if whole.has_dates else json.loads(written)
        described.append({"start": start_value, "n_train": int((known < moment).sum())})

    replayed = np.flatnonzero(periods >= 0)
    rows = replace(whole.rows, features=whole.rows.labels, beside=None).take(replayed)
    found = ageing(goal, rows, periods[replayed], decisions[:, replayed], every)
    found["periods"] = [a | b for a, b in zip(described, found["periods"], strict=True)]
    if n_seen := int(refit.seen_by_parent(table.part())[replayed].sum()):
        notes.warn(
            f"{counted(n_seen, 'row')} of these periods helped to choose the run's settings, "
            "which flatters the frozen and the refitted model alike."
        )
    heading = {"run": str(refit.parent), "every": str(every), "goal": goal.to_json()}
    return heading | found | {"notes": worded(notes, [])}


def _labels_known_at(rows: Dataset) -> Array:
    """When each label became known. Only a refit after that moment learns from it."""
    assert rows.times is not None
    return rows.times if rows.known is None else rows.known


def _starts(every: Every, first: float | None, times: Array, known: Array) -> Array:
    """Of the periods that have labelled rows. By default a third of the labels come before."""
    starts = every.starts(
        times.min() if first is None else first, times.max(), aligned=first is None
    )
    if first is None:
        starts = starts[starts > np.quantile(known, _SHARE_BEFORE_THE_START, method="lower")]
    starts = starts[np.histogram(times, [*starts, np.inf])[0] > 0] if len(starts) else starts
    if len(starts) < 2:
        raise CsoptError(
            f"With --every {every} these rows give {counted(len(starts), 'period')} to replay, and "
            "two are needed. Choose shorter periods, or an earlier --start."
        )
    return starts


def _moment(text: str, data: TrainingData) -> float:
    with respelling({"dataset.test_from": "--start"}):
        return data.time_of(text)


def _scorer(model: DecisionModel, refit: Refitting, table: Stacked) -> Contender:
    """A row's summaries hold only what was known before it, so the whole table is its past."""
    rows: Source = table.part()
    if (history := model.schema.history) and history.summaries:
        events = {
            name: one.path for name, one in refit.spec.events.items() if name in history.tables
        }
        rows = Past(refit.history or table.part(), events).joined(rows, model.schema, Notes())
    return Contender.reading(model, rows, Notes())


def _trained(refit: Refitting, rows: Stacked, start: str) -> DecisionModel:
    try:
        data, limited_goal, plan = prepared(refit.spec, rows, refit)
        with without_autologging():
            result = tune(data.train, limited_goal.goal, replace(plan, baselines=False))
    except CsoptError as error:
        raise CsoptError(
            f"Cannot train on the rows before {start}; try a later --start. {error}"
        ) from None
    assert result is not None
    if result.study and result.study.interrupted:
        raise KeyboardInterrupt
    return result.model
