"""The mean cost of decisions, and scorers for scikit-learn's model selection."""

import inspect
import math
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from csopt._base.errors import CsoptError
from csopt._base.math.costs import cheapest, of_true_class, paid
from csopt._base.math.labels import Label, class_numbers, plain, sorted_labels
from csopt._data.costs.alone import classes_for, costs_for
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import classes_named, count_classes, is_per_row
from csopt._data.table.schema import Schema
from csopt._estimators.inputs import checked_weights
from csopt._model.applying import costs_in_force, label_array
from csopt._model.model import DecisionModel
from csopt._model.wrapped import objective_of
from csopt.protocols import Array


def mean_cost(
    y_true: Any, y_pred: Any, costs: Any = None, *, sample_weight: Any = None, labels: Any = None
) -> float:
    """What decisions cost a row, on average.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_rows,)
        The classes, and the decisions.
    costs : matrix, mapping, path or array, default=None
        `[true][decision]` in sorted label order, a mapping by label, `{"fn": 5, "fp": 1}`, a file,
        or an array (rows, classes, decisions). With None, every mistake costs 1.
    sample_weight : array-like of shape (n_rows,), default=None
    labels : list, default=None
        The classes in the matrix's order; needed only if some occur in neither array.

    Returns
    -------
    float

    Examples
    --------
    >>> import csopt
    >>> csopt.mean_cost([0, 1, 1, 0], [0, 0, 1, 1], {"fn": 5, "fp": 1})
    1.5
    """
    classes = _classes(y_true, y_pred, costs) if labels is None else tuple(labels)
    table, prices = _priced(costs, classes, y_true, None)
    return mean_cost_under(table, prices, y_true, y_pred, sample_weight)


def mean_cost_under(table: Costs, prices: Array, y_true: Any, y_pred: Any, weights: Any) -> float:
    if not len(y_true) or np.size(y_true) != len(y_true) or np.size(y_pred) != len(y_true):
        raise CsoptError(
            f"y_true has shape {np.shape(y_true)} and y_pred {np.shape(y_pred)}; each needs one "
            "label for each row, and there must be a row."
        )
    labels = class_numbers(y_true, table.classes)
    made = class_numbers(y_pred, table.decisions, "decision")
    return float(
        np.average(paid(labels, made, prices), weights=checked_weights(weights, len(made)))
    )


def cost_scorer(costs: Any = None) -> "Scorer":
    """A scorer of the mean cost with its sign turned, so that greater is better.

    Parameters
    ----------
    costs : matrix, mapping or path, default=None
        With None, those of a csopt estimator or objective, or else 1 for each mistake. Per-row
        costs that are routed to the scorer replace them, and go on to a `predict` that takes them.

    Returns
    -------
    callable
        For scikit-learn's `scoring=`. A booster that trains with csopt's objective is scored by
        its cheapest decisions.

    Examples
    --------
    >>> import csopt
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> csopt.cost_scorer({"fn": 5, "fp": 1})(DummyClassifier().fit(X, y), X, y)
    -1.25
    """
    return Scorer(costs, as_savings=False)


def savings_scorer(costs: Any = None) -> "Scorer":
    """A scorer of the share saved of the best constant decision's cost.

    Where perfect decisions would earn money, it is the share of the most that could be gained.

    Parameters
    ----------
    costs : matrix, mapping or path, default=None
        With None, those of a csopt estimator or objective, or else 1 for each mistake. Per-row
        costs that are routed to the scorer replace them, and go on to a `predict` that takes them.

    Returns
    -------
    callable
        For scikit-learn's `scoring=`. A booster that trains with csopt's objective is scored by
        its cheapest decisions.

    Examples
    --------
    >>> import csopt
    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> csopt.savings_scorer({"fn": 6, "fp": 1})(DummyClassifier().fit(X, y), X, y)
    -1.0
    """
    return Scorer(costs, as_savings=True)


@dataclass(frozen=True, eq=False)
class Scorer:
    costs: Any
    as_savings: bool
    # With `_score_func`, what TunedThresholdClassifierCV reads of a scorer.
    _sign: ClassVar[int] = 1
    _kwargs: ClassVar[dict[str, Any]] = {}

    def __post_init__(self) -> None:
        if is_per_row(self.costs):
            raise CsoptError(
                "Per-row costs must follow their rows through every split. Turn on scikit-learn's "
                "metadata routing and pass them as params={'costs': ...}."
            )

    def __call__(
        self, estimator: Any, X: Any, y_true: Any, *, costs: Any = None, sample_weight: Any = None
    ) -> float:
        decider = getattr(estimator, "best_estimator_", estimator)
        decider = estimator if hasattr(estimator, "model_") else decider
        last = last_step(decider)[1]
        model, given = getattr(last, "model_", None), self.costs if costs is None else costs
        if objective := objective_of(last):
            return self._of_booster(objective, decider, X, y_true, costs, sample_weight)
        takes_costs = costs is not None and "costs" in inspect.signature(last.predict).parameters
        made = decider.predict(X, costs=costs) if takes_costs else estimator.predict(X)
        if isinstance(model, DecisionModel):
            table, prices = costs_in_force(model, X, given, y_true)
        else:
            # A class that the fold did not train on still has its row of the matrix.
            known = np.concatenate([np.asarray(part, object) for part in (made, last.classes_)])
            table, prices = _priced(given, _classes(y_true, known, given), y_true, X)
        return self._value(table, prices, y_true, made, sample_weight)

    def _of_booster(
        self, objective: Any, model: Any, X: Any, y_true: Any, costs: Any, weights: Any
    ) -> float:
        """A booster's own `predict` ignores costs, so this scores the cheapest decisions."""
        given = self.costs if costs is None else costs
        classes = tuple(map(plain, model.classes_))
        if given is None:
            given = objective._prices.values
            if objective._prices.per_row:
                raise CsoptError("The objective's costs differ by row; route these rows' as costs.")
        table, prices = _priced(given, classes_named(given) or classes, y_true, X)
        made = label_array(table.decisions)[cheapest(objective.proba(model, X), prices)]
        return self._value(table, prices, y_true, made, weights)

    def _score_func(
        self, y_true: Any, y_pred: Any, costs: Any = None, sample_weight: Any = None
    ) -> float:
        if (given := self.costs if costs is None else costs) is None:
            raise CsoptError("To tune a threshold, give the scorer its costs: cost_scorer(costs).")
        table, prices = _priced(given, _classes(y_true, y_pred, given), y_true, None)
        return self._value(table, prices, y_true, y_pred, sample_weight)

    def _accept_sample_weight(self) -> bool:
        """scikit-learn asks this of each scorer in a dict."""
        return True

    def _value(
        self, table: Costs, prices: Array, y_true: Any, made: Any, sample_weight: Any
    ) -> float:
        cost = mean_cost_under(table, prices, y_true, made, sample_weight)
        if not self.as_savings:
            return -cost
        options = of_true_class(prices, class_numbers(y_true, table.classes))
        constant = np.average(options, axis=0, weights=sample_weight).min()
        at_stake = constant - min(np.average(options.min(axis=1), weights=sample_weight), 0)
        if not at_stake:
            return 0.0 if cost == constant else math.nan
        return float((constant - cost) / at_stake)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for name in ("costs", "sample_weight"):
            request.score.add_request(param=name, alias=True)
        return request

    _get_metadata_request = get_metadata_routing  # As scikit-learn 1.6 calls it.


def last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator at the end of any nested pipelines, and the prefix of its params."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _classes(y_true: Any, y_pred: Any, costs: Any) -> tuple[Label, ...]:
    if named := classes_named(costs):
        return named
    true = sorted_labels(np.asarray(y_true).ravel().tolist())
    both = sorted_labels([*true, *np.asarray(y_pred).ravel().tolist()])
    n_classes = count_classes(costs)
    if n_classes is None:
        return both if len(both) > 1 else (*both, f"not {both[0]}" if both else "")
    if len(true) == n_classes:
        return true
    if set(true) <= set(range(n_classes)) and all(isinstance(label, int) for label in both):
        return tuple(range(n_classes))
    return classes_for(costs, both)


def _priced(costs: Any, classes: tuple[Label, ...], y_true: Any, X: Any) -> tuple[Costs, Array]:
    table = costs_for(costs, classes, y_true)
    return table, table.bind(len(y_true), None if X is None else partial(Schema().numbers, X))
