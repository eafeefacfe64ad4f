"""The `decide` keys, checked against a model's classes and decisions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.costs import class_priors, right_decisions
from csopt._base.math.labels import Label, find_label
from csopt._base.spec import DecideSpec, is_number
from csopt._data.costs.costs import Costs
from csopt._data.loading.training import TrainingData
from csopt._data.table.dataset import Dataset
from csopt._data.table.schema import Schema
from csopt.protocols import Array

_USUAL_CONFIDENCE = 0.95
_ROUNDING_OF_SHARES = 0.011


@dataclass(frozen=True)
class Floors:
    label: int
    decision: int
    """The decision that flags a row as `label`."""
    precision: float
    recall: float
    confidence: float


@dataclass(frozen=True)
class Settings:
    right: list[int]
    """For each class, the decision that suits it."""
    capacity: int | None
    limited: int
    """The decision that `capacity` and `share` limit."""
    priors: Array | None
    estimates_priors: bool
    floors: Floors | None
    share: float | None
    """Less what exploring may add."""
    explore: float = 0.0
    seed: int = 0

    @property
    def is_limited(self) -> bool:
        return any(limit is not None for limit in (self.capacity, self.share, self.floors))

    @classmethod
    def of(cls, spec: DecideSpec, table: Costs, positive: int | None, costs: Array) -> Self:
        """`costs` is the table's array for some rows; it tells what each decision is for."""
        capacity, share = _capacity(spec), _share("share", spec.share, 1.0)
        explore = _explore(spec, share)
        keyword = spec.priors.strip().lower() if isinstance(spec.priors, str) else None
        given = spec.priors is not None and keyword not in ("estimate", "training")
        right = [
            table.decisions.index(label) if label in table.decisions else int(cheapest)
            for label, cheapest in zip(table.classes, right_decisions(costs), strict=True)
        ]
        named = None if spec.decision is None else _position(spec.decision, table.decisions)
        return cls(
            right,
            capacity,
            0 if capacity is None and share == 1 else _limited(table, right, positive, named),
            _shares(spec.priors, table.classes, positive) if given else None,
            keyword == "estimate",
            _floors(spec, table, right, positive, named),
            None if share == 1 else max(share - explore, 0.0) / (1 - explore),
            explore,
            int(spec.seed or 0),
        )


def positive_class(positive: int | None, priors: Array | None) -> int | None:
    """The class that was named positive, or else the rarer of two."""
    if positive is None and priors is not None and len(priors) == 2:
        return int(priors[1] <= priors[0])
    return positive


def settings_for(spec: DecideSpec, data: TrainingData) -> Settings:
    """Refuses faulty `decide` keys before the search rather than after it."""
    rows = data.rows
    priors = class_priors(rows.labels, rows.n_classes, rows.weights)
    capacity_groups(spec, rows, data.schema)
    return Settings.of(spec, data.costs, positive_class(data.target.positive, priors), rows.costs)


def capacity_groups(spec: DecideSpec, data: Dataset, schema: Schema) -> Array | None:
    """Each row's value of `decide.per`."""
    if spec.per is None:
        return None
    columns = dict(getattr(data.features, "items", tuple)())
    roles = ((schema.roles.get("group"), data.groups), (schema.roles.get("time"), data.times))
    columns |= {name: values for name, values in roles if name is not None}
    position = find_label(spec.per, list(columns))
    if position is None:
        raise CsoptError(
            f"In a run, decide.per must name dataset.group, dataset.time or a feature; got "
            f"{str(spec.per)!r}. Any other column can be named to csopt predict."
        )
    groups = np.asarray(list(columns.values())[position])
    if pd.isna(groups).any():
        raise CsoptError(f"The column {str(spec.per)!r} of decide.per has empty cells; fill them.")
    return groups


def _capacity(spec: DecideSpec) -> int | None:
    capacity = spec.capacity
    if capacity is None and spec.per is not None:
        raise CsoptError("decide.per names the groups of a capacity; give decide.capacity too.")
    if capacity is None or capacity == math.inf:
        return None
    if not is_number(capacity) or capacity < 0 or capacity % 1:
        raise CsoptError(f"decide.capacity is a whole number of rows, 0 or more; got {capacity!r}.")
    return int(capacity)


def _explore(spec: DecideSpec, share: float) -> float:
    explore = 0.0 if spec.explore is None else spec.explore
    if not is_number(explore) or not 0 <= explore < 0.5:
        raise CsoptError(f"decide.explore is a share below 0.5, such as 0.02; got {explore!r}.")
    if 0 < share <= explore:
        raise CsoptError(
            f"decide.explore={explore:g} alone could use up decide.share={share:g}. Lower it."
        )
    if spec.seed is not None and (not is_number(spec.seed) or spec.seed % 1):
        raise CsoptError(f"decide.seed is a whole number; got {spec.seed!r}.")
    return float(explore)


def _limited(table: Costs, right: list[int], positive: int | None, named: int | None) -> int:
    if named is not None:
        return named
    further = [decision for decision in range(len(table.decisions)) if decision not in right]
    if len(further) == 1:
        return further[0]
    if not further and positive is not None:
        return right[positive]
    raise CsoptError(
        f"Say which decision is limited: set decide.decision to one of {listing(table.decisions)}."
    )


def _floors(
    spec: DecideSpec, table: Costs, right: list[int], positive: int | None, named: int | None
) -> Floors | None:
    precision = _share("min_precision", spec.min_precision, 0.0)
    recall = _share("min_recall", spec.min_recall, 0.0)
    confidence = _share("confidence", spec.confidence, _USUAL_CONFIDENCE)
    if confidence == 1:
        raise CsoptError("No data gives certainty; set decide.confidence below 1, such as 0.95.")
    if not precision and not recall:
        return None
    label = right.index(named) if named in right else positive
    if label is None:
        raise CsoptError(
            "Say which class the floor is about: set decide.decision to one of "
            f"{listing(table.decisions[decision] for decision in right)}."
        )
    return Floors(label, right[label], precision, recall, confidence)


def _share(key: str, value: Any, default: float) -> float:
    if value is None:
        return default
    if not is_number(value) or not 0 <= value <= 1:
        raise CsoptError(f"decide.{key} is a share from 0 to 1, such as 0.9; got {value!r}.")
    return float(value)


def _shares(priors: Any, classes: Sequence[Label], positive: int | None) -> Array:
    shares: list[Any] = []
    if is_number(priors) and positive is not None and len(classes) == 2:
        shares = [priors if label == positive else 1 - priors for label in range(2)]
    elif hasattr(priors, "items"):
        by_class = {_position(label, classes, "priors"): share for label, share in priors.items()}
        if len(by_class) == len(classes) - 1 and all(map(is_number, by_class.values())):
            shares = [by_class.get(at, 1 - sum(by_class.values())) for at in range(len(classes))]
        else:
            shares = [by_class.get(at) for at in range(len(classes))]
    elif isinstance(priors, list | tuple | np.ndarray):
        shares = list(priors)
    if (
        len(shares) != len(classes)
        or not all(is_number(share) and share > 0 for share in shares)
        or abs(sum(shares) - 1) > _ROUNDING_OF_SHARES
    ):
        one = ", the positive class's share alone" if len(classes) == 2 else ""
        raise CsoptError(
            f"decide.priors={priors!r} is not a class balance. Give each of {listing(classes)} a "
            f"share above 0 so that they sum to 1, as {{label: share}}{one}, or 'estimate'."
        )
    return np.array(shares, dtype=float) / sum(shares)


def _position(label: Any, known: Sequence[Label], key: str = "decision") -> int:
    position = find_label(label, known)
    if position is None:
        raise CsoptError(
            f"decide.{key} names {str(label)!r}, which is unknown. {choices_hint(label, known)}"
        )
    return position


def batch_size(spec: DecideSpec, data: Dataset, schema: Schema) -> float:
    """How many of these rows share a capacity, on average."""
    groups = capacity_groups(spec, data, schema)
    return len(data) / (1 if groups is None else len(pd.unique(groups)))
