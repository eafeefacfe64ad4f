"""One cost-sensitive model, without a search."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from os import PathLike
from typing import Any

import numpy as np

from csopt._base.errors import CsoptError
from csopt._base.messages import warn
from csopt._base.registry import component
from csopt._base.spec import ComponentSpec, RunSpec, SearchSpec
from csopt._data.loading.training import TrainingData
from csopt._estimators.base import CostDecider
from csopt._estimators.inputs import seed_of, splits_of
from csopt._estimators.spaces import component_specs
from csopt._search.plan import Plan
from csopt.protocols import Array

_LARGEST_TRUSTED_R = 8


@dataclass(eq=False, repr=False)
class CostSensitiveClassifier(CostDecider):
    """A classifier that trains for its costs and takes the decision of least expected cost.

    Parameters
    ----------
    costs : matrix, mapping or path, default=None
        `[true][decision]` in sorted label order, `{true: {decision: cost}}`, `{"fn": 5, "fp": 1}`
        or a file. With None, every mistake costs 1.
    backend : str, default="xgboost"
        "linear", "network", "xgboost", "forest", "svm" or a plugin's name.
    loss : str, default="bregman"
        "bregman", "cross_entropy" or a plugin's name; "auto" for a backend with its own loss.
    R : float, default=2.0
        How closely the Bregman loss attends to the decision boundary; above 1.
    params : dict, default=None
        Values for the backend's and the loss's other params, such as `{"max_depth": 3}`.
    features : str, default="auto"
        The feature step, as on the command line.
    decide : dict, default=None
        The `decide` keys, such as `{"share": 0.05}`. They steer the fit, and `predict` keeps them.
    special : dict or "none", default=None
        Each column's codes that are no quantity, as in `{"bureau": [-1, 9999]}`. In the other
        columns, a spike far outside the range is taken for one, unless this is "none".
    text : list, default=None
        Columns to read as prose, by name or position, besides those that are recognised.
    outcome : list of str, default=None
        Cost columns of `X` that are known only afterwards. `predict` does not need them.
    min_text_rows : int, default=5
        The model holds a text only if this many training rows share it.
    monotone : dict, default=None
        By column name, or by position if there are no names: 1 if the probability of `pos_label`
        must never fall as the column rises, and -1 if it must never rise.
    pos_label : label, default=None
        The class that `fn` and `fp` are about. By default 1, True or "yes", or else the rarer.
    cv : int, splitter or index pairs, default=None
        Folds that stop training early and calibrate the probabilities. With None there is one
        fit, and its probabilities are used as they come.
    n_jobs : int, default=None
        Threads; None is 1 and -1 is every core.
    random_state : int, RandomState or None, default=0
    time, entity, label_delay : default=None
        As the `dataset` keys of these names: the column that orders the rows and the folds, those
        whose past is summarised, and when a label becomes known.

    Attributes
    ----------
    classes_, decisions_ : ndarray
    model_ : DecisionModel
        The model as `csopt.load` returns it, with `decide` and `save`.

    Examples
    --------
    >>> import csopt
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> model = csopt.CostSensitiveClassifier({"fn": 5, "fp": 1}, backend="linear").fit(X, y)
    >>> bool(model.predict(X).mean() > y.mean())  # Misses are dear, so it flags more rows.
    True
    """

    costs: Any = None
    _: KW_ONLY
    backend: str = "xgboost"
    loss: str = "bregman"
    R: float = 2.0
    params: dict[str, Any] | None = None
    outcome: list[str] | None = None

    def predict_proba(self, X: Any, *, history: Any = None, events: Any = None) -> Array:
        """Class probabilities, which are calibrated only with `cv`.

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
        proba = super().predict_proba(X, history=history, events=events)
        R = self.model_.parts[0].params.get("R", 0)
        if self.model_.validation is None and R > _LARGEST_TRUSTED_R:
            warn(
                f"At R={R:g} the probabilities are right only near the decision boundary. "
                "Set cv=5 to calibrate them."
            )
        return proba

    def _settings(self, data: TrainingData, groups: Any) -> tuple[RunSpec, Plan]:
        if not isinstance(self.backend, str):
            raise CsoptError("backend must be one name. To blend several, use CostSearchCV.")
        own_loss = component("backend", self.backend).own_loss
        if own_loss and self.loss not in ("auto", own_loss):
            raise CsoptError(
                f"The backend {self.backend} trains with its own loss; set loss={own_loss!r}."
            )
        params = dict(self.params or {})
        if ranges := [name for name, value in params.items() if not _is_one_value(value)]:
            raise CsoptError(
                f"params[{ranges[0]!r}] must be one value. To search a range, use CostSearchCV."
            )
        loss = own_loss or ("bregman" if self.loss == "auto" else self.loss)
        if not own_loss and "R" in {field.name for field in fields(component("loss", loss))}:
            params = {"R": self.R} | params
        backend, losses = component_specs(self.backend, loss, params)
        search = SearchSpec(n_trials=1, n_jobs=1 if self.n_jobs is None else self.n_jobs)
        seed, features = seed_of(self.random_state), ComponentSpec(self.features)
        spec = RunSpec(backend=backend, loss=losses, features=features, search=search, seed=seed)
        # A teacher is blended on folds.
        validates = self.cv is not None or params.get("teacher") not in (None, "none")
        splits = splits_of(data.rows, self.cv, seed, groups) if validates else None
        return spec, Plan.of(spec, splits=splits, validates=validates, baselines=False)


def _is_one_value(value: Any) -> bool:
    if isinstance(value, Mapping):
        return not {"low", "high"} <= set(value)
    return value is None or np.isscalar(value) or isinstance(value, PathLike)
