"""Any scikit-learn classifier or pipeline as a backend of the search."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC
from sklearn.utils.validation import has_fit_parameter

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.labels import Label, find_label, plain
from csopt._estimators.scorers import last_step
from csopt._estimators.spaces import as_range, checked_space
from csopt._model.wrapped import Unpickler, WrappedModel
from csopt.protocols import Array, Choice, Fit, FitRequest, Int, Params, Problem, Range


class Adapter(Unpickler):
    """The estimator sees the user's rows as they were given, and classes as numbers from 0."""

    encoding = "raw"

    def __init__(self, estimator: Any, space: Any, classes: tuple[Label, ...]) -> None:
        is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not (is_estimator and is_classifier(estimator)):
            raise CsoptError(
                f"estimator must be a scikit-learn classifier, or a pipeline that ends in one; "
                f"got {estimator!r}."
            )
        self.estimator, self.classes = estimator, classes
        last = last_step(estimator)[1]
        self.own_loss = "own" if hasattr(estimator, "predict_proba") else "hinge"
        self.flexible = not (
            type(last).__module__.startswith("sklearn.linear_model")
            or isinstance(last, LinearSVC | LinearDiscriminantAnalysis)
        )
        self.space: dict[str, Range] = {}
        self.defaults: dict[str, Any] = {}
        self._options: dict[str, dict[Any, Any]] = {}
        current, space = estimator.get_params(), checked_space(space)
        for name, given in space.items():
            # A step that is itself searched may bring params that the present one lacks.
            if name not in current and name.rpartition("__")[0] not in space:
                raise CsoptError(
                    f"{name!r} is not a param of the estimator. {choices_hint(name, current)}"
                )
            self._add(name, as_range(name, given), current.get(name))

    def declines(self, problem: Problem) -> str | None:
        return None

    def values(self, params: Params) -> dict[str, Any]:
        """A trial's params as the objects that the user listed."""
        return {
            name: self._options[name][value] if name in self._options else value
            for name, value in params.items()
        }

    def fit(self, request: FitRequest) -> Fit:
        rows, labels, weights = request.train.features, request.train.labels, request.train.weights
        values = clone(self.values(request.params), safe=False)
        estimator = clone(self.estimator).set_params(**values)
        prefix, last = last_step(estimator)
        extra = {}
        # imbalanced-learn's samplers change the rows, which a weight for each could not follow.
        resamples = any(hasattr(part, "fit_resample") for part in estimator.get_params().values())
        if weights is not None and resamples and getattr(last, "class_weight", 0) is None:
            by_class = dict(zip(labels.tolist(), weights.tolist(), strict=True))
            if all(np.ptp(weights[labels == label]) == 0 for label in by_class):
                last.class_weight = {self.classes[at]: by_class[at] for at in by_class}
                weights = None
        if weights is not None and not resamples and has_fit_parameter(last, "sample_weight"):
            extra[f"{prefix}sample_weight"] = weights
        elif weights is not None:
            drawn = _in_proportion(weights, labels, request.seed)
            rows, labels = rows[drawn], labels[drawn]
        seen = np.bincount(labels, minlength=len(self.classes)) > 0
        estimator.set_params(**self._adapted(estimator.get_params(), seen, request.seed))
        with config_context(enable_metadata_routing=False):
            estimator.fit(rows.given, (np.cumsum(seen) - 1)[labels], **extra)
        return Fit(WrappedModel(estimator, seen))

    def _add(self, name: str, values: Range, current: Any) -> None:
        """Search `name`, starting from the estimator's own value where the range allows."""
        if isinstance(values, Choice):
            options = self._options[name] = _by_key(values.options)
            start = next((key for key, x in options.items() if _key(x) == _key(current)), None)
            values = Choice(tuple(options))
        else:
            start = (
                plain(current)
                if isinstance(current, Integral if isinstance(values, Int) else Real)
                else None
            )
        self.space[name] = values
        if start is not None:
            self.defaults[name] = start

    def _adapted(self, params: Params, seen: Array, seed: int) -> dict[str, Any]:
        """Seeds where there are none, and class weights by number rather than by label."""
        classes = [label for label, kept in zip(self.classes, seen, strict=True) if kept]
        changed: dict[str, Any] = {}
        for name, value in params.items():
            if name.endswith("random_state") and value is None:
                changed[name] = seed
            elif name.endswith("class_weight") and isinstance(value, dict):
                if unknown := [key for key in value if find_label(key, self.classes) is None]:
                    raise CsoptError(f"{name} names {unknown[0]!r}, which is not a class of y.")
                numbered = {find_label(label, classes): weight for label, weight in value.items()}
                changed[name] = {at: weight for at, weight in numbered.items() if at is not None}
        return changed


def _key(option: Any) -> Any:
    """The study stores text and numbers, so any other option goes by its repr."""
    return option if isinstance(option, str | int | float) else " ".join(repr(option).split())


def _by_key(options: tuple[Any, ...]) -> dict[Any, Any]:
    keyed: dict[Any, Any] = {}
    for position, option in enumerate(options):
        # 1, 1.0 and True are one key, and three different settings of max_features.
        keyed[f"{option!r} ({position})" if _key(option) in keyed else _key(option)] = option
    return keyed


def _in_proportion(weights: Array, labels: Array, seed: int) -> Array:
    """Rows repeated in step with their weights, for a learner that takes none."""
    order = np.argsort(labels, kind="stable")
    marks = np.cumsum(weights[order]) / weights.mean() + np.random.default_rng(seed).random()
    repeats = np.diff(np.floor(marks).astype(int), prepend=0)
    # No class that has any weight may vanish.
    for label in np.unique(labels[weights > 0]):
        if not repeats[own := labels[order] == label].any():
            repeats[np.argmax(own * weights[order])] = 1
    return np.sort(np.repeat(order, repeats))
