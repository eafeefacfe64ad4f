"""What the three estimators share: reading the rows, and deciding with the fitted model."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from csopt._base import Candidate, CsoptError, DecideSpec, warn
from csopt._costs import CostTable
from csopt._decide import Validation
from csopt._estimators.inputs import Inputs, checked_rows, column_names
from csopt._estimators.scorers import mean_cost_under
from csopt._math import plain
from csopt._model import DecisionModel, Predictor, apply, costs_in_force, label_array
from csopt._tuning import Final
from csopt.protocols import Array


class Decider(ClassifierMixin, BaseEstimator):
    # Groups that reach an outer split must reach the inner ones, or those would leak.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities, in the order of `classes_`. They do not depend on the costs."""
        rows = self._rows(X)
        return self.model_.predict_proba(rows)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags

    def _wraps(self) -> bool:
        return getattr(self, "estimator", None) is not None

    def _inputs(self, X: Any, y: Any, costs: Any, sample_weight: Any, groups: Any) -> Inputs:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        rows = X if self._wraps() else checked_rows(X)
        own = getattr(self, "costs", None)
        inputs = Inputs.of(rows, y, own, costs, sample_weight, groups, raw=self._wraps())
        self.classes_ = inputs.classes
        self._costs_are_averaged = inputs.averaged
        if len(getattr(rows, "shape", ())) == 2:
            self.n_features_in_ = rows.shape[1]
        if names := column_names(rows):
            self.feature_names_in_ = np.array(names, dtype=object)
        return inputs

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._wraps():
            return X
        rows = checked_rows(X)
        if not column_names(rows) and rows.shape[1] != self.n_features_in_:
            raise CsoptError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Without names to match, they must be "
                "the same columns in the same order."
            )
        return rows

    def _predict(self, X: Any, costs: Any) -> Array:
        rows = self._rows(X)
        if costs is None and self._costs_are_averaged:
            warn(
                "The model was fitted with per-row costs and is now given none, so it decides by "
                "their mean. Pass costs= to predict and score, or use csopt.cost_scorer."
            )
        policy, decided = apply(self.model_, rows, costs, DecideSpec())
        names = policy.table.decisions
        same = names == self.model_.classes
        return (self.classes_ if same else label_array(names))[decided.decisions]

    def _keep(self, model: DecisionModel) -> None:
        self.model_ = model
        self.decisions_ = label_array(model.decisions)


class CostDecider(Decider):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"costs": True, "groups": True}
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"costs": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"costs": True}

    def predict(self, X: Any, costs: Any = None) -> Array:
        """The decision of least expected cost, under `costs` or else the estimator's own."""
        return self._predict(X, costs)

    def score(self, X: Any, y: Any, sample_weight: Any = None, costs: Any = None) -> float:
        """The mean cost with its sign turned, so that greater is better."""
        made = self._predict(X, costs)
        table, prices = costs_in_force(self.model_, X, costs, len(made))
        return -mean_cost_under(table, prices, y, made, sample_weight)


def searched_model(inputs: Inputs, final: Final, about: dict[str, Any]) -> DecisionModel:
    validation = Validation.of(inputs.data, final.rows, final.proba, final.predictor)
    blend = [describe(record.candidate) | {"share": share} for record, share in final.parts]
    about = about | {"trial": final.best.number, "blend": blend}
    model = plain_model(
        inputs, final.predictor, final.best.candidate, about, final.conclusion.costs
    )
    return replace(model, validation=validation)


def plain_model(
    inputs: Inputs,
    predictor: Predictor,
    candidate: Candidate,
    about: dict[str, Any],
    costs: Array | None = None,
) -> DecisionModel:
    """`costs` are those that the task chose, if the user's do not apply."""
    table = inputs.table if costs is None else CostTable.parse(costs, inputs.target.classes)
    about = about | describe(candidate)
    return DecisionModel(inputs.schema, inputs.target, predictor, table, None, about)


def describe(candidate: Candidate) -> dict[str, Any]:
    params = {name: plain(value) for name, value in candidate.params.items()}
    return {"backend": candidate.backend, "loss": candidate.loss, "params": params}
