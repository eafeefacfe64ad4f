"""The search for the highest F-measure as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.labels import find_label
from csopt._base.result import Result
from csopt._base.spec import ComponentSpec, RunSpec, SearchSpec, TaskSpec
from csopt._data.loading.training import TrainingData
from csopt._estimators.search import MeasureSearcher


@dataclass(eq=False, repr=False)
class ConeSearchCV(MeasureSearcher):
    """Search the costs a(t) = (1 + beta**2 - t, t) under which a learner reaches the highest F.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        Trained with a(t) as row weights, or on resampled rows if it takes no weights. With None,
        `backend` and `loss` are searched.
    beta : float, default=1.0
    strategy : str, default="cone"
        How t is searched, as on the command line.
    n_trials : int, default=19
        The most values of t to try with one set of hyperparameters.
    n_candidates : int, default=None
        The sets of hyperparameters to try; each is one trial of `study_`. With neither this nor
        `timeout`, 8; or 1 if `estimator` has no space.
    pos_label : label, default=None
        Of two classes. By default 1, True or "yes", or else the rarer class.
    background : label, default=None
        Of more classes, the one that micro-F leaves out; by default the largest.
    backend : str, default="linear"
    loss, features, decide, param_distributions
        As in `CostSearchCV`.
    special : dict or "none", default=None
        Each column's codes that are no quantity, as in `{"bureau": [-1, 9999]}`. In the other
        columns, a spike far outside the range is taken for one, unless this is "none".
    text : list, default=None
        Columns to read as prose, by name or position, besides those that are recognised.
    min_text_rows : int, default=5
        The model holds a text only if this many training rows share it.
    monotone : dict, default=None
        As in `CostSearchCV`.
    timeout, cv, n_jobs, tracking, verbose, random_state
        As in `CostSearchCV`.
    time, entity, label_delay : default=None
        As the `dataset` keys of these names: the column that orders the rows and the folds, those
        whose past is summarised, and when a label becomes known.

    Attributes
    ----------
    best_t_ : float
        The t that the final model was trained at.
    bound_ : float
        The highest F that the best candidate's fits leave possible.
    bound_note_ : str
        Which rows and models `bound_` is about, and what it assumes.
    history_ : list of dict
        The best candidate's fits in order: `t`, errors, `f_measure` and the bounds so far.
    positive_classes_ : ndarray
        The classes that F counts.
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, study_, classes_, model_
        As in `CostSearchCV`. Scores are F-measures.

    Examples
    --------
    >>> import csopt
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> search = csopt.ConeSearchCV(beta=2, n_trials=4, n_candidates=1, cv=3).fit(X, y)
    >>> 0 < search.best_t_ < 1 + 2**2
    True
    """

    _arguments: ClassVar[Mapping[str, str]] = {
        **MeasureSearcher._arguments,
        "search.n_trials": "n_candidates",
    }
    _usual_trials = 8

    estimator: Any = None
    _: KW_ONLY
    beta: float = 1.0
    strategy: str = "cone"
    n_trials: int = 19
    n_candidates: int | None = None
    background: Any = None
    backend: str | list[str] = "linear"
    loss: str = "auto"
    param_distributions: dict[str, Any] | None = None
    timeout: float | None = None
    tracking: bool | dict[str, Any] = False
    verbose: int = 0

    def _positive(self, y: Any) -> Any:
        """Of two classes, naming the background names the positive one."""
        if self.pos_label is None and self.background is not None and y is not None:
            labels = pd.unique(np.asarray(y, dtype=object).ravel()).tolist()
            if len(labels) == 2 and (at := find_label(self.background, labels)) is not None:
                return labels[1 - at]
        return self.pos_label

    def _goal_settings(self, data: TrainingData) -> RunSpec:
        if not isinstance(self.n_trials, Integral) or self.n_trials < 1:
            raise CsoptError(f"n_trials must be a whole number from 1; got {self.n_trials!r}.")
        return RunSpec(
            task=TaskSpec("fmeasure", self.beta, background=self.background),
            strategy=ComponentSpec(self.strategy, {"max_fits": self.n_trials}),
            search=SearchSpec(self.n_candidates),
        )

    def _keep(self, sections: Result) -> None:
        bound = sections["bound"]
        self.best_t_, self.history_ = bound["t"], bound["steps"]
        self.bound_, self.bound_note_ = bound["value"], bound["note"]
        self.positive_classes_ = self.classes_[self.model_.goal.counted_classes()]
