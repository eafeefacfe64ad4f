"""The objective for `xgboost.train`, `xgboost.cv`, `XGBClassifier` and `xgboost.dask`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from csopt._base.errors import CsoptError
from csopt._boosters.objective import RAMP_ROUNDS, BoosterObjective
from csopt._boosters.prices import is_lazy
from csopt._boosters.training import Call, TrainingState
from csopt._learners.derivatives import SOFTMAX_DAMPING, link_params
from csopt.protocols import Array, Loss

# A row's number travels in two float32 fields, each exact up to here.
_EXACT_IN_FLOAT32 = 2**24


def xgboost_objective(
    costs: Any, R: float | None = None, *, loss: Loss | str | None = None, ramp: int = RAMP_ROUNDS
) -> XGBoostObjective:
    """A cost-sensitive objective for XGBoost. The booster's margins stay ordinary log-odds.

    Parameters
    ----------
    costs : matrix, mapping, path or array
        `[true][decision]`, a mapping by label, `{"fn": 5, "fp": 1}`, or one matrix for each
        training row.
    R : float, default=None
        Train with the Bregman loss at this R. With neither `R` nor `loss`, the loss is a blend of
        cross-entropy and R = 2 that needs no tuning.
    loss : Loss or str, default=None
        Any other loss, or its name.
    ramp : int, default=30
        The rounds over which the loss goes from cross-entropy to its final form.

    Returns
    -------
    callable
        For `obj=` or `objective=`. Its methods `decide`, `proba`, `metric`, `early_stopping`,
        `params`, `base_score` and `row_numbers` do the rest.

    Examples
    --------
    >>> import csopt, xgboost
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> objective = csopt.xgboost_objective({"fn": 5, "fp": 1})
    >>> booster = xgboost.XGBClassifier(objective=objective, n_estimators=10).fit(X, y)
    >>> objective.decide(booster, X).shape
    (300,)
    """
    return XGBoostObjective(costs, R, loss, ramp)


class XGBoostObjective(BoosterObjective):
    """Pass it as `obj=` to `train` and `cv`, or as `objective=` to `XGBClassifier`."""

    _how_to_match_rows = (
        "To train on a part of the rows, as xgboost.cv and xgboost.dask do, number them: "
        "DMatrix(X, y, **objective.row_numbers())."
    )

    def params(self, y: Any, sample_weight: Any = None) -> dict[str, Any]:
        """Params for `train` and `cv`: the link, the number of classes and `base_score`."""
        return link_params(self._priors(y, sample_weight))

    def base_score(self, y: Any, sample_weight: Any = None) -> float | list[float]:
        """The `base_score` that starts an `XGBClassifier` from the class priors."""
        return self.params(y, sample_weight)["base_score"]

    def early_stopping(self, rounds: int, **options: Any) -> Any:
        """`xgboost.callback.EarlyStopping`, but it starts to watch when R has risen."""
        from csopt._boosters.stopping import WaitingStop

        return WaitingStop(self._recipe.rise(), rounds, **options)

    def row_numbers(self, rows: Any = slice(None)) -> dict[str, Any]:
        """Arguments for `DMatrix` or `DaskDMatrix` by which each row finds its per-row costs.

        `rows` selects the rows of the costs that the matrix holds, if not all. The numbers ride
        in the label bounds, which survive slicing and partitioning and mean nothing to a
        classifier.
        """
        costs = self._prices.values
        if not self._prices.per_row:
            return {}
        if is_lazy(costs):
            import dask.array

            numbers = dask.array.arange(len(costs), chunks=costs.chunks[:1])[rows]
        else:
            numbers = np.arange(len(costs))[rows]
        return {
            "label_lower_bound": (numbers % _EXACT_IN_FLOAT32).astype(np.float32),
            "label_upper_bound": (numbers // _EXACT_IN_FLOAT32).astype(np.float32),
        }

    def _priors(self, y: Any, sample_weight: Any) -> Array:
        if not is_lazy(y):
            return super()._priors(y, sample_weight)
        import dask
        import dask.array

        labels, weights = (
            each.to_dask_array() if hasattr(each, "to_dask_array") else each
            for each in (y, 1 if sample_weight is None else sample_weight)
        )
        classes = np.arange(len(self._prices.classes))
        totals = dask.compute(*(dask.array.sum((labels == label) * weights) for label in classes))
        return super()._priors(classes, totals)

    def _margins(self, model: Any, X: Any) -> Any:
        if is_lazy(X):
            raise CsoptError(
                "These rows are spread over a cluster. Decide one partition at a time, with "
                "map_partitions."
            )
        import xgboost as xgb

        if not isinstance(model, xgb.Booster):
            return model.predict(X, output_margin=True)
        # Unlike the wrapper's, the booster's own predict ignores early stopping.
        best = model.attr("best_iteration")
        rounds = (0, 0 if best is None else int(best) + 1)
        matrix = X if isinstance(X, xgb.DMatrix) else xgb.DMatrix(X, enable_categorical=True)
        return model.predict(matrix, output_margin=True, iteration_range=rounds)

    def _row_numbers(self, data: Any) -> Array | None:
        low, high = (data.get_float_info(f"label_{end}_bound") for end in ("lower", "upper"))
        if not len(low) or len(high) != len(low):
            return None
        return high.astype(np.int64) * _EXACT_IN_FLOAT32 + low.astype(np.int64)

    def _softmax_damping(self) -> float:
        return SOFTMAX_DAMPING

    def _report(self, name: str, value: float, *, native: bool) -> Any:
        return (name, value) if native else value

    def _total(self, values: Array) -> Array:
        import xgboost as xgb

        if xgb.collective.get_world_size() == 1:
            return values
        return xgb.collective.allreduce(values.astype(float), xgb.collective.Op.SUM)


class TaughtObjective(XGBoostObjective):
    """It holds a teacher's probabilities for the rows of one matrix, and learns those."""

    _labels: Array

    def following(self, labels: Array, taught: Array | None) -> Self:
        self._labels, self._taught = labels, taught
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_labels": self._labels, "_taught": self._taught}

    def _training(self, call: Call) -> TrainingState:
        if len(call.labels) != len(self._labels):
            raise CsoptError(
                f"This objective holds a teacher's probabilities for {len(self._labels):,} real "
                f"and made-up rows, not for {len(call.labels):,}. Train on the result's data."
            )
        return super()._training(replace(call, labels=self._labels))
