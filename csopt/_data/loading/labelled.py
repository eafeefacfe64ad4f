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
from csopt._data.io.read import DECIMAL
from csopt._data.io.source import READINGS, Source, no_rows
from csopt._data.table.columns import Text
from csopt._data.table.dataset import Dataset
from csopt._data.table.later import aligned, open_later
from csopt._data.table.schema import Schema
from csopt._data.table.target import UNLABELLED, Target
from csopt.protocols import Array


@dataclass(frozen=True)
class Labelled:
    """The rows of a file that have a label."""

    labels: Array
    rows: Array | slice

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
            "repair",
            "Dropped rows without a label",
            unlabelled.sum(),
            unit="row",
            remedy=f"The first: {first_row(cells, unlabelled)}.",
        )
        return cls(labels[~unlabelled], np.flatnonzero(~unlabelled))

    def dataset(
        self, features: Any, frame: pd.DataFrame, schema: Schema, costs: Costs, notes: Notes
    ) -> Dataset:
        """Join the features to the costs and to those of the schema's roles that `frame` has."""
        roles = {role: name for role, name in schema.roles.items() if name in frame}
        names = schema.groups(frame, roles["group"]) if "group" in roles else None
        return Dataset(
            features,
            self.labels,
            costs.bind(len(self.labels), partial(schema.numbers, frame), labels=self.labels),
            _weights(frame, roles["weight"], schema) if "weight" in roles else None,
            None if names is None else _groups(names, roles["group"], notes),
            schema.numbers(frame, roles["time"]) if "time" in roles else None,
            names,
        )


def read_labelled(
    path: Path | str,
    schema: Schema,
    target: Target,
    costs: Costs,
    notes: Notes,
    options: DatasetSpec | None = None,
    asked: Mapping[str, bool] | None = None,
) -> Dataset:
    """A later file with labels, read as the training file was.

    `asked` has the columns for `Dataset.beside`, each with whether the file must have it.
    """
    source = open_later(path, schema, notes, options)
    if isinstance(source, Libsvm):
        matrix, cells = source.read()
        labelled = Labelled.of(cells, target, source.path, notes)
        features = schema.apply(aligned(matrix, schema, notes)[labelled.rows], notes)
        return Dataset(features, labelled.labels, costs.bind())
    label = _required(target.name, "label", source)
    costs = costs.among(source.names, strict=False)
    found = {name: _required(name, "cost", source) for name in costs.named}
    for role in ("weight", "group", "time"):
        if (name := schema.roles.get(role)) is None:
            continue
        if (present := find_name(name, source.names)) is None:
            notes.warn(f"The {role} column {name!r} is not in this file, so it is not used.")
        else:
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
    source.decimal = source.decimal or schema.style.decimal
    take = source.columns(verbatim, notes)
    labelled = Labelled.of(cells := take(label), target, source.path, notes)
    read = {label: cells.iloc[labelled.rows]}
    read |= {name: take(name).iloc[labelled.rows] for name in set(found.values()) - {label}}
    frame = pd.DataFrame({name: read[present] for name, present in found.items()}, copy=False)
    frame.attrs[DECIMAL] = source.decimal
    frame.attrs[READINGS] = source.readings
    rows = labelled.dataset(schema.apply(frame, notes), frame, schema, costs, notes)
    return replace(rows, beside=frame[list(beside)])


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


def _groups(keys: Array, name: str, notes: Notes) -> Array:
    groups, _ = pd.factorize(keys)
    alone = keys == ""
    groups[alone] = groups.max() + 1 + np.arange(alone.sum())
    what = "Rows without a group were each given their own"
    notes.tally("warning", what, alone.sum(), unit="row", column=name)
    return groups
