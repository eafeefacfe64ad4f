"""The tuner as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from csopt._base.spec import RunSpec, SearchSpec
from csopt._data.loading.training import TrainingData
from csopt._estimators.base import CostDecider
from csopt._estimators.search import Searcher


@dataclass(eq=False, repr=False)
class CostSearchCV(Searcher, CostDecider):
    """Search for the model whose decisions cost least, by cross-validation.

    Parameters
    ----------
    costs : matrix, mapping or path, default=None
        `[true][decision]` in sorted label order, `{true: {decision: cost}}`, `{"fn": 5, "fp": 1}`
        or a file. With None, every mistake costs 1.
    backend, loss : str or list of str, default="auto"
        What to search, as on the command line. The best trials of several backends are blended.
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
    estimator : classifier or pipeline, default=None
        Searched in place of a backend.
    param_distributions : dict, default=None
        For each param a list, `{"low": ..., "high": ..., "log": ...}`, or a distribution of Optuna
        or SciPy. It is the whole space of `estimator`, and amends that of a backend and its loss.
    n_trials : int, default=None
        With neither this nor `timeout`, 40; or 1 if `estimator` has no space.
    timeout : float, default=None
        Seconds for the search and the final fit.
    cv : int, splitter or index pairs, default=None
        With None, as many stratified folds as suit the number of rows.
    n_jobs : int, default=None
        Trials side by side; None is 1 and -1 is every core.
    tracking : bool or dict, default=False
        Log to MLflow, under the open run if there is one. A dict holds the `tracking` keys.
    verbose : int, default=0
        Above 0, print a line for each trial.
    random_state : int, RandomState or None, default=0
    time, entity, label_delay : default=None
        As the `dataset` keys of these names: the column that orders the rows and the folds, those
        whose past is summarised, and when a label becomes known.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_
        As in scikit-learn. Scores are mean costs with the sign turned.
    best_estimator_ : classifier
        The refitted `estimator`, if one was given. It knows the classes as numbers from 0.
    study_ : optuna.Study
    classes_, decisions_ : ndarray
    model_ : DecisionModel
        The model as `csopt.load` returns it, with `decide` and `save`.

    Examples
    --------
    >>> import csopt
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> search = csopt.CostSearchCV({"fn": 5, "fp": 1}, backend="linear", n_trials=3, cv=3)
    >>> search.fit(X, y).best_params_["backend"]
    'linear'
    """

    costs: Any = None
    _: KW_ONLY
    backend: str | list[str] = "auto"
    loss: str = "auto"
    estimator: Any = None
    param_distributions: dict[str, Any] | None = None
    n_trials: int | None = None
    timeout: float | None = None
    tracking: bool | dict[str, Any] = False
    verbose: int = 0
    outcome: list[str] | None = None

    def _goal_settings(self, data: TrainingData) -> RunSpec:
        return RunSpec(search=SearchSpec(self.n_trials))
