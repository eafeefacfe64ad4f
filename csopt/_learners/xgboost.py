"""Boosted trees on XGBoost, with any loss as a custom objective."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
import xgboost as xgb
from scipy import sparse

from csopt._base.math.costs import class_priors
from csopt._base.math.link import loss_scale
from csopt._base.math.losses import CrossEntropy
from csopt._learners.contributions import by_used_column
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
        **ROUND_DEFAULTS,
    }
    encoding: ClassVar[Literal["trees"]] = "trees"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = True
    keeps_monotone: ClassVar[bool] = True
    shares_starts: ClassVar[bool] = True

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
            return run_rounds(request, _Training(request, params, layout, train, valid))

    def load(self, arrays: Mapping[str, Array]) -> BoostedTrees:
        saved = arrays["ubjson"].tobytes()
        booster = xgb.Booster(model_file=bytearray(saved))
        ordered = tuple(map(int, arrays.get("ordered", ())))
        layout = Layout(bool(arrays["sparse"]), arrays["indicators"], ordered)
        listed = re.search(rb"(?s)base_scoreSL.{8}\[(.*?)\]", saved)
        # XGBoost 3.0 silently reads a later release's list of base scores as 0.5.
        if listed and xgb.__version__.startswith("3.0."):
            start = np.array(listed[1].split(b","), float)
            if len(start) > 1:
                return _ShiftedTrees(booster, layout, saved, start - 0.5)
            booster.set_param({"base_score": start[0]})
        return BoostedTrees(booster, layout)


class BoostedTrees:
    """A fitted booster."""

    def __init__(self, booster: xgb.Booster, layout: Layout) -> None:
        self._booster = booster
        self._layout = layout

    def margins(self, features: Any) -> Array:
        features = self._layout.apply(features)
        return by_class(self._booster.inplace_predict(features, predict_type="margin"))

    def contributions(self, features: Any) -> tuple[Any, Array]:
        """Each split's change in the expected margin goes to its column, as Saabas proposed."""
        features = self._layout.apply(features)
        if not sparse.issparse(features):
            values = _paths(self._booster, features)
            return values[:, :-1], values[0, -1].astype(float)
        booster, used = self._narrowed
        base = _paths(booster, features[:1, used])[0, -1].astype(float)

        def parts(rows: Any) -> Array:
            return _paths(booster, rows[:, used])[:, :-1]

        return by_used_column(features, used, len(used) * len(base), parts), base

    @cached_property
    def _narrowed(self) -> tuple[xgb.Booster, Array]:
        """The same trees over only the columns that they use, since XGBoost answers for all."""
        saved = json.loads(self._booster.save_raw("json"))
        trees = saved["learner"]["gradient_booster"]["model"]["trees"]
        used = np.unique([0, *(column for tree in trees for column in tree["split_indices"])])
        saved["learner"]["learner_model_param"]["num_feature"] = str(len(used))
        for tree in trees:
            tree["split_indices"] = used.searchsorted(tree["split_indices"]).tolist()
            tree["tree_param"]["num_feature"] = str(len(used))
        return xgb.Booster(model_file=bytearray(json.dumps(saved), "utf-8")), used

    def arrays(self) -> Mapping[str, Array]:
        return {
            "ubjson": np.frombuffer(self._booster.save_raw("ubj"), dtype=np.uint8),
            "sparse": np.array(int(self._layout.is_sparse)),
            "indicators": self._layout.indicators,
            "ordered": np.array(self._layout.ordered, dtype=np.int64),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled Booster is tied to the version of XGBoost; its saved model is not.
        return XGBoost().load, (self.arrays(),)


class _ShiftedTrees(BoostedTrees):
    """A booster that has lost its base score for each class, with the bytes that hold them."""

    def __init__(self, booster: xgb.Booster, layout: Layout, saved: bytes, lost: Array) -> None:
        super().__init__(booster, layout)
        self._saved, self._lost = saved, lost

    def margins(self, features: Any) -> Array:
        return super().margins(features) + self._lost

    def contributions(self, features: Any) -> tuple[Any, Array]:
        values, base = super().contributions(features)
        return values, base + self._lost

    def arrays(self) -> Mapping[str, Array]:
        return {**super().arrays(), "ubjson": np.frombuffer(self._saved, dtype=np.uint8)}


def _paths(booster: xgb.Booster, features: Any) -> Array:
    """(n, columns + 1, J). The last column holds the base."""
    rows = xgb.DMatrix(features, nthread=1)
    values = booster.predict(rows, pred_contribs=True, approx_contribs=True, strict_shape=True)
    if values.shape[1] == 1:
        values = np.concatenate([np.zeros_like(values), values], axis=1)
    return values.swapaxes(1, 2)


def _tree_params(params: Params) -> Params:
    penalties = ("min_child_weight", "reg_lambda", "reg_alpha", "gamma")
    return {
        "max_depth": count(params, "max_depth", 1),
        "max_bin": count(params, "max_bin", 2),
        **{name: number(params, name, 1e-6, 1) for name in ("subsample", "colsample_bynode")},
        **{name: number(params, name, 0) for name in penalties},
    }


class _Training:
    """A booster being trained: the `rounds.Booster` of XGBoost."""

    def __init__(
        self,
        request: FitRequest,
        params: Params,
        layout: Layout,
        train: xgb.DMatrix,
        valid: xgb.DMatrix | None,
    ) -> None:
        rows = self._rows = request.train
        self._layout, self._train, self._valid = layout, train, valid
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
        if type(loss) is not CrossEntropy:
            self._derivatives = Derivatives(
                loss,
                rows.labels,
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

    def resume(self, model: BoostedTrees, n_rounds: int) -> None:
        self._booster, self._rate = model._booster[:n_rounds], None
        self._booster.set_param(self._params)

    def model(self, n_rounds: int) -> BoostedTrees:
        # Unlike `reset`, a slice sheds the training buffers without a round trip through bytes.
        return BoostedTrees(self._booster[:n_rounds], self._layout)

    def _margins(self, matrix: xgb.DMatrix) -> Array:
        return self._booster.predict(matrix, output_margin=True, validate_features=False)
