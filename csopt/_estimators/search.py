"""What the searches share: running the tuner in memory, and reporting as scikit-learn does."""

import copy
import inspect
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags

from csopt._base.errors import CsoptError
from csopt._base.math.labels import class_numbers
from csopt._base.messages import TRIALS, showing, warn
from csopt._base.records import Scale, TrialRecord
from csopt._base.spec import ComponentSpec, RunSpec, SearchSpec
from csopt._data.loading.training import TrainingData
from csopt._decide.goals.goal import Goal
from csopt._estimators.adapter import Adapter
from csopt._estimators.base import Decider
from csopt._estimators.inputs import FitParams, checked_weights, seed_of, splits_of
from csopt._estimators.spaces import component_specs
from csopt._model.wrapped import WRAPPED
from csopt._runs.tracked import tracked, tracking_spec
from csopt._search.observer import TuneResult
from csopt._search.pipeline import tune
from csopt._search.plan import ChosenSettings, Plan
from csopt._search.space import PLAIN
from csopt.protocols import Array


class Searcher(Decider):
    estimator: Any
    backend: str | list[str]
    loss: str
    param_distributions: dict[str, Any] | None
    timeout: float | None
    tracking: bool | dict[str, Any]
    verbose: int
    _usual_trials: ClassVar[int | None] = None
    """The number of trials without any budget, if not that of a run."""
    _chosen: ChosenSettings | None = None
    _is_refit = False

    def refit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Train the settings that `fit` chose on these rows, with no search.

        The blend's shares, the calibration and any limits are fitted again.

        Parameters
        ----------
        X, y, sample_weight, **params
            As for `fit`.

        Returns
        -------
        self

        Examples
        --------
        >>> import csopt
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(300, random_state=0)
        >>> search = csopt.CostSearchCV(backend="linear", n_trials=3).fit(X[:200], y[:200])
        >>> len(search.refit(X, y).study_.trials)
        1
        """
        if self._chosen is None:
            raise NotFittedError("There are no chosen settings to refit. Call fit first.")
        # A copy, so that a failure leaves the fitted model in place.
        again: Any = copy.copy(self)
        again._is_refit = True
        self.__dict__.update(vars(again.fit(X, y, sample_weight, **params)), _is_refit=False)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def _goal_settings(self, data: TrainingData) -> RunSpec:
        """The task and the number of trials."""
        raise NotImplementedError

    def _settings(self, data: TrainingData, groups: Any) -> tuple[RunSpec, Plan]:
        spec, learners = self._goal_settings(data), {}
        n_trials = spec.search.n_trials
        if self.estimator is None:
            backend, loss = component_specs(self.backend, self.loss, self.param_distributions)
        else:
            usual_backend = inspect.signature(type(self)).parameters["backend"].default
            if (self.backend, self.loss, self.features) != (usual_backend, "auto", "auto"):
                raise CsoptError(
                    "estimator replaces backend, loss and features; give one or the other."
                )
            backend, loss = ComponentSpec(WRAPPED), ComponentSpec()
            learners[WRAPPED] = Adapter(
                self.estimator, self.param_distributions, data.target.classes
            )
            if n_trials is None and not learners[WRAPPED].space:
                n_trials = 1
        if n_trials is None and self.timeout is None:
            n_trials = self._usual_trials
        spec = replace(
            spec,
            backend=backend,
            loss=loss,
            features=ComponentSpec(self.features),
            search=SearchSpec(n_trials, self.timeout, 1 if self.n_jobs is None else self.n_jobs),
            tracking=tracking_spec(self.tracking),
            seed=seed_of(self.random_state),
        )
        splits = splits_of(data.rows, self.cv, spec.seed, groups)
        plan = Plan.of(spec, splits=splits, learners=learners, baselines=not learners)
        return spec, plan.repeating(self._chosen) if self._is_refit and self._chosen else plan

    def _tune(self, data: TrainingData, goal: Goal, spec: RunSpec, plan: Plan) -> TuneResult:
        printing = showing(TRIALS, partial(print, flush=True)) if self.verbose else nullcontext()
        with printing, tracked(type(self).__name__, data, goal, spec) as observer:
            result = tune(data, goal, plan, observer)
        assert result is not None
        assert result.study is not None
        if result.study.interrupted:
            # Or cross_val_score would go on, and score a search that was cut short.
            raise KeyboardInterrupt
        assert plan.splits is not None
        records, adapter = result.study.records, plan.learners.get(WRAPPED)
        _warn_of_trouble(records)
        params = [_params(record, adapter) for record in records]
        self.study_, self._chosen = result.study.study, result.chosen
        self.n_splits_ = len(plan.splits.pairs)
        self.cv_results_ = cv_results(records, params, self.n_splits_, goal.scale)
        self.best_index_ = [record.number for record in records].index(
            result.sections["best"]["trial"]
        )
        self.best_params_ = params[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        if adapter:
            wrapped: Any = result.model.predictor.members[0].model
            self.best_estimator_ = wrapped.estimator
        return result


class MeasureSearcher(Searcher):
    """A search for the highest score on a measure, which chooses the costs to decide by."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, events: Any = None
    ) -> Self:
        """Search, and fit the final model.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), default=None
            Counts in training and in the measure.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay together in every fold.
        events : dict, default=None
            With `entity`, tables of events by name, as for `CostSearchCV.fit`.

        Returns
        -------
        self
        """
        return self._fit(X, y, FitParams(sample_weight, None, groups, events), self._positive(y))

    def predict(self, X: Any, *, history: Any = None, events: Any = None) -> Array:
        """The class that is cheapest under the costs which scored highest out of fold.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predict(X, None, history, events)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, history: Any = None, events: Any = None
    ) -> float:
        """The measure that was searched for, of the decisions for `X` against the classes `y`.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), default=None
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        float
        """
        made, model = self.predict(X, history=history, events=events), self.model_
        labels, made = class_numbers(y, model.classes), class_numbers(made, model.classes)
        weights = checked_weights(sample_weight, len(labels))
        goal = model.goal.with_function(getattr(self, "metric", None))
        return goal.score(labels, made, model.pricing.bind(), weights)

    def _positive(self, y: Any) -> Any:
        return self.pos_label


def _params(record: TrialRecord, adapter: Any) -> dict[str, Any]:
    """With the values that early stopping settled, so that they repeat the model."""
    candidate = record.candidate
    if adapter:
        return adapter.values(candidate.params)
    named = {"backend": candidate.backend, "loss": candidate.loss}
    named |= {} if candidate.features == PLAIN else {"features": candidate.features}
    return named | candidate.params | (record.scores.settled if record.scores else {})


def _warn_of_trouble(records: Sequence[TrialRecord]) -> None:
    if failed := [record for record in records if record.state == "failed"]:
        warn(
            f"{len(failed)} of {len(records)} trials failed; cv_results_['reason'] has each "
            f"cause. The first: {failed[0].reason}"
        )


def cv_results(
    records: Sequence[TrialRecord], params: list[dict[str, Any]], n_splits: int, scale: Scale
) -> dict[str, Any]:
    """Only a complete trial has a mean score. The rank follows the study's smoothed value."""
    by_split = np.full((len(records), n_splits), np.nan)
    means, values = np.full(len(records), np.nan), np.full(len(records), math.inf)
    for at, record in enumerate(records):
        if record.scores:
            sign, mean = scale.sign, record.scores.metrics[scale.cv_key]
            folds = record.scores.fold_scores
            by_split[at, : len(folds)] = sign * np.array(folds)
            if record.state == "complete":
                means[at], values[at] = sign * mean, record.scores.value
    names = dict.fromkeys(name for setting in params for name in setting)
    return {
        "params": params,
        **{f"param_{name}": _column(params, name) for name in names},
        **{f"split{split}_test_score": by_split[:, split] for split in range(n_splits)},
        "mean_test_score": means,
        "std_test_score": by_split.std(axis=1),
        "rank_test_score": np.searchsorted(np.sort(values), values) + 1,
        "state": [record.state for record in records],
        "reason": [record.reason for record in records],
        "seconds": np.array([record.seconds for record in records]),
    }


def _column(params: list[dict[str, Any]], name: str) -> np.ma.MaskedArray:
    column: Any = np.ma.masked_all(len(params), dtype=object)
    for at, setting in enumerate(params):
        if name in setting:
            column.data[at], column.mask[at] = setting[name], False
    return column
