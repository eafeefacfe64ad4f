"""`tune_xgboost`: from the user's arguments, through a study, to what `xgboost.train` needs."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
import xgboost as xgb

from csopt._base.errors import CsoptError
from csopt._base.messages import respelled, respelling, warn
from csopt._base.notes import Notes
from csopt._base.records import Candidate
from csopt._base.spec import SearchSpec
from csopt._base.wording import CUT_SHORT, amount
from csopt._boosters.prices import Prices
from csopt._boosters.search.arguments import (
    categories_of,
    completed,
    learning_rate,
    matrix_of,
    most_rounds,
    thread_count,
)
from csopt._boosters.search.course import BUILT_IN, schedule_of
from csopt._boosters.search.job import BoosterJob, StudentJob
from csopt._boosters.search.judging import Judge
from csopt._boosters.search.teaching import TrainingRows, lessons_in, teacher_for, teacher_names
from csopt._boosters.search.watcher import Watcher
from csopt._boosters.xgboost import XGBoostObjective
from csopt._data.costs.costs import Costs
from csopt._data.costs.parsing import is_per_row
from csopt._data.loading.training import TrainingData
from csopt._estimators.base import ARGUMENTS
from csopt._estimators.inputs import FitParams, seed_of, splits_of, training_data
from csopt._model.wrapped import RawSchema
from csopt._runs.tracked import tracking_spec
from csopt._search.plan import Plan
from csopt._search.study.engine import check_search, run_study
from csopt._search.study.job import Proposal, TrialLimits
from csopt._search.teacher import Teacher
from csopt._tracking.internals import without_autologging
from csopt._tracking.opening import prepare
from csopt.protocols import Array

_USUAL_TRIALS = 24
_SHARE_FOR_LABELS = 0.1


@dataclass(frozen=True)
class TunedXGBoost:
    """What `tune_xgboost` returns; its docstring describes the fields."""

    params: dict[str, Any]
    objective: XGBoostObjective
    callbacks: list[xgb.callback.TrainingCallback]
    num_boost_round: int
    booster: xgb.Booster = field(repr=False)
    winner: str
    verdict: str
    study: Any = field(repr=False)
    _costs: Costs = field(repr=False)
    _schema: RawSchema = field(repr=False)
    _categories: dict[Any, list[Any]] | None = field(default=None, repr=False)
    data: xgb.DMatrix | None = field(default=None, repr=False, compare=False)

    def __getstate__(self) -> dict[str, Any]:
        # XGBoost cannot pickle a matrix.
        return vars(self) | {"data": None}

    def decide(self, X: Any, costs: Any = None) -> Array:
        """The booster's decisions of least expected cost. Cost columns are read from `X`."""
        if costs is None and self._costs.columns:
            costs = self._costs.bind(len(X), partial(self._schema.numbers, X))
        return self.objective.decide(self.booster, self._coded_as_in_training(X), costs=costs)

    def _coded_as_in_training(self, X: Any) -> Any:
        """XGBoost 3.0 goes by a category's number, which depends on the frame's other rows."""
        if not (self._categories and isinstance(X, pd.DataFrame)):
            return X
        coded = X.copy(deep=False)
        for name in self._categories.keys() & set(X.columns):
            coded[name] = X[name].astype("category").cat.set_categories(self._categories[name])
        return coded


def tune_xgboost(
    params: Mapping[str, Any],
    X: Any,
    y: Any,
    costs: Any,
    n_trials: int | None = None,
    timeout: float | None = None,
    cv: Any = None,
    tracking: bool | dict[str, Any] = True,
    *,
    teacher: Any = None,
    num_boost_round: int = 1000,
    sample_weight: Any = None,
    groups: Any = None,
    pos_label: Any = None,
    random_state: Any = 0,
) -> TunedXGBoost:
    """Search R, its rise and the learning-rate schedule for your own XGBoost params.

    The first trial, and every fourth after it, has XGBoost's built-in loss. The loss whose
    cheapest decisions cost less in cross-validation wins, and is trained on all the rows.

    Parameters
    ----------
    params : dict
        What you pass to `xgboost.train`, constraints included. Its learning rate is the centre
        of the search. `scale_pos_weight` is left out, since the costs replace it.
    X : DataFrame, array or sparse matrix
        Whatever `xgboost.DMatrix` takes, categories included.
    y : array-like
        Labels of any type. XGBoost gets them as numbers from 0, in sorted order.
    costs : matrix, mapping, path or array
        As for `CostSearchCV`, or one matrix for each row, (rows, classes, decisions).
    n_trials : int, default=None
        With neither this nor `timeout`, 24.
    timeout : float, default=None
        Seconds for the search and the final fit.
    cv : int, splitter or index pairs, default=None
        With None, as many stratified folds as suit the number of rows.
    tracking : bool or dict, default=True
        Log to MLflow, under the open run if there is one. A dict holds the `tracking` keys.
    teacher : "auto", backend names or path, default=None
        Learn a stronger model's probabilities, on your rows and on made-up ones, in place of the
        labels: a new blend's, or an earlier run's on the same rows.
    num_boost_round : int, default=1000
        The most rounds. Each trial keeps as many as cost least. A taught booster takes 30 over
        your learning rate, and if those are too many, fewer at a higher rate.
    sample_weight, groups : array-like, default=None
        Each row's weight, and its group, which stays whole in every fold.
    pos_label : label, default=None
        The class that `fn` and `fp` are about. By default 1, True or "yes", or else the rarer.
    random_state : int, RandomState or None, default=0
        For the folds and the sampler. XGBoost's own seed is in `params`.

    Returns
    -------
    TunedXGBoost
        Its `params`, `data`, `num_boost_round`, `objective` and `callbacks` repeat its `booster`
        in `xgboost.train`; a pickle leaves out `data`. `winner` is "bregman" or "built-in"; with
        the latter, `objective` has the built-in loss's gradients. `verdict` says whether the lead
        is more than noise, `study` is the Optuna study, and `decide(X, costs=None)` gives the
        cheapest decisions.

    Examples
    --------
    >>> import csopt, xgboost as xgb
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> params, costs = {"max_depth": 2, "nthread": 1}, {"fn": 5, "fp": 1}
    >>> tuned = csopt.tune_xgboost(params, X, y, costs, n_trials=3, cv=3, tracking=False)
    >>> booster = xgb.train(
    ...     tuned.params, tuned.data, tuned.num_boost_round,
    ...     obj=tuned.objective, callbacks=tuned.callbacks,
    ... )
    >>> bool((tuned.objective.decide(booster, X) == tuned.decide(X)).all())
    True
    """
    if isinstance(X, xgb.DMatrix):
        raise CsoptError("X must be the frame or array that the DMatrix was made from.")
    if costs is None:
        raise CsoptError("costs is None. Price the mistakes, as in {'fn': 5, 'fp': 1}.")
    with respelling({**ARGUMENTS, "backend.teacher": "teacher"}), without_autologging():
        search = SearchSpec(_USUAL_TRIALS if n_trials is timeout is None else n_trials, timeout, 1)
        check_search(search)
        prepare(spec := tracking_spec(tracking))
        started, seed, notes = time.monotonic(), seed_of(random_state), Notes()
        own, by_row = (None, costs) if is_per_row(costs) else (costs, None)
        given = FitParams(sample_weight, by_row, groups)
        read = partial(training_data, X, y, own, given, pos_label=pos_label, priced=True)
        data, teachers = read(notes, raw=True)[0], teacher_names(teacher)
        rows, splits = data.rows, splits_of(data.rows, cv, seed, groups)
        params = completed(params, rows)
        data.audit(splits.n_folds, notes)
        for note in notes:
            if note.kind == "warning":
                warn(respelled(note.text, ARGUMENTS))
        rate, matrix = learning_rate(params), matrix_of(X, rows, params)
        # The engine holds libraries to one thread unless they are told a number.
        threads = thread_count(params)
        labelled = TrainingRows(
            matrix, Prices(rows.costs, data.costs.classes, data.costs.decisions)
        )
        job = BoosterJob(
            params | {"nthread": threads, "validate_parameters": False},
            rate,
            most_rounds(num_boost_round),
            labelled,
            [(labelled.take(train), matrix.slice(valid)) for train, valid in splits.pairs],
            Judge(rows, splits, seed),
        )
        beside = ""
        if teachers:
            plan = Plan(search=SearchSpec(None, timeout, threads), seed=seed, splits=splits)
            typed = read(Notes(), raw=False)[0]
            job, beside = _taught(job, X, *teacher_for(teachers, typed, plan), plan)
        described = {
            "backend": {"name": "xgboost", "params": params, "teacher": teachers or "none"},
            "search": {"n_trials": search.n_trials, "timeout": timeout},
            "costs": data.costs.to_json(),
            "seed": seed,
        }
        with Watcher(job.judge, spec, described, beside) as watcher:
            hooks: dict[str, Any] = {"on_open": watcher.opened, "on_trial": watcher.ended}
            study = run_study(job, search, seed=seed, started=started, **hooks)
            if study.interrupted:
                raise KeyboardInterrupt
            best, verdict = watcher.verdict(study)
            n_rounds = best.scored.settled["kept_rounds"]
            objective = job.rows.objective(best.candidate)
            callbacks: list[Any] = [schedule_of(best.candidate, n_rounds)]
            matrix = job.rows.matrix
            booster = xgb.train(params, matrix, n_rounds, obj=objective, callbacks=callbacks)
            watcher.log_result(study, best, verdict, booster)
    assert isinstance(data.schema, RawSchema)
    return TunedXGBoost(
        params, objective, callbacks, n_rounds, booster,
        best.candidate.loss, verdict, study.study,
        data.costs, data.schema, categories_of(X), matrix,
    )  # fmt: skip


def _taught(
    job: BoosterJob, X: Any, teacher: Teacher, data: TrainingData, plan: Plan
) -> tuple[StudentJob, str]:
    """The same job on the teacher's lessons, and a sentence on what the student stands between."""
    is_logistic = job.params["objective"] == "binary:logistic"
    taught = {
        fold: TrainingRows.of_lesson(lesson, job.rows.prices, is_logistic)
        for fold, lesson in lessons_in(X, teacher, data, plan).items()
    }
    folds = [(taught[fold], valid) for fold, (_, valid) in enumerate(job.folds)]
    judge, timeout = job.judge, plan.search.timeout
    course = {"learning_rate": job.rate, "schedule": "constant", "n_rounds": job.most_rounds}
    limits = TrialLimits(seconds=_SHARE_FOR_LABELS * (timeout or math.inf), must_finish=True)
    alone = job.evaluate(Proposal(Candidate("xgboost", BUILT_IN, course)), limits)
    teachers_cost = judge.shares @ judge.paid(judge.rate(teacher.proba)[1])
    sentence = (
        f"Both learned from a teacher that costs {amount(teachers_cost)}. On the labels, with your "
        f"learning rate and early stopping, the built-in loss costs {amount(alone.payload.cost())}"
        f"{CUT_SHORT * alone.scores.cut_short}."
    )
    return StudentJob(job.params, job.rate, job.most_rounds, taught[None], folds, judge), sentence
