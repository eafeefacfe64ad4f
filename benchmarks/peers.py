"""What people use instead of csopt, each set up as a careful user would.

A peer takes a split, a budget in seconds and a seed, and returns its decisions for
the test rows. None reads the test labels. Optional libraries load on first use.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, precision_recall_curve
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from tasks import Split, cheapest, costs_by_row, paid


class NotApplicableError(Exception):
    """The method has no way to serve this task."""


def _encode(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """One-hot text and imputed, standardised numbers, fitted on the training rows."""
    numbers = list(split.train.select_dtypes("number"))
    text = [column for column in split.train if column not in numbers]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
    )
    return encoder.fit_transform(split.train), encoder.transform(split.test)


def _folds(split: Split, seed: int) -> StratifiedKFold:
    return StratifiedKFold(5 if len(split.train) < 5000 else 3, shuffle=True, random_state=seed)


def _best_f1(labels: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The greatest F1 of `scores >= threshold`, and that threshold."""
    precision, recall, thresholds = precision_recall_curve(labels, scores)
    f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-12))[:-1]
    return float(f1.max()), float(thresholds[f1.argmax()])


def _decide(model: Any, train: np.ndarray, test: np.ndarray, split: Split, seed: int) -> np.ndarray:
    """A fitted model's cheapest decisions, or those at its best out-of-fold F1 threshold."""
    proba = model.predict_proba(test)
    if split.test_costs is not None:
        return cheapest(proba, split.test_costs)
    labels = split.train_labels
    held_out = np.empty(len(labels))
    for fit, held in _folds(split, seed).split(train, labels):
        # Not cross_val_predict: FLAML's models follow scikit-learn's protocol only in part.
        fold_model = deepcopy(model)
        fold_model.fit(train[fit], labels[fit])
        held_out[held] = fold_model.predict_proba(train[held])[:, 1]
    _, threshold = _best_f1(labels, held_out)
    return (proba[:, 1] >= threshold).astype(int)


def _fit_and_decide(model: Any, split: Split, seed: int) -> np.ndarray:
    train, test = _encode(split)
    return _decide(model.fit(train, split.train_labels), train, test, split, seed)


def _shallow_booster(seed: int) -> Any:
    # XGBoost's own defaults overfit small sets and give poor probabilities.
    from xgboost import XGBClassifier

    return XGBClassifier(
        n_estimators=200, max_depth=3, learning_rate=0.1, n_jobs=1, random_state=seed
    )


def _require_two_classes(split: Split) -> None:
    if split.n_classes > 2:
        raise NotApplicableError("two classes only")


def logistic(split: Split, seconds: float, seed: int) -> np.ndarray:
    """Logistic regression with the default penalty."""
    return _fit_and_decide(LogisticRegression(max_iter=1000), split, seed)


def forest(split: Split, seconds: float, seed: int) -> np.ndarray:
    """A random forest of 300 trees."""
    return _fit_and_decide(RandomForestClassifier(300, random_state=seed), split, seed)


def xgboost(split: Split, seconds: float, seed: int) -> np.ndarray:
    """200 boosted trees of depth 3."""
    return _fit_and_decide(_shallow_booster(seed), split, seed)


def _mean_cost(labels: np.ndarray, decisions: np.ndarray, costs: np.ndarray) -> float:
    return float(paid(labels, decisions, costs).mean())


def tuned_threshold(split: Split, seconds: float, seed: int) -> np.ndarray:
    """`TunedThresholdClassifierCV` around the depth-3 booster, scored by the task's measure."""
    _require_two_classes(split)
    train, test = _encode(split)
    with sklearn.config_context(enable_metadata_routing=True):
        scoring, metadata = "f1", {}
        if split.train_costs is not None:
            scoring = make_scorer(_mean_cost, greater_is_better=False).set_score_request(costs=True)
            metadata = {"costs": costs_by_row(split.train_costs, len(train))}
        model = TunedThresholdClassifierCV(
            _shallow_booster(seed), scoring=scoring, cv=_folds(split, seed)
        )
        return model.fit(train, split.train_labels, **metadata).predict(test)


def empulse(split: Split, seconds: float, seed: int) -> np.ndarray:
    """`CSBoostClassifier` on the depth-3 booster; for F1, the price of a miss is searched."""
    _require_two_classes(split)
    from empulse.models import CSBoostClassifier

    train, test = _encode(split)
    model = CSBoostClassifier(_shallow_booster(seed), fp_cost=1.0)
    if split.train_costs is None:
        odds = 1 / split.train_labels.mean() - 1
        prices = {"fn_cost": np.geomspace(1, 2 * odds, 6).tolist()}
        search = GridSearchCV(model, prices, scoring="f1", cv=_folds(split, seed))
        return search.fit(train, split.train_labels).predict(test)
    tn, fp, fn, tp = costs_by_row(split.train_costs, len(train)).reshape(-1, 4).T.copy()
    model.fit(train, split.train_labels, tn_cost=tn, fp_cost=fp, fn_cost=fn, tp_cost=tp)
    return model.predict(test)


def flaml(split: Split, seconds: float, seed: int) -> np.ndarray:
    """FLAML searching for good probabilities, since its own `predict` ignores costs.

    The folds that choose an F1 threshold are fitted on top of the budget.
    """
    from flaml import AutoML

    train, test = _encode(split)
    search = AutoML()
    search.fit(
        train,
        split.train_labels,
        task="classification",
        metric="ap" if split.train_costs is None else "log_loss",
        time_budget=seconds,
        n_jobs=1,
        seed=seed,
        verbose=0,
    )
    return _decide(search.model, train, test, split, seed)


def _suggest_booster(trial: Any, n_classes: int, seed: int) -> dict[str, Any]:
    objective: dict[str, Any] = {"objective": "binary:logistic"}
    if n_classes > 2:
        objective = {"objective": "multi:softprob", "num_class": n_classes}
    return objective | {
        "eta": trial.suggest_float("eta", 0.03, 0.3, log=True),
        "max_depth": trial.suggest_int("max_depth", 2, 9),
        "min_child_weight": trial.suggest_float("min_child_weight", 0.1, 20, log=True),
        "subsample": trial.suggest_float("subsample", 0.5, 1),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.4, 1),
        "lambda": trial.suggest_float("lambda", 0.1, 30, log=True),
        "nthread": 1,
        "seed": seed,
    }


def _booster_proba(booster: Any, rows: Any) -> np.ndarray:
    proba = booster.predict(rows)
    return proba if proba.ndim == 2 else np.column_stack([1 - proba, proba])


def optuna_xgboost(split: Split, seconds: float, seed: int) -> np.ndarray:
    """TPE over early-stopped XGBoost, scored by out-of-fold cost or F1, then refitted.

    The search starts from sound settings and stops in time for the refit.
    """
    import optuna
    import xgboost as xgb

    deadline = time.monotonic() + seconds
    train, test = _encode(split)
    labels = split.train_labels
    folds = [
        (xgb.DMatrix(train[fit], labels[fit]), xgb.DMatrix(train[held], labels[held]), held)
        for fit, held in _folds(split, seed).split(train, labels)
    ]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))

    class StopAt(xgb.callback.TrainingCallback):
        def __init__(self, moment: float) -> None:
            self.moment = moment

        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            if time.monotonic() > self.moment:
                study.stop()
                raise optuna.TrialPruned
            return False

    def objective(trial: optuna.Trial) -> float:
        started = time.monotonic()
        # The first trial always finishes, so that there is a model to return.
        stop = deadline - study.best_trial.user_attrs["refit_seconds"] if trial.number else np.inf
        params = _suggest_booster(trial, split.n_classes, seed)
        proba = np.empty((len(labels), split.n_classes))
        rounds = []
        for fit_rows, held_rows, held in folds:
            booster = xgb.train(
                params,
                fit_rows,
                num_boost_round=600,
                evals=[(held_rows, "held")],
                early_stopping_rounds=20,
                verbose_eval=False,
                callbacks=[StopAt(stop)],
            )
            rounds.append(booster.best_iteration + 1)
            proba[held] = _booster_proba(booster[: rounds[-1]], held_rows)
        trial.set_user_attr("refit", {"params": params, "num_boost_round": int(np.mean(rounds))})
        trial.set_user_attr("refit_seconds", (time.monotonic() - started) / len(folds))
        if split.train_costs is not None:
            return _mean_cost(labels, cheapest(proba, split.train_costs), split.train_costs)
        f1, threshold = _best_f1(labels, proba[:, 1])
        trial.set_user_attr("threshold", threshold)
        return -f1

    study.enqueue_trial(
        {
            "eta": 0.1,
            "max_depth": 5,
            "min_child_weight": 1,
            "subsample": 0.8,
            "colsample_bytree": 0.8,
            "lambda": 1,
        }
    )
    study.optimize(objective)
    best = study.best_trial.user_attrs
    booster = xgb.train(dtrain=xgb.DMatrix(train, labels), **best["refit"])
    proba = _booster_proba(booster, xgb.DMatrix(test))
    if split.test_costs is not None:
        return cheapest(proba, split.test_costs)
    return (proba[:, 1] >= best["threshold"]).astype(int)


PEERS: dict[str, Callable[[Split, float, int], np.ndarray]] = {
    peer.__name__: peer
    for peer in (logistic, forest, xgboost, tuned_threshold, empulse, flaml, optuna_xgboost)
}
