"""A trained model with its costs: raw rows in, decisions out."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from csopt._base import CsoptError, DecideSpec
from csopt._costs import CostTable
from csopt._decide import Validation, overlaid
from csopt._math import Label
from csopt._model.applying import apply, as_frame
from csopt._model.baseline import Baseline
from csopt._model.predictor import Predictor
from csopt._model.store import write_state
from csopt._table import Schema, Target
from csopt.protocols import Array

MODEL_FILE = "model.csopt"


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
        limit: Any = capacity  # A whole number, or infinity to lift the run's own.
        given = DecideSpec(limit, per, decision, priors, min_precision, min_recall, confidence)
        spec = overlaid(self.about.get("decide"), given)
        policy, made = apply(self, X, costs, spec)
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
        write_state(path, _state(self))
        return path


def _state(model: DecisionModel) -> dict[str, Any]:
    """The content of the saved file. Baselines refer to predictors by their position."""
    used = [model.predictor, *(baseline.predictor for baseline in model.baselines.values())]
    predictors = {id(predictor): predictor for predictor in used if predictor}
    positions = {key: position for position, key in enumerate(predictors)}
    return {
        "about": model.about,
        "costs": model.table.to_json(),
        "target": model.target.to_json(),
        "schema": model.schema.to_json(),
        "predictors": [predictor.state() for predictor in predictors.values()],
        "validation": model.validation and asdict(model.validation),
        "baselines": {
            name: vars(baseline) | {"predictor": positions.get(id(baseline.predictor))}
            for name, baseline in model.baselines.items()
        },
    }
