"""The arguments of `fit`, checked and turned into what the search takes."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from csopt._base import CsoptError, Notes, listing, warn
from csopt._costs import CostTable, cost_array, is_per_row
from csopt._math import Label, find_label, plain, sorted_labels
from csopt._model import Columns, RawSchema
from csopt._table import Dataset, Schema, Splits, Target, check_class_count, make_splits


@dataclass(frozen=True)
class Inputs:
    data: Dataset
    schema: Schema
    target: Target
    table: CostTable
    classes: np.ndarray
    """The classes in the type that `y` had."""
    averaged: bool
    """Whether `table` is only the mean of costs that differ from row to row."""

    @classmethod
    def of(
        cls, X: Any, y: Any, own_costs: Any, costs: Any, weights: Any, groups: Any, *, raw: bool
    ) -> Inputs:
        """`own_costs` are the estimator's and `costs` those given to `fit`."""
        if hasattr(own_costs, "fit"):
            raise CsoptError("The first argument is the costs; pass a classifier as estimator=...")
        if is_per_row(own_costs):
            raise CsoptError(
                "Per-row costs must follow their rows through every split, so pass them as "
                "fit(X, y, costs=...), not to the constructor."
            )
        schema = RawSchema(file_columns=column_names(X)) if raw else Schema.infer(X)
        features = schema.apply(X)
        n_rows = features.shape[0]
        labels, classes = _labels(y, n_rows)
        names = tuple(plain(label) for label in classes)
        if is_per_row(costs):
            by_row = cost_array(costs, names, n_rows)
            table = _table_for(by_row, own_costs, names)
        else:
            table = CostTable.parse(own_costs if costs is None else costs, names)
            by_row = Columns(schema).costs(X, table)
        for doubt in table.doubts(by_row):
            warn(doubt)
        weights = checked_weights(weights, n_rows)
        if weights is not None and len(np.unique(labels[weights > 0])) < 2:
            raise CsoptError("Only one class has rows with a weight above zero; two are needed.")
        data = Dataset(features, labels, by_row, weights, _group_numbers(groups, n_rows))
        averaged = is_per_row(costs) and own_costs is None and bool((by_row != by_row[0]).any())
        return cls(
            data, schema, Target("y", names, _positive(labels, names)), table, classes, averaged
        )

    def splits(self, cv: Any, seed: int, groups: Any) -> Splits:
        """`cv` is None for as many folds as suit the rows, a number, a splitter or index pairs."""
        data = self.data
        if cv is None or isinstance(cv, Integral):
            if cv is not None and int(cv) < 2:
                raise CsoptError(f"cv must be 2 or more folds, or a splitter; got {cv!r}.")
            return make_splits(data, None if cv is None else int(cv), None, seed)
        rows = np.arange(len(data))
        splitter = check_cv(cv, data.labels, classifier=True)
        given = getattr(data.features, "given", data.features)
        pairs = [(rows[a], rows[b]) for a, b in splitter.split(given, data.labels, groups)]
        if not pairs:
            raise CsoptError("cv yields no split. A generator can be read only once; pass a list.")
        trained = np.unique(np.concatenate([train for train, _ in pairs]))
        return Splits(pairs, f"{len(pairs)} splits from cv", partial=len(trained) < len(data))


def column_names(X: Any) -> tuple[str, ...]:
    names = tuple(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else ()


def checked_rows(X: Any) -> Any:
    """A frame as it is; anything else as a two-dimensional array or a sparse matrix."""
    if hasattr(X, "columns"):
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        # NumPy would turn the numbers beside a text into text.
        X = np.asarray(X, dtype=object)
    accepted = "csr" if sparse.issparse(X) else False
    return check_array(X, accept_sparse=accepted, dtype=None, ensure_all_finite=False)


def checked_weights(weights: Any, n_rows: int) -> np.ndarray | None:
    if weights is None:
        return None
    weights = np.asarray(weights, dtype=float)
    if weights.shape != (n_rows,):
        raise CsoptError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise CsoptError("sample_weight has a negative, missing or infinite value; mend it.")
    if not weights.any():
        raise CsoptError("Every sample weight is zero; give some rows a weight above zero.")
    return weights


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31 - 1))


def _labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise CsoptError("A classifier requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if isinstance(y, list | tuple) and values.dtype.kind == "U" and values.tolist() != list(y):
        values = np.asarray(y, dtype=object)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != n_rows:
        raise CsoptError(f"X has {n_rows} rows but y has {len(values)}; they must be as many.")
    if (gaps := pd.isna(values)).any():
        raise CsoptError(f"Input y contains NaN: row {gaps.argmax()} has no label. Drop such rows.")
    if values.dtype.kind == "f":
        check_classification_targets(values)
    codes, distinct = pd.factorize(values)
    check_class_count("y", len(distinct))
    if len(distinct) < 2:
        raise CsoptError(f"y has only one class ({listing(distinct)}); at least two are needed.")
    positions = {plain(label): at for at, label in enumerate(distinct)}
    order = np.array([positions[label] for label in sorted_labels(distinct)])
    return np.argsort(order)[codes], distinct[order].astype(values.dtype)


def _positive(labels: np.ndarray, classes: tuple[Label, ...]) -> int | None:
    """The class that the command line would take as positive."""
    if len(classes) != 2:
        return None
    cells = pd.Series(np.array([str(label) for label in classes], dtype=object)[labels])
    try:
        guess = Target.infer("y", cells, None, True, Notes())
    except CsoptError:
        return 1
    found = None if guess.positive is None else find_label(guess.classes[guess.positive], classes)
    return 1 if found is None else found


def _table_for(by_row: np.ndarray, own_costs: Any, classes: tuple[Label, ...]) -> CostTable:
    """The estimator's own table, which names the decisions, or else the mean of the rows'."""
    if own_costs is None:
        return CostTable.parse(by_row.mean(axis=0), classes)
    table = CostTable.parse(own_costs, classes)
    if len(table.decisions) != by_row.shape[2]:
        raise CsoptError(
            f"The per-row costs price {by_row.shape[2]} decisions, but the estimator's own costs "
            f"name {listing(table.decisions)}. Make them agree."
        )
    return table


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,) or pd.isna(groups).any():
        raise CsoptError(f"groups needs one value, without gaps, for each of the {n_rows} rows.")
    return pd.factorize(groups)[0]
