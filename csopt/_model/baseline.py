"""The simple ways to decide that a model has to beat."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from csopt._base.math.costs import expected_costs, regrets, right_decisions
from csopt._decide.validation import Validation
from csopt._model.predictor import Predictor
from csopt.protocols import Array


@dataclass(frozen=True)
class Baseline:
    rule: Literal["constant", "most_likely", "cheapest", "threshold_moving"]
    predictor: Predictor | None
    decision: int | None
    """The decision of the constant rule."""
    description: str
    costs: Array | None = None
    """Costs to decide by in place of the rows' own, as when a threshold was tuned."""
    validated: Array | None = None
    """To set a floor by: its out-of-fold probabilities for the model's validation rows, then its
    own if it is a refit.
    """
    summary: Validation | None = None
    """In place of `validated`, once the rows are gone."""

    def validation(self, of_model: Validation | None) -> Validation | None:
        """The model's validation rows, as this baseline scored them."""
        if self.validated is None or of_model is None:
            return self.summary
        held, *own = self.validated.astype(float)
        return replace(of_model, proba=held, refitted=own[0] if own else None)

    def ranking_costs(self, proba: Array, costs: Array) -> Array:
        """(n, K), lowest for the decision that the rule takes; a capacity ranks rows by it."""
        costs = costs if self.costs is None else self.costs
        if self.rule == "cheapest":
            return expected_costs(proba, costs)
        if self.rule == "threshold_moving":
            # Liu and Zhou weigh each class by the summed price of getting it wrong.
            proba = proba * regrets(costs).sum(axis=-1)
        ranking_costs = np.ones((len(proba), costs.shape[-1]))
        for label, decision in enumerate(right_decisions(costs)):
            ranking_costs[:, decision] = np.minimum(ranking_costs[:, decision], -proba[:, label])
        return ranking_costs
