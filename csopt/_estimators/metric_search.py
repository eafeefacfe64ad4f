"""The search for the highest score on any measure as a scikit-learn estimator."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from csopt._base.result import Result
from csopt._base.spec import DatasetSpec, RunSpec, SearchSpec, TaskSpec
from csopt._data.loading.training import TrainingData
from csopt._estimators.search import MeasureSearcher


@dataclass(eq=False, repr=False)
class MetricSearchCV(MeasureSearcher):
    """Search for the model, and the costs to decide by, that score highest on a measure.

    Parameters
    ----------
    metric : str or callable, default="macro_f1"
        A name as in `task.metric`, or a function of the confusion matrix `[true][decision]` that
        returns a number; higher is better. The matrix holds weighted counts, as floats.
    at_recall, at_precision : float, default=None
        The floor that goes with `metric="precision"` or `metric="recall"`.
    order : list of labels, default=None
        The order of the classes in the matrix. By default they are sorted, with `pos_label` last.
    pos_label, background : label, default=None
        As in `ConeSearchCV`, for `jaccard`, `precision` and `recall`.
    estimator, backend, loss, features, param_distributions, n_trials, timeout, cv, n_jobs
        As in `CostSearchCV`.
    decide, monotone, special, text, min_text_rows, tracking, verbose, random_state
        As in `CostSearchCV`.
    time, entity, label_delay : default=None
        As the `dataset` keys of these names: the column that orders the rows and the folds, those
        whose past is summarised, and when a label becomes known.

    Attributes
    ----------
    costs_ : dict
        The costs that the measure implies, as ``{true: {decision: cost}}``.
    history_ : list of dict
        The steps of the search over costs, each with its `score`. Empty under a floor.
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, study_, classes_, model_
        As in `CostSearchCV`. Scores are those of the measure.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from csopt import MetricSearchCV
    >>> X, y = load_iris(return_X_y=True)
    >>> def worst_recall(confusion):
    ...     return (confusion.diagonal() / confusion.sum(axis=1)).min()
    >>> search = MetricSearchCV(worst_recall, backend="linear", n_trials=1).fit(X, y)
    >>> search.score(X, y) > 0.9
    True
    """

    _arguments: ClassVar[Mapping[str, str]] = {
        **MeasureSearcher._arguments,
        **{f"task.{key}": key for key in ("metric", "at_recall", "at_precision")},
        "dataset.order": "order",
    }

    metric: Any = "macro_f1"
    _: KW_ONLY
    at_recall: float | None = None
    at_precision: float | None = None
    order: Any = None
    background: Any = None
    estimator: Any = None
    backend: str | list[str] = "auto"
    loss: str = "auto"
    param_distributions: dict[str, Any] | None = None
    n_trials: int | None = None
    timeout: float | None = None
    tracking: bool | dict[str, Any] = False
    verbose: int = 0

    def _goal_settings(self, data: TrainingData) -> RunSpec:
        floors: dict[str, Any] = {"at_recall": self.at_recall, "at_precision": self.at_precision}
        return RunSpec(
            dataset=DatasetSpec(positive=self.pos_label, order=self.order),
            task=TaskSpec("metric", background=self.background, metric=self.metric, **floors),
            search=SearchSpec(self.n_trials),
        )

    def _keep(self, sections: Result) -> None:
        search = sections.get("cost_search") or sections.get("bound") or {}
        self.costs_, self.history_ = self.model_.costs, search.get("steps", [])
