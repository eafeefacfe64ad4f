"""A trained model with its costs: raw rows in, decisions out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from csopt._core.cost_table import CostTable, cost_array, is_per_row, unnamed_decisions
from csopt._core.labels import Label, find_label
from csopt._data.costs import cost_table
from csopt._data.notes import Notes
from csopt._data.schema import Schema
from csopt._data.target import Target
from csopt._errors import CsoptError
from csopt._model.baseline import Baseline
from csopt._model.columns import Columns
from csopt._model.focus import far_from_focus
from csopt._model.policy import Batch, Decided, Policy
from csopt._model.predictor import Predictor
from csopt._model.settings import Settings, overlaid, positive_class
from csopt._model.store import write_state
from csopt._model.validation import Validation
from csopt._model.warn import warn
from csopt._spec import CostsSpec, DecideSpec
from csopt.protocols import Array

MODEL_FILE = "model.csopt"
_COSTS_BY_OUTCOME = {"fn", "fp", "tp", "tn"}


@dataclass(repr=False, eq=False)
class DecisionModel:
    """What `csopt.load` returns.

    `classes`, `decisions`, `costs`, `decide`, `predict`, `predict_proba` and `save` are public.
    """

    schema: Schema
    target: Target
    predictor: Predictor
    table: CostTable
    validation: Validation | None
    about: dict[str, Any]
    baselines: dict[str, Baseline] = field(default_factory=dict)

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.table.classes

    @property
    def decisions(self) -> tuple[Label, ...]:
        return self.table.decisions

    @property
    def costs(self) -> dict[Label, dict[Label, float | str]]:
        """The model's own costs, as `{true: {decision: cost}}`."""
        rows = zip(self.classes, self.table.cells, strict=True)
        return {true: dict(zip(self.decisions, row, strict=True)) for true, row in rows}

    def __repr__(self) -> str:
        return f"DecisionModel(backend={self.about.get('backend')!r}, costs={self.costs})"

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes`, under the class balance of training."""
        return self.predictor.proba(self.schema.apply(X))

    def predict(self, X: Any, costs: Any = None, **settings: Any) -> Array:
        """The `decision` column of `decide`, which takes the same arguments."""
        return self.decide(X, costs, **settings)["decision"].to_numpy()

    def decide(
        self,
        X: Any,
        costs: Any = None,
        *,
        capacity: float | None = None,
        per: Any = None,
        decision: Label | None = None,
        priors: Any = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        confidence: float | None = None,
    ) -> pd.DataFrame:
        """Each row's `decision`, its `expected_cost`, and a `p_LABEL` column for each class.

        `costs` replaces the model's own: a matrix, a mapping `{true: {decision: cost}}`, some of
        `{"fn": ..., "fp": ..., "tp": ..., "tn": ...}`, or an array `(n, classes, decisions)`.
        The other arguments are the `decide` keys; `per` may also hold a value for each row.
        The table's `attrs` hold `notes` and, where they apply, `priors` and `worth_of_one_more`.
        """
        given = DecideSpec(capacity, per, decision, priors, min_precision, min_recall, confidence)
        spec = overlaid(self.about.get("decide"), given)
        policy, made = self.decided(X, costs, spec)
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
        decided = as_frame(made, policy.table, index)
        decided.attrs["notes"] = policy.notes
        if policy.priors is not None:
            decided.attrs["priors"] = dict(zip(self.classes, policy.priors.tolist(), strict=True))
        if policy.settings.capacity is not None:
            worth = policy.worth.get(None, 0.0) if spec.per is None else policy.worth
            decided.attrs["worth_of_one_more"] = worth
        return decided

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write to a folder, or to a file whose name ends in `.csopt`, and return the file."""
        if odd := [x for x in self.classes + self.decisions if not isinstance(x, Label)]:
            raise CsoptError(
                f"The label {odd[0]!r} cannot be saved. Fit with labels that are text, numbers "
                "or truth values."
            )
        path = Path(path).expanduser()
        path = path if path.suffix == ".csopt" else path / MODEL_FILE
        write_state(path, self.state())
        return path

    def decided(self, X: Any, costs: Any, spec: DecideSpec) -> tuple[Policy, Decided]:
        proba = self.predict_proba(X)
        table, prices = self.costs_in_force(X, costs, len(proba))
        batch = Batch(proba, prices, Columns(self.schema).groups(X, spec.per, len(proba)))
        policy = self.policy(spec, table, prices, [batch])
        doubts = [] if table == self.table or is_per_row(costs) else table.doubts(prices)
        for warning in doubts + policy.warnings:
            warn(warning)
        return policy, policy.decide(batch)

    def costs_in_force(self, X: Any, costs: Any, n_rows: int) -> tuple[CostTable, Array]:
        """The table that names the decisions, and the costs of these rows."""
        if is_per_row(costs):
            by_row = cost_array(costs, self.classes, n_rows)
            return self._table_of_width(by_row.shape[2]), by_row
        table = self.table if costs is None else self._table_of(costs)
        return table, Columns(self.schema).costs(X, table)

    def repriced(self, costs: CostsSpec, notes: Notes | None = None) -> CostTable:
        """Single keys amend the user's earlier costs, but not those that an F-measure chose."""
        base = None if self.about.get("task") == "fmeasure" else self.table
        return cost_table(costs, self.target, base, notes)

    def policy(
        self, spec: DecideSpec, table: CostTable, costs: Array, batches: Iterable[Batch]
    ) -> Policy:
        """Fit `spec` to `batches`. `costs` are those of the first batch."""
        known = self.validation
        positive = positive_class(self.target.positive, known.priors if known else None)
        settings = Settings.of(spec, table, positive, costs)
        own = known.costs if known and self.about.get("task") != "fmeasure" else None
        if own is None and not self.table.columns:
            own = self.table.array()
        like_own = table == self.table and own is not None and own.ndim == 3
        policy = Policy(
            settings, table, batches, known, costs if costs.ndim == 2 else own if like_own else None
        )
        if own is not None and len(costs) and (asked := policy.departure(costs, own)) is not None:
            priors = known.priors if known else np.ones(len(self.classes))
            if warning := far_from_focus(self.about, own, asked, priors):
                policy.warnings.append(warning)
        return policy

    def state(self) -> dict[str, Any]:
        """The content of the saved file. Baselines refer to predictors by their position."""
        users = [self, *self.baselines.values()]
        predictors = {id(user.predictor): user.predictor for user in users if user.predictor}
        positions = {key: position for position, key in enumerate(predictors)}
        return {
            "about": self.about,
            "costs": self.table.to_json(),
            "target": self.target.to_json(),
            "schema": self.schema.to_json(),
            "predictors": [predictor.state() for predictor in predictors.values()],
            "validation": self.validation and asdict(self.validation),
            "baselines": {
                name: vars(baseline) | {"predictor": positions.get(id(baseline.predictor))}
                for name, baseline in self.baselines.items()
            },
        }

    def _table_of(self, costs: Any) -> CostTable:
        if isinstance(costs, Mapping):
            by_label = any(find_label(key, self.classes) is not None for key in costs)
            if costs and set(costs) <= _COSTS_BY_OUTCOME and not by_label:
                return self.repriced(CostsSpec(**costs))
        table = CostTable.parse(costs, self.classes)
        if isinstance(costs, list | tuple | np.ndarray):
            table = replace(self._table_of_width(len(table.decisions)), cells=table.cells)
        return table

    def _table_of_width(self, n_decisions: int) -> CostTable:
        """Unnamed columns are the model's own decisions if they are as many."""
        if n_decisions == len(self.decisions):
            return self.table
        decisions = (*self.classes, *unnamed_decisions(self.classes, n_decisions))[:n_decisions]
        return CostTable(self.classes, decisions, ((0.0,) * n_decisions,) * len(self.classes))


def as_frame(decided: Decided, table: CostTable, index: Any = None) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "decision": label_array(table.decisions)[decided.decisions],
            "expected_cost": decided.expected_cost,
            **{f"p_{label}": decided.proba[:, at] for at, label in enumerate(table.classes)},
        },
        index=index,
    )


def label_array(labels: tuple[Label, ...]) -> Array:
    """An array in which each label keeps its type."""
    alike = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if alike else object)
