"""LightGBM as a csopt backend."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import lightgbm
import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

import csopt
from csopt import graph
from csopt.protocols import Fit, FitRequest, Float, Int, Problem, Rows

__all__ = ["LightGBM"]

# Lengths of training as learning rate times rounds, so that they hold for any step size.
_LONGEST_RUN = 80.0
_RUN_WITHOUT_VALIDATION = 12.0
_RAMP = 4.0
_PATIENCE = 2.0
_MOST_ROUNDS = 3_000
_ROUNDS_BETWEEN_CHECKS = 4

# The run has already voiced its doubts about the costs, with the user's own labels.
warnings.filterwarnings("ignore", category=csopt.CsoptWarning, module=__name__)


class LightGBM:
    """Leaf-wise boosted trees from LightGBM, with early stopping."""

    space: ClassVar[Mapping[str, Float | Int]] = {
        "learning_rate": Float(0.03, 0.3, log=True),
        "num_leaves": Int(2, 128, log=True),
        "min_child_samples": Int(2, 100, log=True),
        "subsample": Float(0.5, 1.0),
        "feature_fraction_bynode": Float(0.2, 1.0),
        "reg_lambda": Float(0.1, 50.0, log=True),
    }
    defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.1,
        "num_leaves": 15,
        "min_child_samples": 10,
        "subsample": 0.8,
        "feature_fraction_bynode": 0.5,
        "reg_lambda": 2.0,
        "max_bin": 127,
        "n_rounds": 0,
    }
    encoding: ClassVar[Literal["trees"]] = "trees"
    own_loss: ClassVar[str | None] = None
    flexible: ClassVar[bool] = True
    keeps_monotone: ClassVar[bool] = True

    def declines(self, problem: Problem) -> str | None:
        return None

    def fit(self, request: FitRequest) -> Fit:
        train, valid, params = request.train, request.valid, dict(request.params)
        rate, n_rounds = params["learning_rate"], params.pop("n_rounds")
        if not (isinstance(rate, int | float) and rate > 0):
            raise csopt.CsoptError(f"learning_rate must be a number above 0; got {rate!r}.")
        if not (isinstance(n_rounds, int) and n_rounds >= 0):
            raise csopt.CsoptError(f"n_rounds must be a whole number, or 0; got {n_rounds!r}.")

        def rounds(run: float) -> int:
            return min(math.ceil(run / rate), _MOST_ROUNDS)

        is_staged = request.loss.at(0.0) != request.loss.at(1.0)
        ramp = rounds(_RAMP) if is_staged else 0
        objective = csopt.lightgbm_objective(_costs(train), loss=request.loss, ramp=ramp)
        start = _log_priors(train)
        if request.monotone is not None:
            params["monotone_constraints"] = request.monotone.tolist()
        booster = _booster(request, params | objective.params(), start)
        if not any(map(booster.train_set.feature_num_bin, range(booster.num_feature()))):
            # With every feature at zero, a custom objective crashes LightGBM.
            return Fit(_trees(booster, 0, start), (), {"n_rounds": 1})
        stops_early = valid is not None and not n_rounds
        n_rounds = n_rounds or rounds(_LONGEST_RUN if stops_early else _RUN_WITHOUT_VALIDATION)
        curve: list[float] = []
        lowest, best = math.inf, 0
        for done in range(1, n_rounds + 1):
            booster.update(fobj=objective)
            if request.is_overdue():
                break
            if valid is None or done % _ROUNDS_BETWEEN_CHECKS:
                continue
            curve.append(_validation_loss(booster, request, valid))
            if stops_early and done >= ramp:
                if curve[-1] < lowest:
                    lowest, best = curve[-1], done
                elif done - best >= rounds(_PATIENCE):
                    break
        kept = best or done
        return Fit(_trees(booster, kept, start), curve, {"n_rounds": kept})

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> Trees:
        return Trees(lightgbm.Booster(model_str=arrays["text"].tobytes().decode()), arrays["start"])


@dataclass(frozen=True)
class Trees:
    """A booster, and the margins it started from."""

    booster: lightgbm.Booster
    start: NDArray[Any]

    def margins(self, features: Any) -> NDArray[Any]:
        if not features.shape[0]:
            return np.empty((0, len(self.start)))
        scores = self.booster.predict(features, raw_score=True, num_threads=1)
        return _by_class(np.asarray(scores)) + self.start

    def to_graph(self, features: graph.Node) -> graph.Node:
        trees, n_classes = self.booster.dump_model()["tree_info"], len(self.start)
        if not trees:
            return graph.Dense(features, np.zeros((features.width, n_classes)), self.start)
        listed = [_nodes(tree["tree_structure"]) for tree in trees]
        nodes = [node for tree in listed for node in tree]
        ensemble = graph.Ensemble.from_nodes(
            n_nodes=[len(tree) for tree in listed],
            outputs=1 if n_classes == 2 else np.arange(len(trees)) % n_classes,
            **{key: [node[key] for node in nodes] for key in nodes[0]},
        )
        return graph.Trees(features, ensemble, n_classes) + self.start

    def arrays(self) -> Mapping[str, NDArray[Any]]:
        text = self.booster.model_to_string().encode()
        return {"text": np.frombuffer(text, dtype=np.uint8), "start": self.start}


def _nodes(root: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One tree, level by level."""
    queue, nodes = [root], []
    for node in queue:
        is_split, threshold = "split_feature" in node, node.get("threshold", 0.0)
        # Where training had no gaps, LightGBM reads one as 0.
        gaps_go_left = node["default_left"] if node.get("missing_type") == "NaN" else threshold >= 0
        nodes.append(
            {
                "left": len(queue) if is_split else -1,
                "right": len(queue) + 1 if is_split else -1,
                "columns": node.get("split_feature", 0),
                "thresholds": threshold,
                "gaps_go_right": not gaps_go_left,
                "values": node.get("leaf_value", 0.0),
                "sizes": node.get("internal_count", node.get("leaf_count", 0)),
            }
        )
        queue += [node["left_child"], node["right_child"]] if is_split else []
    return nodes


def _trees(booster: lightgbm.Booster, n_rounds: int, start: NDArray[Any]) -> Trees:
    """The first rounds, without the training data that the booster holds."""
    return Trees(lightgbm.Booster(model_str=booster.model_to_string(n_rounds)), start)


def _booster(request: FitRequest, params: dict[str, Any], start: NDArray[Any]) -> lightgbm.Booster:
    params |= {
        "objective": "none",
        "subsample_freq": 1,
        "seed": request.seed,
        "num_threads": request.n_threads,
        "deterministic": True,
        "force_row_wise": True,
        "verbosity": -1,
    }

    def dataset(rows: Rows, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        scores = np.tile(start, (len(rows.labels), 1))
        return lightgbm.Dataset(
            rows.features,
            rows.labels,
            weight=rows.weights,
            init_score=scores[:, 1].copy() if len(start) == 2 else scores,
            reference=reference,
            params=params,
        )

    train = dataset(request.train)
    booster = lightgbm.Booster(params, train)
    if request.valid is not None:
        booster.add_valid(dataset(request.valid, train), "valid")
    return booster


def _validation_loss(booster: lightgbm.Booster, request: FitRequest, valid: Rows) -> float:
    weights = np.ones(len(valid.labels)) if valid.weights is None else valid.weights

    def metric(scores: NDArray[Any], data: lightgbm.Dataset) -> tuple[str, float, bool]:
        proba = softmax(_by_class(scores), axis=1)
        by_row = request.loss.value(proba, valid.labels, valid.costs)
        return "loss", float(by_row @ weights / (weights.sum() or 1.0)), False

    return float(booster.eval_valid(metric)[0][2])


def _costs(rows: Rows) -> Any:
    """Shared costs as a mapping, the form that allows fewer decisions than classes."""
    if rows.costs.ndim == 3:
        return rows.costs
    return {label: dict(enumerate(prices)) for label, prices in enumerate(rows.costs)}


def _log_priors(rows: Rows) -> NDArray[Any]:
    totals = np.bincount(rows.labels, rows.weights, minlength=rows.n_classes)
    logs = np.log(np.maximum(totals / totals.sum(), 1e-9))
    return logs - logs[0]


def _by_class(scores: NDArray[Any]) -> NDArray[Any]:
    return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])
