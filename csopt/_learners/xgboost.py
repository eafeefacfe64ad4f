"""Boosted trees on XGBoost, with any loss as a custom objective."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Literal, cast

import numpy as np
import xgboost as xgb

from csopt._base.math.costs import class_priors
from csopt._base.math.link import loss_scale
from csopt._base.math.losses import CrossEntropy
from csopt._learners.boosted import BoostedTrees
from csopt._learners.derivatives import SOFTMAX_DAMPING, Derivatives, by_class, link_params
from csopt._learners.params import count, number
from csopt._learners.rounds import ROUND_DEFAULTS, run_rounds
from csopt._learners.xgboost_data import Layout, binned, held_out
from csopt.protocols import (
    Array,
    Choice,
    Fit,
    FitRequest,
    Float,
    Int,
    Loss,
    Params,
    Problem,
    Space,
)


class XGBoost:
    """Boosted trees from XGBoost, with early stopping."""

    space: ClassVar[Space] = {
        "learning_rate": Float(0.03, 0.4, log=True),
        "schedule": Choice(("constant", "inverse", "cosine")),
        "max_depth": Int(1, 10),
        "min_child_weight": Float(0.03, 30.0, log=True),
        "subsample": Float(0.5, 1.0),
        "colsample_bynode": Float(0.15, 1.0),
        "reg_lambda": Float(0.1, 50.0, log=True),
    }
    defaults: ClassVar[Params] = {
        "learning_rate": 0.1,
        "schedule": "constant",
        "half_life": 0.25,
        "max_depth": 4,
        "min_child_weight": 0.5,
        "subsample": 0.8,
        "colsample_bynode": 0.5,
        "reg_lambda": 2.0,
        "reg_alpha": 0.0,
        "gamma": 0.0,
        "max_bin": 128,
        "teacher": "none",
        **ROUND_DEFAULTS,
    }
    # For labels that follow rules, and hold little noise.
    plain_start: ClassVar[Params] = {
        "max_depth": 6,
        "colsample_bynode": 1.0,
        "min_child_weight": 0.05,
        "reg_lambda": 0.3,
    }
    encoding: ClassVar[Literal["trees"]] = "trees"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = True
    keeps_monotone: ClassVar[bool] = True
    shares_starts: ClassVar[bool] = True
    reads_in_blocks: ClassVar[bool] = True
    teacher_param: ClassVar[str] = "teacher"

    def as_student(self) -> XGBoostStudent:
        return XGBoostStudent()

    def declines(self, problem: Problem) -> str | None:
        return None

    def starts(self, problem: Problem) -> Sequence[Params]:
        """Trees for smooth, noisy problems and for intricate ones; big data takes long steps."""
        trees_per_round = 1 if problem.n_classes == 2 else problem.n_classes
        work = problem.n_rows * trees_per_round
        rate = float(np.clip(0.1 * (work / 10_000) ** 0.2, 0.08, 0.3))
        deep = {"max_depth": 7, "min_child_weight": 0.1, "reg_lambda": 1.0, "learning_rate": rate}
        shallow = {
            "max_depth": 3,
            "min_child_weight": 2.0,
            "colsample_bynode": 0.3,
            "reg_lambda": 10.0,
            "learning_rate": min(1.5 * rate, 0.4),
        }
        # Over many columns, deep trees are slow and mostly fit noise.
        is_wide = problem.n_features * min(trees_per_round, 3) > 120
        return (shallow, deep) if problem.n_rows < 2_000 or is_wide else (deep, shallow)

    def fit(self, request: FitRequest) -> Fit:
        cache, params = request.train.cache, dict(_tree_params(request.params))
        ordered: tuple[int, ...] = ()
        if request.monotone is not None:
            ordered = tuple(np.flatnonzero(request.monotone).tolist())
            params["monotone_constraints"] = tuple(request.monotone.tolist())
        if (key := f"xgboost.layout.{ordered}") not in cache:
            cache[key] = Layout.of(request.train.features, ordered)
        layout = cache[key]
        with (
            binned(request, layout, params["max_bin"]) as train,
            held_out(request, layout) as valid,
        ):
            fit = run_rounds(request, _GrowingBooster(request, params, train, valid))
        saved = np.frombuffer(cast(xgb.Booster, fit.model).save_raw("ubj"), np.uint8)
        layout_arrays = {"sparse": layout.is_sparse, "indicators": layout.indicators}
        model = self.load({"ubjson": saved, "ordered": np.array(ordered), **layout_arrays})
        if layout.fills_gaps:
            never = np.zeros_like(model.trees.gaps_go_right)
            model = replace(model, trees=replace(model.trees, gaps_go_right=never))
        n_real = len(request.train.labels) - request.train.n_made_up
        return replace(fit, model=model.with_shares_of(request.train.features, n_real))

    def load(self, arrays: Mapping[str, Array]) -> BoostedTrees:
        return BoostedTrees.from_arrays(arrays)


class XGBoostStudent(XGBoost):
    """A booster of a set size. A teacher's probabilities hold no noise, so it takes long steps."""

    space: ClassVar[Space] = {
        "learning_rate": Float(0.08, 0.8, log=True),
        "schedule": XGBoost.space["schedule"],
        "min_child_weight": XGBoost.space["min_child_weight"],
        "colsample_bynode": Float(0.3, 1.0),
        "reg_lambda": XGBoost.space["reg_lambda"],
        "label_share": Float(0.0, 1.0),
        "made_up_weight": Float(0.02, 4.0, log=True),
    }
    defaults: ClassVar[Params] = {
        **XGBoost.defaults,
        "n_rounds": 100,
        "learning_rate": 0.3,
        "subsample": 1.0,
        "reg_lambda": 5.0,
        "label_share": 0.0,
        "made_up_weight": 1.0,
    }
    makes_up_rows: ClassVar[bool] = True
    is_student: ClassVar[bool] = True
    size_param: ClassVar[str] = "n_rounds"
    other_sizes: ClassVar[Sequence[float]] = (1 / 16, 1 / 8, 1 / 4, 1 / 2)

    def starts(self, problem: Problem) -> Sequence[Params]:
        """The second suits columns that are tied together, which made-up rows pull apart."""
        near_the_labels = {"learning_rate": 0.15, "label_share": 0.7, "made_up_weight": 0.1}
        return [{}, near_the_labels, {"learning_rate": 0.55, "colsample_bynode": 1.0}]

    def fit(self, request: FitRequest) -> Fit:
        """It keeps all its rounds, since stopping by the labels would only add their noise."""
        params = request.params
        # The search has applied these two to the rows.
        number(params, "label_share", 0, 1)
        number(params, "made_up_weight", 0)
        kept = params["kept_rounds"] or count(params, "n_rounds", 1)
        return super().fit(replace(request, params={**params, "kept_rounds": kept}))


def _tree_params(params: Params) -> Params:
    penalties = ("min_child_weight", "reg_lambda", "reg_alpha", "gamma")
    return {
        "max_depth": count(params, "max_depth", 1),
        "max_bin": count(params, "max_bin", 2),
        **{name: number(params, name, 1e-6, 1) for name in ("subsample", "colsample_bynode")},
        **{name: number(params, name, 0) for name in penalties},
    }


class _GrowingBooster:
    """A booster being trained: the `rounds.Booster` of XGBoost."""

    def __init__(
        self,
        request: FitRequest,
        params: Params,
        train: xgb.DMatrix,
        valid: xgb.DMatrix | None,
    ) -> None:
        rows = self._rows = request.train
        self._train, self._valid = train, valid
        priors = class_priors(rows.labels, rows.n_classes, rows.weights)
        self._params = {
            **params,
            **link_params(priors),
            "tree_method": "hist",
            "seed": request.seed,
            # Otherwise all the boosters of a thread draw from one stream of random numbers.
            "seed_per_iteration": True,
            "nthread": request.n_threads,
            "validate_parameters": False,
            "disable_default_eval_metric": True,
        }
        self._booster = xgb.Booster(self._params, [train] if valid is None else [train, valid])
        self._derivatives: Derivatives | None = None
        self._rate: float | None = None

    def use(self, loss: Loss) -> None:
        rows = self._rows
        self._derivatives = None
        if type(loss) is not CrossEntropy or rows.taught is not None:
            self._derivatives = Derivatives(
                loss,
                rows.labels if rows.taught is None else rows.taught,
                rows.costs,
                rows.weights,
                scale=loss_scale(loss, rows.labels, rows.costs, rows.weights),
                damping=1.0 if rows.n_classes == 2 else SOFTMAX_DAMPING,
                log_odds=rows.n_classes == 2,
            )

    def grow(self, index: int, rate: float) -> None:
        if rate != self._rate:
            self._booster.set_param({"learning_rate": rate})
            self._rate = rate
        if self._derivatives is None:
            self._booster.update(self._train, index)
        else:
            gradient, hessian = self._derivatives(self._margins(self._train))
            self._booster.boost(self._train, index, grad=gradient, hess=hessian)

    def valid_margins(self) -> Array:
        assert self._valid is not None
        return by_class(self._margins(self._valid))

    def resume(self, model: xgb.Booster, n_rounds: int) -> None:
        self._booster, self._rate = model[:n_rounds], None
        self._booster.set_param(self._params)

    def model(self, n_rounds: int) -> Any:
        # Unlike `reset`, a slice sheds the training buffers without a round trip through bytes.
        return self._booster[:n_rounds]

    def _margins(self, matrix: xgb.DMatrix) -> Array:
        return self._booster.predict(matrix, output_margin=True, validate_features=False)
