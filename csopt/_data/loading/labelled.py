"""Labelled rows: the labels, costs, weights, groups and times that go with the features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.notes import Notes
from csopt._base.spec import DatasetSpec
from csopt._data.costs.costs import Costs
from csopt._data.io.cells import find_name, first_row
from csopt._data.io.libsvm import Libsvm
from csopt._data.io.source import READINGS, Source, no_rows
from csopt._data.table.columns import Text
from csopt._data.table.dataset import Dataset
from csopt._data.table.later import aligned, open_later
from csopt._data.table.schema import Schema
from csopt._data.table.target import UNLABELLED, Target
from csopt.protocols import Array

NO_LABEL = "Dropped rows without a label"


@dataclass(frozen=True)
class Labelled:
    """The rows of a file that have a label."""

    labels: Array
    rows: Array | slice
    n_unlabelled: int = 0
    are_real: bool = True

    @classmethod
    def of(cls, cells: pd.Series, target: Target, path: Path, notes: Notes) -> "Labelled":
        if not len(cells):
            raise no_rows(path)
        labels = target.read(cells, notes)
        unlabelled = labels == UNLABELLED
        if unlabelled.all():
            raise CsoptError(f"No row of {path} has a label in {target.name!r}; fill them in.")
        if not unlabelled.any():
            return cls(labels, slice(None))
        notes.tally(
            "warning",
            NO_LABEL,
            unlabelled.sum(),
            unit="row",
            remedy=f"The first: {first_row(cells, unlabelled)}. If a decision hid their outcomes, "
            "the other rows are a biased sample. To correct for that, see decide.explore and "
            "dataset.propensity.",
        )
        return cls(labels[~unlabelled], np.flatnonzero(~unlabelled), int(unlabelled.sum()))

    def others(self) -> "Labelled":
        """The rows without a label, as if they were of the first class."""
        rows = np.delete(np.arange(len(self.labels) + self.n_unlabelled), self.rows)
        return Labelled(np.zeros(len(rows), self.labels.dtype), rows, are_real=False)

    def dataset(
        self,
        features: Any,
        frame: pd.DataFrame,
        schema: Schema,
        costs: Costs,
        notes: Notes,
        *,
        gaps_in_time: bool = False,
    ) -> Dataset:
        """Join the features to the costs and to those of the schema's roles that `frame` has."""
        roles = {role: name for role, name in schema.roles.items() if name in frame}
        names = schema.groups(frame, roles["group"]) if "group" in roles else None
        times = (
            times_of(frame, roles["time"], schema, gaps=gaps_in_time) if "time" in roles else None
        )
        weights = _weights(frame, roles["weight"], schema) if "weight" in roles else None
        chances = None
        if "propensity" in roles:
            chances = _chances(frame, roles["propensity"], schema, notes, is_seen=self.are_real)
            weights = np.ones(len(chances)) if weights is None else weights
            weights = weights / chances if self.are_real else weights
        return Dataset(
            features,
            self.labels,
            costs.bind(len(self.labels), partial(schema.numbers, frame), labels=self.labels),
            weights,
            None if names is None else _groups(names, roles["group"], notes),
            times,
            names,
            propensity=chances,
            n_unlabelled=self.n_unlabelled,
            known=known_times(frame, schema, times, gaps=gaps_in_time),
            n_summaries=len(schema.history.summaries) if schema.history else 0,
        )


def read_labelled(
    path: Path | str | Source,
    schema: Schema,
    target: Target,
    costs: Costs,
    notes: Notes,
    options: DatasetSpec | None = None,
    asked: Mapping[str, bool] | None = None,
) -> tuple[Dataset, Dataset | None]:
    """The rows of a later file that have a label, and any that have none, read as in training.

    `asked` has the columns for `Dataset.beside`, each with whether the file must have it.
    """
    source = path if isinstance(path, Source) else open_later(path, schema, notes, options)
    if isinstance(source, Libsvm):
        matrix, cells = source.read()
        labelled = Labelled.of(cells, target, source.path, notes)
        features = schema.apply(aligned(matrix, schema, notes)[labelled.rows], notes)
        return Dataset(features, labelled.labels, costs.bind()), None
    label = _required(target.name, "label", source)
    costs = costs.among(source.names, strict=False)
    found = {name: _required(name, "cost", source) for name in costs.named}
    if options and options.propensity is not None:
        # A run's test file may lack the column, as it may lack those of the other roles.
        name = find_name(options.propensity, [schema.roles.get("propensity", "")])
        name = name or _required(str(options.propensity), "propensity", source)
        schema = replace(schema, roles={**schema.roles, "propensity": name})
    for role in ("weight", "propensity", "group", "time"):
        if (name := schema.roles.get(role)) is None:
            continue
        if (present := find_name(name, source.names)) is None:
            notes.warn(f"The {role} column {name!r} is not in this file, so it is not used.")
        else:
            found[name] = present
    if (name := schema.roles.get("known")) and (present := find_name(name, source.names)):
        found[name] = present
    beside = {
        name: _required(name, "such", source)
        for name, needed in {schema.roles.get("time", ""): False, **(asked or {})}.items()
        if needed or (name and find_name(name, source.names))
    }
    beside |= found if costs.outcome else {}
    found |= beside
    if schema.sparse_width is None:
        positions = schema.positions(source.names)
        found |= {
            name: source.names[at] for name, at in zip(schema.columns, positions, strict=True)
        }
    else:
        found |= {name: name for name in source.names if name != label}
    texts = {column.name for column in schema.features if isinstance(column, Text)}
    verbatim = {
        label,
        *(found[name] for name in found.keys() & {*texts, schema.roles.get("group")}),
    }
    take = source.columns(verbatim, notes)
    labelled = Labelled.of(cells := take(label), target, source.path, notes)
    read = {label: cells} | {name: take(name) for name in set(found.values()) - {label}}
    whole = pd.DataFrame({name: read[present] for name, present in found.items()}, copy=False)

    def typed(part: Labelled, prices: Costs, notes: Notes) -> Dataset:
        frame = whole.iloc[part.rows]
        frame.attrs[READINGS] = source.readings
        features = schema.apply(frame, notes)
        rows = part.dataset(features, frame, schema, prices, notes, gaps_in_time=True)
        return replace(rows, beside=frame[list(beside)])

    rows = typed(labelled, costs, notes)
    if not labelled.n_unlabelled:
        return rows, None
    # What is known only afterwards is missing where the label is.
    prices = costs.with_matrix(rows.costs.mean(axis=0)) if costs.outcome else costs
    try:
        return rows, typed(labelled.others(), prices, Notes())
    except CsoptError as error:
        notes.warn(f"Shares of decisions leave out the rows without a label. {error}")
        return rows, None


def times_of(frame: pd.DataFrame, name: str, schema: Schema, *, gaps: bool) -> Array:
    """With `gaps`, a row without a time counts as the earliest."""
    times = schema.numbers(frame, name, needed=not gaps)
    known = np.isfinite(times)
    return np.where(known, times, times[known].min() if known.any() else 0.0)


def known_times(frame: Any, schema: Schema, times: Array | None, *, gaps: bool) -> Array | None:
    """When each label became known. With `gaps`, one that does not say so never did."""
    history = schema.history
    if times is None or history is None or history.label_delay is None:
        return None
    if history.known_at is None or history.known_at not in frame:
        return times + history.label_delay
    known = np.nan_to_num(schema.numbers(frame, history.known_at, needed=not gaps), nan=np.inf)
    number = schema.number_of(history.known_at)
    # A day without a clock is over only at its end.
    lacks_clock = (
        number and number.dates and (times % 1).any() and not (known[known < np.inf] % 1).any()
    )
    return np.maximum(times, known + (1 - 1e-8 if lacks_clock else 0))


def _required(name: str, role: str, source: Source) -> str:
    if (found := find_name(name, source.names)) is None:
        raise CsoptError(
            f"{source.path} has no {role} column {name!r}. {choices_hint(name, source.names)}"
        )
    return found


def _weights(frame: pd.DataFrame, name: str, schema: Schema) -> Array:
    weights = schema.numbers(frame, name)
    if (weights < 0).any():
        raise CsoptError(
            f"Weights cannot be negative, but in {name!r} {first_row(frame[name], weights < 0)}. "
            "Correct it, or name another dataset.weight."
        )
    if not weights.any():
        raise CsoptError(f"Every weight in {name!r} is 0; name another dataset.weight.")
    return weights


def _chances(
    frame: pd.DataFrame, name: str, schema: Schema, notes: Notes, *, is_seen: bool
) -> Array:
    """Of each row's outcome being seen. A row without a propensity was not left to chance."""
    values, is_blank = schema.numbers(frame, name, needed=False), schema.groups(frame, name) == ""
    what = "Rows without a propensity were taken to be decided without exploring"
    notes.tally("warning", what, is_blank.sum(), unit="row", column=name)
    values = np.where(is_blank, 1.0, values)
    if (faulty := ~((values > 0 if is_seen else values >= 0) & (values <= 1))).any():
        raise CsoptError(
            f"A propensity is above 0 and at most 1, but in {name!r} "
            f"{first_row(frame[name], faulty)}. Correct it, or name another dataset.propensity."
        )
    # For a hidden outcome, logs hold the chance of either decision. The lesser is the careful one.
    return values if is_seen else np.minimum(values, 1 - values)


def _groups(keys: Array, name: str, notes: Notes) -> Array:
    groups, _ = pd.factorize(keys)
    alone = keys == ""
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    what = "Rows without a group were each given their own"
    notes.tally("warning", what, alone.sum(), unit="row", column=name)
    return groups
