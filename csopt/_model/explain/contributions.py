"""What each column adds to a row's log-odds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError, choices_hint, listing
from csopt._base.math.labels import find_label
from csopt._base.matrices import is_sparse
from csopt._model.fitted import Fitted
from csopt._model.predictor import Predictor
from csopt.protocols import Array

_MOST_SPARSE_CELLS = 2**27


def check_explains(predictor: Predictor) -> None:
    for member in predictor.members:
        if not any(hasattr(member.model, method) for method in ("to_graph", "contributions")):
            raise CsoptError(
                f"This model gives no reasons, since {member.title} does not say what each column "
                "contributes. Train with built-in backends, or with plugins that have `to_graph`."
            )


def parts_of(predictor: Predictor, features: Any, favoured: Array) -> Iterator[Any]:
    """For one run of rows after another, each column's part in the log-odds of `favoured`."""
    if not len(favoured):
        return iter([np.empty(features.shape)])
    given = predictor.graph(features).table.given(features)
    return _attribution(predictor, features).blocks(given, favoured)


def usual_proba(predictor: Predictor, features: Any) -> Array:
    """The class probabilities from which the parts are measured."""
    return _attribution(predictor, features).usual


def _attribution(predictor: Predictor, like: Any) -> Any:
    # It brings SciPy, which a prediction alone can spare.
    from csopt._graph.attribution import Attribution

    table, proba, _ = predictor.graph(like)

    def build() -> Attribution:
        blank = type(like)((1, table.width)) if table.is_sparse else like[:0].reindex([0])
        features = [member.reads(table) for member in predictor.members]
        return Attribution(proba, features, table, table.given(blank))

    return table.once(Attribution, build)


def contributions(model: Fitted, X: Any, label: Any) -> pd.DataFrame:
    check_explains(model.predictor)
    classes, features = model.target.classes, model.schema.apply(X)
    n_rows, width = features.shape
    if is_sparse(features) and n_rows * width > _MOST_SPARSE_CELLS:
        raise CsoptError(
            f"A table of {n_rows:,} rows and {width:,} columns is too large. Explain at most "
            f"{_MOST_SPARSE_CELLS // width:,} rows at a time, or use decide(X, reasons=N)."
        )
    favoured = np.arange(len(classes)) == _class_number(model, label)
    usual = usual_proba(model.predictor, features)
    blocks = parts_of(model.predictor, features, np.tile(favoured, (n_rows, 1)))
    values = np.concatenate([each.toarray() if is_sparse(each) else each for each in blocks])
    index = X.index if isinstance(X, pd.DataFrame) else None
    table = pd.DataFrame(values, index, list(model.schema.columns), copy=False)
    odds = usual[favoured].sum() / usual[~favoured].sum()
    table.attrs = {"base": float(np.log(odds)), "label": classes[favoured.argmax()]}
    return table


def _class_number(model: Fitted, label: Any) -> int:
    classes = model.target.classes
    if label is None and len(classes) > 2:
        raise CsoptError(f"Name the class to explain with label=, one of {listing(classes)}.")
    if label is None:
        return 1 if model.target.positive is None else model.target.positive
    if (found := find_label(label, classes)) is None:
        raise CsoptError(f"There is no class {label!r}. {choices_hint(label, classes)}")
    return found
