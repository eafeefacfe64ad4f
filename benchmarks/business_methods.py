"""csopt and its peers on raw tables, each set up as a careful user would.

A method returns its decisions for the test rows, and further fields of the results
file. None reads the test labels. Each library loads on first use.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from business_tables import MEASURES
from compare import task_overrides, tune_csopt
from peers import NotApplicableError
from tasks import Split, cheapest, costs_by_row

RARE = 0.01
Outcome = tuple[np.ndarray, dict[str, Any]]


@dataclass(frozen=True)
class StudyJob:
    """What a method is asked to do. Only csopt reads `overrides`."""

    split: Split
    goal: str
    seconds: float
    seed: int
    overrides: Sequence[str] = ()

    def require_costs(self) -> None:
        if self.goal != "cost":
            raise NotApplicableError("costs only")


def _typed(split: Split) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Both sides as numbers and categories, with the names of the categories.

    Numbers among which one word, such as "Missing", stands for no value become numbers.
    """
    train, test, categories = split.train.copy(), split.test.copy(), []
    for column in split.train.select_dtypes(exclude="number"):
        is_number = pd.to_numeric(train[column].dropna().drop_duplicates(), errors="coerce").notna()
        numeric = (~is_number).sum() <= 1 < is_number.sum()
        for side in (train, test):
            values = side[column].astype(object)
            side[column] = pd.to_numeric(values, errors="coerce") if numeric else values
        if not numeric:
            categories.append(column)
    return train, test, categories


def constant(job: StudyJob) -> Outcome:
    """The one decision that costs least on the training rows."""
    job.require_costs()
    labels = job.split.train_labels
    costs = costs_by_row(job.split.train_costs, len(labels))[np.arange(len(labels)), labels]
    return np.full(len(job.split.test), costs.sum(axis=0).argmin()), {}


def csopt(job: StudyJob) -> Outcome:
    """csopt's defaults, and then the job's overrides."""
    if job.goal == "cost":
        task = task_overrides(job.split.train_costs)
    else:
        order = ",".join(map(str, range(job.split.n_classes)))
        task = ["task=metric", f"task.metric={job.goal}", f"dataset.order=[{order}]"]
    overrides = [*task, "tracking=off", *job.overrides]
    decisions, result, trials = tune_csopt(job.split, job.seconds, job.seed, overrides)
    losses = [trial["candidate"]["loss"] for trial in trials if trial["candidate"]]
    rows = (result.get("scorecard") or {}).get("rows")
    return decisions, {
        "search_seconds": f"{result['search']['seconds']:.2f}",
        "n_trials": result["search"]["n_trials"],
        "n_bregman_trials": losses.count("bregman"),
        "n_conditions": None if rows is None else len(rows),
    }


def _autogluon(job: StudyJob, **settings: Any) -> Outcome:
    """Under costs AutoGluon minimises log loss, and the cheapest decision is taken."""
    from autogluon.tabular import TabularPredictor

    split = job.split
    metric = {"cost": "log_loss", "macro_f1": "f1_macro"}.get(job.goal, job.goal)
    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor("target", eval_metric=metric, path=f"{folder}/run", verbosity=0)
        model.fit(
            split.train.assign(target=split.train_labels),
            num_cpus=1,
            num_gpus=0,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            **settings,
        )
        names = model.model_names()
        fields = {"n_trials": len(names), "n_networks": sum("NeuralNet" in name for name in names)}
        if job.goal != "cost":
            return model.predict(split.test).to_numpy(dtype=int), fields
        proba = model.predict_proba(split.test)[list(range(split.n_classes))]
    return cheapest(proba.to_numpy(), split.test_costs), fields


def autogluon(job: StudyJob) -> Outcome:
    """AutoGluon in csopt's time: five bagged folds, no stacking and no neural networks."""
    return _autogluon(
        job,
        time_limit=job.seconds,
        num_bag_folds=5,
        num_stack_levels=0,
        dynamic_stacking=False,
        excluded_model_types=["NN_TORCH", "FASTAI"],
    )


def autogluon_best(job: StudyJob) -> Outcome:
    """AutoGluon's `best_quality`, with its networks and ten times csopt's time."""
    return _autogluon(job, presets="best_quality", time_limit=10 * job.seconds)


def flaml(job: StudyJob) -> Outcome:
    """FLAML on the raw columns, told the measure, or log loss and the cheapest decision."""
    from flaml import AutoML

    def shortfall(held: Any, labels: Any, model: Any, *_: Any, **__: Any) -> tuple[float, dict]:
        return 1 - MEASURES[job.goal](labels, model.predict(held)), {}

    split, search = job.split, AutoML()
    search.fit(
        split.train,
        split.train_labels,
        task="classification",
        metric={"cost": "log_loss", "macro_f1": "macro_f1"}.get(job.goal, shortfall),
        time_budget=job.seconds,
        n_jobs=1,
        seed=job.seed,
        verbose=0,
    )
    if job.goal != "cost":
        return np.ravel(search.predict(split.test)).astype(int), {}
    return cheapest(search.predict_proba(split.test), split.test_costs), {}


def catboost(job: StudyJob) -> Outcome:
    """One fit of 400 rounds with native categories, and the cheapest decision."""
    job.require_costs()
    from catboost import CatBoostClassifier

    train, test, categories = _typed(job.split)
    blanks = dict.fromkeys(categories, "")
    model = CatBoostClassifier(
        400, thread_count=1, random_seed=job.seed, verbose=False, allow_writing_files=False
    )
    model.fit(train.fillna(blanks), job.split.train_labels, cat_features=categories)
    proba = model.predict_proba(test.fillna(blanks), thread_count=1)
    return cheapest(proba, job.split.test_costs), {}


def optbinning(job: StudyJob) -> Outcome:
    """A full scorecard, in which missing values earn points, and the cheapest decision.

    Rare levels are pooled, or their bins would memorise the labels, and a column with no
    others is left out. A column with n occupied bins counts as n - 1 conditions.
    """
    job.require_costs()
    if job.split.n_classes > 2:
        raise NotApplicableError("two classes only")
    from optbinning import BinningProcess, Scorecard
    from sklearn.linear_model import LogisticRegression

    train, test, categories = _typed(job.split)
    categories = [c for c in categories if train[c].value_counts(normalize=True).max() > RARE]
    columns = [*train.select_dtypes("number"), *categories]
    pooling = {column: {"cat_cutoff": RARE} for column in categories}
    bins = BinningProcess(columns, categorical_variables=categories, binning_fit_params=pooling)
    model = Scorecard(bins, LogisticRegression(max_iter=1000))
    model.fit(train[columns], job.split.train_labels, metric_missing="empirical")
    occupied = model.table("detailed").query("Count > 0")["Variable"]
    decisions = cheapest(model.predict_proba(test[columns]), job.split.test_costs)
    return decisions, {"n_conditions": len(occupied) - occupied.nunique()}


METHODS: dict[str, Callable[[StudyJob], Outcome]] = {
    method.__name__: method
    for method in (constant, csopt, autogluon, autogluon_best, flaml, catboost, optbinning)
}
