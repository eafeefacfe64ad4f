"""What the estimators share: reading the rows, and deciding with the fitted model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.messages import respelled, respelling, warn
from csopt._base.notes import Notes
from csopt._base.result import Result
from csopt._base.spec import DecideSpec, RunSpec
from csopt._data.loading.fair_split import arrange_folds
from csopt._data.loading.training import TrainingData
from csopt._data.table.special import note_guesses
from csopt._data.table.vocabulary import narrowed, recoded
from csopt._decide.goals.goal import Goal, goal_named
from csopt._estimators.history import TimedRows, on_known_labels
from csopt._estimators.inputs import FitParams, checked_rows, column_names, training_data
from csopt._estimators.scorers import mean_cost_under
from csopt._evidence.scorecard_table import scorecard_table
from csopt._model.applying import apply, costs_in_force, label_array
from csopt._search.observer import TuneResult
from csopt._search.pipeline import tune
from csopt._search.plan import Plan
from csopt._tracking.internals import without_autologging
from csopt.protocols import Array

# What Python's faces call the config keys that messages name.
ARGUMENTS: Mapping[str, str] = {
    "costs.*": "costs",
    "costs.matrix": "a matrix",
    **{f"costs.{key}": f"costs[{key!r}]" for key in ("fn", "fp", "tp", "tn")},
    "costs.path": "costs['path']",
    "dataset.categorical": "the category dtype",
    "dataset.day_first": "pandas.to_datetime's dayfirst",
    "dataset.drop": "X.drop",
    "dataset.entity": "entity",
    "dataset.group": "groups",
    "dataset.label_delay": "label_delay",
    "dataset.min_text_rows": "min_text_rows",
    "dataset.monotone": "monotone",
    "dataset.outcome": "outcome",
    "dataset.positive": "pos_label",
    "dataset.propensity": "sample_weight=1 / propensity",
    "dataset.special": "special",
    "dataset.target": "y",
    "dataset.time": "time",
    "dataset.weight": "sample_weight",
    "search.folds": "cv",
    **{f"search.{key}": key for key in ("n_trials", "timeout", "n_jobs")},
    **{f"decide.{key}": f"decide[{key!r}]" for key in vars(DecideSpec())},
    "task.background": "background",
    **{f"tracking.{key}": f"tracking[{key!r}]" for key in ("uri", "experiment", "models")},
}


@dataclass(eq=False, repr=False, kw_only=True)
class Decider(ClassifierMixin, BaseEstimator):
    # Groups that reach an outer split must reach the inner ones, or those would leak.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _arguments: ClassVar[Mapping[str, str]] = ARGUMENTS
    _is_copy = False

    # The arguments that every estimator takes.
    cv: Any = None
    n_jobs: int | None = None
    random_state: Any = 0
    features: str = "auto"
    decide: dict[str, Any] | None = None
    pos_label: Any = None
    monotone: dict[Any, int] | None = None
    special: dict[Any, list[float]] | str | None = None
    text: list[str | int] | None = None
    min_text_rows: int = 5
    time: str | None = None
    entity: str | list[str] | None = None
    label_delay: str | float | None = None

    def __sklearn_clone__(self) -> Self:
        """Ensembles fit copies, on labels that they may have replaced by numbers."""
        copy: Self = super().__sklearn_clone__()
        copy._is_copy = True
        return copy

    def predict_proba(self, X: Any, *, history: Any = None, events: Any = None) -> Array:
        """Class probabilities. They do not depend on the costs.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.
        """
        rows = self._rows(X)
        return self.model_.predict_proba(rows, history=history, events=events)

    def explain(
        self, X: Any, label: Any = None, *, history: Any = None, events: Any = None
    ) -> pd.DataFrame:
        """What each column adds to each row's log-odds.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        label : label, default=None
            The class whose log-odds are split up. Of two classes, the positive one by default.
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        DataFrame
            As `DecisionModel.explain` gives it: a row's sum plus ``attrs["base"]`` is the log-odds.

        Examples
        --------
        >>> import csopt
        >>> X, y = [[1, 5], [2, 4], [8, 4], [9, 5]], [0, 0, 1, 1]
        >>> csopt.CostSensitiveClassifier(backend="linear").fit(X, y).explain(X).shape
        (4, 2)
        """
        rows = self._rows(X)
        return self.model_.explain(rows, label, history=history, events=events)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.sparse = inputs.allow_nan = inputs.string = True
        return tags

    def _wraps(self) -> bool:
        return getattr(self, "estimator", None) is not None

    def _fit(self, X: Any, y: Any, given: FitParams, pos_label: Any) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        rows, notes = X if self._wraps() else checked_rows(X), Notes()
        own = getattr(self, "costs", None)
        with respelling(self._spellings()):
            timed = TimedRows.of(self, rows, y, given.events)
            data, classes = training_data(
                timed.features if timed else rows,
                y,
                own,
                given,
                notes,
                pos_label=pos_label,
                raw=self._wraps(),
                text=self.text,
                special=self.special,
                outcome=getattr(self, "outcome", None),
                priced=hasattr(self, "costs"),
                copied=self._is_copy,
            )
            data = timed.timed(data) if timed else data
            spec, plan = self._settings(data, given.groups)
            spec.decide = _decide_spec(self.decide, plan)
            spec.dataset.monotone = self.monotone
            plan = replace(plan, decide=spec.decide, monotone=spec.dataset.monotone)
            if plan.splits and timed:
                plan = replace(plan, splits=on_known_labels(plan.splits, data))
            elif plan.splits:
                is_count = isinstance(self.cv, Integral | None)
                n_folds = plan.splits.n_folds if is_count else None
                data, splits = arrange_folds(data, plan.splits, n_folds, plan.seed, notes)
                plan = replace(plan, splits=splits)
            data.audit(plan.splits.n_folds if plan.splits else 1, notes)
            spec.dataset.min_text_rows = min_rows = self.min_text_rows
            schema = narrowed(data.schema, data.rows, min_rows)
            data = replace(data, schema=schema, rows=recoded(data.rows, data.schema, schema))
            note_guesses(schema.features, notes)
            data = timed.summarised(data, plan.monotone, notes) if timed else data
            self._warn(note.text for note in notes if note.kind == "warning")
            plan = replace(plan, min_text_rows=min_rows)
            goal = goal_named(spec.task.name).of(spec, data.target, data.rows)
            with without_autologging():
                result = self._tune(data, goal, spec, plan)
        self._warn(result.warnings)
        by_row = data.costs.by_row
        self._costs_are_averaged = own is None and by_row is not None and np.ptp(by_row, 0).any()
        if len(getattr(rows, "shape", ())) == 2:
            self.n_features_in_ = rows.shape[1]
        if names := column_names(rows):
            self.feature_names_in_ = np.array(names, dtype=object)
        self.classes_, self.decisions_ = classes, label_array(result.model.decisions)
        self.model_ = result.model
        if table := scorecard_table(result.model, data.rows):
            self.scorecard_table_ = table
        self._keep(result.sections)
        return self

    def _keep(self, sections: Result) -> None:
        """Set the attributes that belong to the goal."""

    def _settings(self, data: TrainingData, groups: Any) -> tuple[RunSpec, Plan]:
        """The arguments as a run's settings, and the plan that follows from them."""
        raise NotImplementedError

    def _tune(self, data: TrainingData, goal: Goal, spec: RunSpec, plan: Plan) -> TuneResult:
        result = tune(data, goal, plan)
        assert result is not None
        return result

    def _spellings(self) -> dict[str, str]:
        """`_arguments`, and the keys that the user's params have in a run."""
        names = {**self._arguments, "loss.R": "R"}
        for argument in ("params", "param_distributions"):
            given = getattr(self, argument, None)
            for key in map(str, given if isinstance(given, Mapping) else ()):
                for kind, path in product(("backend", "loss"), (key, key.rpartition(".")[2])):
                    names[f"{kind}.{path}"] = f"{argument}[{key!r}]"
        return names

    def _warn(self, texts: Iterable[str]) -> None:
        for text in texts:
            warn(respelled(text, self._spellings()))

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._wraps():
            return X
        rows = checked_rows(X)
        if not column_names(rows) and rows.shape[1] != self.n_features_in_:
            raise CsoptError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input. Without names to match, they must be "
                "the same columns in the same order."
            )
        return rows

    def _predict(self, X: Any, costs: Any, history: Any = None, events: Any = None) -> Array:
        rows = self._rows(X)
        rows = self.model_._with_past(rows, history, events)
        if costs is None and self._costs_are_averaged:
            warn(
                "The model was fitted with per-row costs and is now given none, so it decides by "
                "their mean. Pass costs= to predict and score, or use csopt.cost_scorer."
            )
        with respelling(self._arguments):
            policy, decided = apply(self.model_, rows, costs, self.model_.limits)
        names = policy.table.decisions
        same = names == self.model_.classes
        return (self.classes_ if same else label_array(names))[decided.decisions]


class CostDecider(Decider):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"costs": True, "groups": True}
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"costs": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"costs": True}

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        costs: Any = None,
        groups: Any = None,
        events: Any = None,
    ) -> Self:
        """Train the model, after any search.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), default=None
        costs : array of shape (n_rows, n_classes, n_decisions), default=None
            A matrix for each row, or any other form, in place of the estimator's own.
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay together in every fold.
        events : dict, default=None
            With `entity`, tables of events by name. Each is a frame, or ``{"data": frame, "time":
            COLUMN, "entity": COLUMN}`` if those columns have other names than in `X`.

        Returns
        -------
        self
        """
        return self._fit(X, y, FitParams(sample_weight, costs, groups, events), self.pos_label)

    def predict(
        self, X: Any, costs: Any = None, *, history: Any = None, events: Any = None
    ) -> Array:
        """The decision of least expected cost.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        costs : matrix, mapping or array, default=None
            In place of the estimator's own.
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predict(X, costs, history, events)

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        costs: Any = None,
        *,
        history: Any = None,
        events: Any = None,
    ) -> float:
        """The mean cost with its sign turned, so that greater is better.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), default=None
        costs : matrix, mapping or array, default=None
            In place of the estimator's own.
        history, events : default=None
            With `entity`, the past, as `DecisionModel.features` takes it.

        Returns
        -------
        float
        """
        made = self._predict(X, costs, history, events)
        table, prices = costs_in_force(self.model_, X, costs, y)
        return -mean_cost_under(table, prices, y, made, sample_weight)


def _decide_spec(keys: Any, plan: Plan) -> DecideSpec:
    known = vars(DecideSpec())
    for key in keys if isinstance(keys, Mapping) else [keys] * (keys is not None):
        if not isinstance(keys, Mapping) or key not in known:
            raise CsoptError(
                f"decide is a dict of keys, not of {key!r}. {choices_hint(key, known)}"
            )
    if keys and not plan.validates:
        raise CsoptError("decide is fitted to validation rows; set cv=5 to have some.")
    return DecideSpec(**(keys or {}))
