"""The estimators' `time`, `entity`, `label_delay` and `events`, as a run has them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec, EventsSpec
from csopt._data.io.cells import find_name
from csopt._data.loading.labelled import known_times, times_of
from csopt._data.loading.recurring import note_recurring
from csopt._data.loading.timing import with_timing
from csopt._data.loading.training import TrainingData
from csopt._data.table.bands import measured
from csopt._data.table.frames import as_frame, names_of
from csopt._data.table.split import Splits
from csopt._features.history.choice import choose_history, with_summaries

_FORM_OF_EVENTS = (
    'events is a dict of tables by name. Each is a frame, or {"data": frame, "time": COLUMN, '
    '"entity": COLUMN}.'
)


@dataclass(frozen=True)
class TimedRows:
    table: pd.DataFrame
    """All the columns of `X`, and the labels."""
    roles: dict[str, str]
    entity: list[str]
    label_delay: Any
    events: dict[str, EventsSpec]

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, events: Any) -> "TimedRows | None":
        time, entity, delay = estimator.time, estimator.entity, estimator.label_delay
        if time is None and entity is None and delay is None and not events:
            return None
        if time is None or not hasattr(X, "columns") or estimator._wraps():
            raise CsoptError("The past needs a frame, its column `time`, and no wrapped estimator.")
        frame = as_frame(X)[0]
        names, label = names_of(frame), getattr(y, "name", None) or "y"

        def column(wanted: Any) -> str:
            if (found := find_name(wanted, names)) is None:
                raise CsoptError(f"X has no column {wanted!r}. {choices_hint(wanted, names)}")
            return found

        roles = {"time": column(time), "target": str(label)}
        if delay is not None and find_name(delay, names):
            roles["known"] = column(delay)
        keys = [] if entity is None else [entity] if isinstance(entity, str) else entity
        table = frame.set_axis(names, axis=1).reset_index(drop=True)
        table[str(label)] = pd.Series(np.ravel(y))
        return cls(table, roles, [*map(column, keys)], delay, _events(events))

    @property
    def features(self) -> pd.DataFrame:
        return self.table.drop(columns=[*self.entity, *list(self.roles.values())[1:]])

    def timed(self, data: TrainingData) -> TrainingData:
        schema, known_at = replace(data.schema, roles=self.roles), self.roles.get("known")
        if known_at and (number := measured(self.table[known_at], schema.style)[0]):
            schema = replace(schema, beside=(number,))
        schema = with_timing(schema, self.entity, self.label_delay, bool(self.events))
        times = times_of(self.table, self.roles["time"], schema, gaps=False)
        known = known_times(self.table, schema, times, gaps=False)
        return replace(
            data,
            schema=schema,
            rows=replace(data.rows, times=times, known=known, beside=self.table),
        )

    def summarised(self, data: TrainingData, monotone: Any, notes: Notes) -> TrainingData:
        note_recurring(data, notes)
        if not self.entity:
            return data
        options = DatasetSpec(monotone=monotone)
        chosen = choose_history(data, self.table, self.events, options, notes)
        return replace(data, schema=chosen.schema, rows=with_summaries(data.rows, chosen.values))


def on_known_labels(splits: Splits, data: TrainingData) -> Splits:
    """The user's folds too train only on labels that were known when their validation starts."""
    times, known = data.rows.times, data.rows.known
    if times is None or known is None:
        return splits
    pairs = [(train[known[train] < times[valid].min()], valid) for train, valid in splits.pairs]
    if not all(len(train) for train, _ in pairs):
        raise CsoptError(
            "A fold of cv has no label that was known before its validation rows. Give cv as a "
            "number, or use folds that move forward in time."
        )
    return replace(splits, pairs=pairs, partial=True)


def _events(given: Any) -> dict[str, EventsSpec]:
    if not isinstance(given, Mapping | None):
        raise CsoptError(_FORM_OF_EVENTS)
    specs = {}
    for name, events in (given or {}).items():
        keys = dict(events) if isinstance(events, Mapping) else {"data": events}
        if not name or keys.keys() - {"data", "time", "entity"}:
            raise CsoptError(_FORM_OF_EVENTS)
        specs[str(name)] = EventsSpec(keys.get("data"), keys.get("time"), keys.get("entity"))
    return specs
