"""A model's contributions and reasons, under the names of the user's columns and classes."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.labels import find_label
from csopt._data.costs.costs import Costs
from csopt._decide.policy import Decided
from csopt._model.explain.attribution import Attribution, check_explains
from csopt._model.explain.reasons import favoured_classes, reason_columns, strongest
from csopt._model.fitted import Fitted
from csopt.protocols import Array

_MOST_SPARSE_CELLS = 2**27
_MOST_REASONS = 100


def check_reasons(model: Fitted, count: Any) -> None:
    if (
        isinstance(count, bool)
        or not isinstance(count, Integral)
        or count not in range(_MOST_REASONS + 1)
    ):
        raise CsoptError(f"The number of reasons must be from 0 to {_MOST_REASONS}; got {count!r}.")
    if count:
        check_explains(model.predictor)


def contributions(model: Fitted, X: Any, label: Any) -> pd.DataFrame:
    check_explains(model.predictor)
    classes, features = model.target.classes, model.schema.apply(X)
    n_rows, width = features.shape
    if sparse.issparse(features) and n_rows * width > _MOST_SPARSE_CELLS:
        raise CsoptError(
            f"A table of {n_rows:,} rows and {width:,} columns is too large. Explain at most "
            f"{_MOST_SPARSE_CELLS // width:,} rows at a time, or use decide(X, reasons=N)."
        )
    favoured = np.arange(len(classes)) == _class_number(model, label)
    attribution = Attribution(model.predictor, features)
    blocks = attribution.blocks(features, np.tile(favoured, (n_rows, 1)))
    values = np.concatenate([each.toarray() if sparse.issparse(each) else each for each in blocks])
    index = X.index if isinstance(X, pd.DataFrame) else None
    table = pd.DataFrame(values, index, list(model.schema.columns), copy=False)
    odds = attribution.usual[favoured].sum() / attribution.usual[~favoured].sum()
    table.attrs = {"base": float(np.log(odds)), "label": classes[favoured.argmax()]}
    return table


def reasons_for(
    model: Fitted, X: Any, features: Any, decided: Decided, table: Costs, costs: Array, count: int
) -> dict[str, Any]:
    """The columns `reason_1`, `reason_1_text` and so on. `features` are those of the rows `X`."""
    attribution, schema = Attribution(model.predictor, features), model.schema
    favoured = favoured_classes(decided.decisions, costs, decided.proba, attribution.usual)
    ranked = [strongest(block, count) for block in attribution.blocks(features, favoured)]
    columns, sizes = (
        np.concatenate([at for at, _ in ranked], 1),
        np.hstack([by for _, by in ranked]),
    )
    cells = sparse.csr_array(features) if sparse.issparse(features) else schema.columns_of(X)
    toward = pa.array(map(str, table.decisions), pa.string()).take(decided.decisions)
    return reason_columns(columns, sizes, schema.columns, cells, toward)


def _class_number(model: Fitted, label: Any) -> int:
    classes = model.target.classes
    if label is None and len(classes) > 2:
        raise CsoptError(f"Name the class to explain with label=, one of {listing(classes)}.")
    if label is None:
        return 1 if model.target.positive is None else model.target.positive
    if (found := find_label(label, classes)) is None:
        raise CsoptError(f"There is no class {label!r}. {choices_hint(label, classes)}")
    return found
