"""A teacher's lessons in the user's own columns, so that the student is a plain booster."""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost as xgb
from scipy import sparse
from threadpoolctl import threadpool_limits

from csopt._base.errors import CsoptError
from csopt._base.machine import cores
from csopt._base.math.costs import costs_of_rows
from csopt._base.notes import Notes
from csopt._base.records import Candidate
from csopt._boosters.prices import Prices
from csopt._boosters.search.course import recipe_of
from csopt._boosters.xgboost import TaughtObjective, XGBoostObjective
from csopt._data.loading.training import TrainingData
from csopt._data.table.dataset import Dataset
from csopt._data.table.vocabulary import narrowed, recoded
from csopt._features.view import ColumnView
from csopt._search.earlier import earlier_teacher
from csopt._search.folds import Folds
from csopt._search.lessons import longer_lesson
from csopt._search.plan import Plan
from csopt._search.teacher import Teacher
from csopt.protocols import Array


@dataclass(frozen=True)
class TrainingRows:
    """What one booster trains on."""

    matrix: xgb.DMatrix
    prices: Prices
    lesson: Dataset | None = None

    @classmethod
    def of_lesson(cls, lesson: Dataset, prices: Prices, is_logistic: bool) -> Self:
        """XGBoost's logistic loss takes a probability as a label, and its softmax only a class."""
        assert lesson.taught is not None
        labels = lesson.taught[:, 1] if is_logistic else lesson.taught.argmax(axis=1)
        matrix = xgb.DMatrix(
            lesson.features, labels, weight=lesson.weights, enable_categorical=True
        )
        return cls(matrix, replace(prices, values=lesson.costs), replace(lesson, features=None))

    def take(self, rows: Array) -> "TrainingRows":
        prices = replace(self.prices, values=costs_of_rows(self.prices.values, rows))
        return TrainingRows(self.matrix.slice(rows), prices)

    def objective(self, candidate: Candidate) -> XGBoostObjective:
        if self.lesson is None:
            return XGBoostObjective.of(self.prices, recipe_of(candidate))
        objective = TaughtObjective.of(self.prices, recipe_of(candidate))
        return objective.following(self.lesson.labels, self.lesson.taught)


def teacher_names(given: Any) -> list[str]:
    names = list(given) if isinstance(given, list | tuple) else [given]
    if not all(name is None or isinstance(name, str | PathLike) for name in names):
        raise CsoptError(
            f"teacher must be 'auto', names of backends or a run's folder; got {given!r:.80}."
        )
    return [str(name) for name in names if name not in (None, "none")]


def teacher_for(names: list[str], data: TrainingData, plan: Plan) -> tuple[Teacher, TrainingData]:
    """The teacher, and `data` as it reads them. `plan` has the folds, the seed and the budget."""
    schema = narrowed(data.schema, data.rows, plan.min_text_rows)
    data = replace(data, schema=schema, rows=recoded(data.rows, data.schema, schema))
    plan = replace(plan, columns=schema.features, view=ColumnView.of(schema))
    if earlier := earlier_teacher(names, data):
        assert plan.splits is not None
        folds = Folds(data.rows, plan.splits, plan)
        return earlier.on_folds(folds, cores(plan.search.n_jobs)), data
    return Teacher.trained(names, data.rows, plan), data


def lessons_in(
    X: Any, teacher: Teacher, data: TrainingData, plan: Plan
) -> dict[int | None, Dataset]:
    """The lesson of each fold, and under None that of all the rows."""
    assert plan.splits is not None

    def proba(fold: int | None, table: Any) -> Array:
        return teacher.of_fold(fold).proba(data.schema.apply(table, Notes()))

    rows = replace(data.rows, features=_as_table(X))
    parts = {fold: rows.take(train) for fold, (train, _) in enumerate(plan.splits.pairs)}
    with threadpool_limits(cores(plan.search.n_jobs)):
        return {
            fold: longer_lesson(part, partial(proba, fold), part.costs, plan.seed)
            for fold, part in (*parts.items(), (None, rows))
        }


def _as_table(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    if isinstance(X, pd.DataFrame):
        return X
    return X.to_pandas() if hasattr(X, "to_pandas") else np.asarray(X)
