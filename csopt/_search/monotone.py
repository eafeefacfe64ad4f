"""Directions that the user sets for columns, from their names to the features of a fit."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.result import Result
from csopt._base.spec import is_number
from csopt._data.io.cells import find_name
from csopt._data.loading.training import TrainingData
from csopt._data.table.numeric import Number
from csopt._features.extended import Encoding
from csopt._model.wrapped import RawSchema
from csopt._search.plan import Plan
from csopt._search.space import AUTO_BACKENDS
from csopt.protocols import Array

_FORM = (
    "dataset.monotone maps each column to 1 (the risk never falls as it rises) or -1 (never rises)"
)


def with_directions(plan: Plan, data: TrainingData) -> Plan:
    """The plan with `monotone` checked and spelt as the columns are, and `directions` set."""
    asked = plan.monotone
    if asked is not None and not isinstance(asked, Mapping):
        raise CsoptError(f"{_FORM}; got {asked!r}.")
    if not asked:
        return plan
    schema, target = data.schema, data.target
    if isinstance(schema, RawSchema):
        raise CsoptError(
            "dataset.monotone cannot bind a wrapped estimator; set its own constraints."
        )
    if len(target.classes) != 2:
        raise CsoptError(
            f"dataset.monotone needs two classes, but there are {len(target.classes)}. Merge "
            "them into two, or leave it out."
        )
    if target.positive is None:
        raise CsoptError(
            "dataset.monotone is about the positive class; name it with dataset.positive."
        )
    directions = np.zeros(len(schema.columns), dtype=np.int8)
    for name, direction in asked.items():
        if not is_number(direction) or direction not in (-1, 0, 1):
            raise CsoptError(f"{_FORM}; {str(name)!r} has {direction!r}.")
        # A position counts from 0, although sparse columns are named from 1, as in LIBSVM files.
        if not schema.named and not isinstance(name, str) and name in range(len(directions)):
            name = schema.columns[name]
        if (found := find_name(name, schema.columns)) is None:
            raise CsoptError(
                f"dataset.monotone names {str(name)!r}, which is not among the model's columns. "
                f"{choices_hint(name, schema.columns)}"
            )
        at = schema.columns.index(found)
        if schema.features and not isinstance(schema.features[at], Number):
            raise CsoptError(
                f"dataset.monotone names {found!r}, which is read as text and so has no order. "
                "Write its values as numbers, or leave it out."
            )
        if directions[at] not in (0, direction):
            raise CsoptError(f"dataset.monotone gives {found!r} two directions; keep one.")
        directions[at] = direction
    named = {schema.columns[at]: int(directions[at]) for at in np.flatnonzero(directions)}
    of_second_class = directions if target.positive == 1 else -directions
    return replace(plan, monotone=named, directions=of_second_class if named else None)


def monotone_section(plan: Plan) -> Result:
    """What the result says of the directions, and of the backends that sat out for them."""
    if not plan.monotone:
        return {}
    names = plan.backend.names(AUTO_BACKENDS)
    sat_out = [name for name in names if not plan.abilities(name).keeps_monotone]
    return {"monotone": {"columns": plan.monotone, "sat_out": sat_out}}


def encoded_directions(directions: Array, encoder: Encoding, width: int) -> Array:
    """A column's first encoded column is its value. Any other marks it as missing, and is free."""
    if encoder.sources is None:
        return directions
    encoded = np.zeros(width, dtype=np.int8)
    first = {made: place for place, made in reversed(list(enumerate(encoder.sources)))}
    for at in np.flatnonzero(directions).tolist():
        # A sparse column that the training rows never fill is left out, and so has no effect.
        if (at,) in first:
            encoded[first[at,]] = directions[at]
    return encoded
