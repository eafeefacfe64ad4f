"""The arguments of `fit`, checked and turned into what the search takes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.labels import (
    Label,
    find_label,
    likely_positive,
    plain,
    positive_by_name,
    sorted_labels,
)
from csopt._base.notes import Notes
from csopt._data.costs.parsing import is_per_row, needs_positive, parse_costs
from csopt._data.io.cells import find_name
from csopt._data.loading.training import TrainingData, note_guessed_positive
from csopt._data.table.dataset import Dataset
from csopt._data.table.frames import as_frame, names_of
from csopt._data.table.schema import Schema
from csopt._data.table.split import Splits, make_splits
from csopt._data.table.target import Target, check_class_count, gap_marks
from csopt._estimators.numbered import check_named_classes, check_one_is_positive, is_numbered
from csopt._model.wrapped import RawSchema
from csopt.protocols import Array


@dataclass(frozen=True)
class FitParams:
    sample_weight: Any = None
    costs: Any = None
    groups: Any = None
    events: Any = None


def training_data(
    X: Any,
    y: Any,
    own_costs: Any,
    given: FitParams,
    notes: Notes,
    *,
    pos_label: Any,
    raw: bool,
    priced: bool,
    text: Any = None,
    special: Any = None,
    outcome: Any = None,
    copied: bool = False,
) -> tuple[TrainingData, Array]:
    """The data, and its classes in the type that `y` had.

    `own_costs` are the estimator's, and `copied` says that scikit-learn cloned it.
    """
    if hasattr(own_costs, "fit"):
        raise CsoptError("The first argument is the costs; pass a classifier as estimator=...")
    if is_per_row(own_costs):
        raise CsoptError(
            "Per-row costs must follow their rows through every split, so pass them as "
            "fit(X, y, costs=...), not to the constructor."
        )
    schema: Schema = RawSchema(file_columns=column_names(X))
    later = _outcome_columns(X, outcome, raw)
    if raw and isinstance(special, Mapping) and special:
        raise CsoptError("special cannot bind a wrapped estimator, which reads X for itself.")
    if raw:
        features = schema.apply(X)
    elif later:
        whole = as_frame(X)[0].set_axis(names_of(as_frame(X)[0]), axis=1)
        schema, features = _typed(whole.drop(columns=later), notes, text, special)
        schema = replace(schema, file_columns=tuple(whole.columns))
    else:
        schema, features = _typed(X, notes, text, special)
    n_rows = features.shape[0]
    labels, classes = _labels(y, n_rows)
    names = tuple(plain(label) for label in classes)
    _check_gaps(names, labels, pos_label)
    by_outcome = any(needs_positive(costs, names) for costs in (own_costs, given.costs))
    if copied and is_numbered(y, names):
        check_named_classes(names, own_costs, pos_label)
        if (by_outcome or not priced) and pos_label is None:
            check_one_is_positive(labels, notes)
    target = Target("y", names, _positive(labels, names, pos_label))
    if by_outcome and pos_label is None and positive_by_name(names) is None:
        note_guessed_positive(target, notes)
    if len(names) == 2 and target.positive is None:
        target = replace(target, positive=1)
    own = None if own_costs is None else parse_costs(own_costs, target, notes=notes)
    costs = parse_costs(given.costs, target, own, notes)
    if own and costs.by_row is not None and len(costs.decisions) != len(own.decisions):
        raise CsoptError(
            f"The per-row costs price {len(costs.decisions)} decisions, but the estimator's own "
            f"costs name {listing(own.decisions)}. Make them agree."
        )
    weights = checked_weights(given.sample_weight, n_rows)
    if weights is not None and len(np.unique(labels[weights > 0])) < 2:
        raise CsoptError("Only one class has rows with a weight above zero; two are needed.")
    costs = costs.among(schema.file_columns).with_outcome(later) if later else costs
    prices = costs.bind(n_rows, partial(schema.numbers, X), labels=labels)
    groups, beside = _group_numbers(given.groups, n_rows), as_frame(X)[0] if later else None
    rows = Dataset(features, labels, prices, weights, groups, beside=beside)
    given_names = zip(
        schema.file_columns or schema.columns, getattr(X, "columns", ()), strict=False
    )
    headers = {name: header for name, header in given_names if name not in later}
    return TrainingData(rows, schema, target, costs, headers), classes


def splits_of(data: Dataset, cv: Any, seed: int, groups: Any) -> Splits:
    """`cv` is None for as many folds as suit the rows, a number, a splitter or index pairs."""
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


def _check_gaps(names: tuple[Label, ...], labels: Array, pos_label: Any) -> None:
    marks = gap_marks(names, pos_label)
    if marks:
        raise CsoptError(
            f"y has {listing(marks)}, which marks a missing label, first in row "
            f"{np.argmax(labels == names.index(marks[0]))}. Drop such rows, or rename the class."
        )


def _positive(labels: Array, classes: tuple[Label, ...], named: Any) -> int | None:
    if named is None:
        return likely_positive(classes, labels) if len(classes) == 2 else None
    if len(classes) > 2:
        raise CsoptError(
            f"pos_label needs two classes, and y has {len(classes)}. Pass y == pos_label, or "
            "for an F-measure name the class that it leaves out as background."
        )
    if (positive := find_label(named, classes)) is None:
        raise CsoptError(f"pos_label={named!r} is not a class. {choices_hint(named, classes)}")
    return positive


def _outcome_columns(X: Any, outcome: Any, raw: bool) -> list[str]:
    wanted = [] if outcome is None else [outcome] if isinstance(outcome, str) else list(outcome)
    if wanted and (raw or not column_names(X)):
        raise CsoptError("outcome needs a frame with named columns, and no wrapped estimator.")
    names = names_of(as_frame(X)[0]) if wanted else []
    for name in wanted:
        if find_name(name, names) is None:
            raise CsoptError(f"outcome names {name!r}, which X lacks. {choices_hint(name, names)}")
    return [str(find_name(name, names)) for name in wanted]


def _typed(X: Any, notes: Notes, text: Any, special: Any) -> tuple[Schema, Any]:
    """The columns' types, without the empty ones that a run leaves out too."""
    schema = Schema.infer(X, notes, text, special)
    features = schema.apply(X, Notes())
    if not isinstance(features, pd.DataFrame):
        return schema, features
    filled = features.notna().any().to_numpy()
    if filled.all() or not filled.any():
        return schema, features
    kept = tuple(compress(schema.features, filled))
    return replace(schema, features=kept, file_columns=schema.columns), features.loc[:, filled]


def _group_numbers(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (n_rows,) or pd.isna(groups).any():
        raise CsoptError(f"groups needs one value, not missing, for each of the {n_rows} rows.")
    return pd.factorize(groups)[0]
