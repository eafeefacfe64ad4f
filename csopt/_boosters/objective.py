"""A cost-sensitive objective: the part that XGBoost and LightGBM have in common."""

import threading
import warnings
import weakref
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from csopt._base.errors import CsoptError, CsoptWarning
from csopt._base.math.costs import cheapest, class_priors
from csopt._base.math.labels import Label
from csopt._base.math.losses import Bregman
from csopt._base.registry import component
from csopt._boosters.metric import SINCE_LAST_GRADIENT, CostMetric
from csopt._boosters.prices import Prices
from csopt._boosters.training import Call, Library, Recipe, TrainingState
from csopt._learners.derivatives import probabilities
from csopt._learners.params import count
from csopt.protocols import Array, Loss

RAMP_ROUNDS = 30
# Untuned, a pure Bregman loss beats the log loss on some data and loses badly on other. Keeping
# some log loss, and taking shorter steps, evens that out: see benchmarks/objective_quality.py.
_UNTUNED = Recipe(Bregman(2.0, 0.0, 0.0), ramp=0, anchor=0.5, damping=1.15)
# A few dear rows carry much of the loss, so the trees overfit sooner.
_UNTUNED_PER_ROW = replace(_UNTUNED, damping=1.5)


class BoosterObjective(Library):
    """A loss that a booster can call, and the calls that turn its margins into decisions."""

    _how_to_match_rows: ClassVar[str]
    _taught: Array | None = None

    def __init__(self, costs: Any, R: float | None, loss: Loss | str | None, ramp: int) -> None:
        self._prices = Prices.read(costs)
        ramp = count({"ramp": ramp}, "ramp", 0)
        if R is None and loss is None:
            self._recipe = _UNTUNED_PER_ROW if self._prices.varies() else _UNTUNED
        else:
            self._recipe = Recipe(_loss(R, loss), ramp)
        for doubt in self._prices.doubts():
            warnings.warn(doubt, CsoptWarning, stacklevel=3)
        self._forget()

    @classmethod
    def of(cls, prices: Prices, recipe: Recipe) -> Self:
        """From parts that have been checked already."""
        objective = cls.__new__(cls)
        objective.__setstate__({"_prices": prices, "_recipe": recipe})
        return objective

    def __call__(self, first: Any, second: Any, sample_weight: Any = None) -> tuple[Array, Array]:
        """The gradient and Hessian, from `(margins, data)` or from `(labels, margins)`."""
        call = Call.read(first, second, sample_weight)
        vars(SINCE_LAST_GRADIENT).clear()
        margins = self._shaped(call.margins, len(call.labels))
        damping = 1.0 if margins.ndim == 1 else self._softmax_damping()
        return self._training(call).derivatives(margins, damping)

    def metric(self, *costs: Any) -> CostMetric:
        """The mean cost of the cheapest decisions, for early stopping.

        With per-row costs, pass those of each evaluation set; they are told apart by length.
        """
        return CostMetric(self, [Prices.read(each, self._prices.classes) for each in costs])

    def proba(self, model: Any, X: Any = None) -> Array:
        """Class probabilities, (n, J): `proba(model, X)`, or `proba(margins)`.

        A model that stopped early is read at its best round. It may sit in a fitted pipeline or
        search of scikit-learn.
        """
        if X is not None:
            margins = np.asarray(self._margins(*_unwrapped(model, X)))
        elif hasattr(model, "predict"):
            raise CsoptError("Pass the rows to score after the model, or pass margins alone.")
        else:
            margins = np.asarray(model, dtype=float)
            _doubt_margins(margins)
        return probabilities(self._shaped(margins, len(margins)))

    def decide(self, model: Any, X: Any = None, *, costs: Any = None) -> Array:
        """The decisions of least expected cost: `decide(model, X)`, or `decide(margins)`.

        `costs` replaces the objective's own, and is needed if those are per row.
        """
        if costs is None and self._prices.per_row:
            raise CsoptError("The costs differ by row; pass those of these rows as costs=.")
        prices = self._prices if costs is None else Prices.read(costs, self._prices.classes)
        proba = self.proba(model, X)
        values = prices.of_rows(len(proba), None, "Pass the costs of the rows to decide.")
        return _label_array(prices.decisions)[cheapest(proba, values)]

    def __repr__(self) -> str:
        prices = self._prices
        costs = f"<shape {prices.values.shape}>" if prices.per_row else prices.values.tolist()
        loss = (
            "" if self._recipe in (_UNTUNED, _UNTUNED_PER_ROW) else f", loss={self._recipe.loss!r}"
        )
        return f"{type(self).__name__}({costs}{loss})"

    def __getstate__(self) -> dict[str, Any]:
        return {"_prices": self._prices, "_recipe": self._recipe}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    @abstractmethod
    def _margins(self, model: Any, X: Any) -> Any: ...

    @abstractmethod
    def _softmax_damping(self) -> float:
        """The factor on the Hessian of the library's own softmax objective."""

    def _priors(self, y: Any, sample_weight: Any) -> Array:
        labels = self._prices.numbers(y)
        weights = None if sample_weight is None else _checked_weights(sample_weight, len(labels))
        return class_priors(labels, len(self._prices.classes), weights)

    def _forget(self) -> None:
        # Cross-validation takes turns between data sets, and a grid search may use threads.
        self._by_data: weakref.WeakKeyDictionary[Any, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._by_thread = threading.local()

    def _training(self, call: Call) -> TrainingState:
        data, weights = call.data, call.weights
        memory = vars(self._by_thread) if data is None else self._by_data.setdefault(data, {})
        if not (
            memory
            and np.array_equal(memory["labels"], call.labels)
            and _same_weights(memory["weights"], weights)
        ):
            labels = self._prices.booster_labels(call.labels)
            numbers = self._row_numbers(data) if self._prices.per_row and data is not None else None
            costs = self._prices.of_rows(len(labels), numbers, self._how_to_match_rows)
            weights = None if weights is None else _checked_weights(weights, len(labels))
            memory.update(
                labels=call.labels.copy(),
                weights=None if call.weights is None else call.weights.copy(),
                training=TrainingState(
                    self._recipe, labels, costs, weights, numbers, self, self._taught
                ),
            )
        return memory["training"]


def _unwrapped(model: Any, X: Any) -> tuple[Any, Any]:
    """The booster inside searches and pipelines, and the rows as it gets them."""
    if hasattr(getattr(model, "best_estimator_", None), "predict"):
        return _unwrapped(model.best_estimator_, X)
    if not isinstance(getattr(model, "steps", None), list | tuple):
        return model, X
    for _, step in model.steps[:-1]:
        X = step.transform(X) if hasattr(step, "transform") else X
    return _unwrapped(model.steps[-1][1], X)


def _loss(R: float | None, loss: Loss | str | None) -> Loss:
    if loss is None or loss == "bregman":
        return Bregman(Bregman.R if R is None else R, warmup=0.5, ramp=0.99)
    if R is not None:
        raise CsoptError("R belongs to the Bregman loss; give either R or loss, not both.")
    built = component("loss", loss)() if isinstance(loss, str) else loss
    if isinstance(built, type) or not all(
        hasattr(built, name) for name in ("value", "gradient", "curvature", "at", "uses_costs")
    ):
        raise CsoptError(
            f"loss must be the name of a loss or an instance of csopt.protocols.Loss; got {loss!r}."
        )
    return built


def _checked_weights(weights: Any, n_rows: int) -> Array:
    weights = np.asarray(weights, dtype=float)
    if weights.shape != (n_rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise CsoptError(f"Give one finite weight, 0 or more, for each of the {n_rows:,} rows.")
    return weights


def _same_weights(first: Array | None, second: Array | None) -> bool:
    return first is second if first is None or second is None else np.array_equal(first, second)


def _doubt_margins(margins: Array) -> None:
    if not margins.ndim or not np.isfinite(margins).all():
        raise CsoptError("Margins must be an array of finite numbers, with one row for each row.")
    if not margins.size or margins.min() < 0 or margins.max() > 1:
        return
    if np.allclose(margins.sum(axis=1), 1) if margins.ndim == 2 else _spread_out(margins):
        warnings.warn(
            "These look like probabilities or labels, not margins. Pass the model and its rows, "
            "or predict with output_margin=True (XGBoost) or raw_score=True (LightGBM).",
            CsoptWarning,
            stacklevel=3,
        )


def _spread_out(margins: Array) -> bool:
    return len(margins) >= 20 and margins.max() - margins.min() > 0.1 and margins.min() < 0.3


def _label_array(labels: tuple[Label, ...]) -> Array:
    # NumPy would turn the numbers among mixed labels into text.
    return np.array(labels, dtype=None if len({type(label) for label in labels}) == 1 else object)
