"""The search for the highest F-measure as a scikit-learn estimator."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from csopt._base import ComponentSpec, CsoptError, RunSpec, TaskSpec, choices_hint
from csopt._cone import FMeasure
from csopt._estimators.inputs import Inputs, checked_weights
from csopt._estimators.search import Searcher
from csopt._math import class_numbers, find_label
from csopt.protocols import Array

_USUAL_CANDIDATES = 8


class ConeSearchCV(Searcher):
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
    loss, param_distributions, timeout, cv, n_jobs, tracking, verbose, random_state
        As in `CostSearchCV`.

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
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        beta: float = 1.0,
        strategy: str = "cone",
        n_trials: int = 19,
        n_candidates: int | None = None,
        pos_label: Any = None,
        background: Any = None,
        backend: str = "linear",
        loss: str = "auto",
        param_distributions: dict[str, Any] | None = None,
        timeout: float | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        tracking: bool | dict[str, Any] = False,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.beta = beta
        self.strategy = strategy
        self.n_trials = n_trials
        self.n_candidates = n_candidates
        self.pos_label = pos_label
        self.background = background
        self.backend = backend
        self.loss = loss
        self.param_distributions = param_distributions
        self.timeout = timeout
        self.cv = cv
        self.n_jobs = n_jobs
        self.tracking = tracking
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """`groups` stay whole in every fold."""
        _check_count("n_trials", self.n_trials)
        if self.n_candidates is not None:
            _check_count("n_candidates", self.n_candidates)
        inputs = self._with_positive(self._inputs(X, y, None, sample_weight, groups))
        spec = RunSpec(
            task=TaskSpec("fmeasure", self.beta, background=self.background),
            strategy=ComponentSpec(self.strategy, {"max_fits": self.n_trials}),
        )
        bound = self._search(inputs, spec, self.n_candidates, groups, _USUAL_CANDIDATES)["bound"]
        self.best_t_ = bound["t"]
        self.bound_ = bound["value"]
        self.bound_note_ = bound["note"]
        self.history_ = bound["steps"]
        background = self.model_.about["background"]
        self.positive_classes_ = self.classes_[
            [at != background for at in range(len(self.classes_))]
        ]
        return self

    def predict(self, X: Any) -> Array:
        """The class that is cheapest under the costs which gave the highest F out of fold."""
        return self._predict(X, None)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The F-measure of `positive_classes_`."""
        made = self.predict(X)
        about, classes = self.model_.about, self.model_.classes
        labels, made = class_numbers(y, classes), class_numbers(made, classes)
        measure = FMeasure(about["beta"], len(classes), about["background"])
        return measure.score(labels, made, checked_weights(sample_weight, len(labels)))

    def _with_positive(self, inputs: Inputs) -> Inputs:
        classes = inputs.target.classes
        if self.pos_label is None:
            if self.background is None or len(classes) > 2:
                return inputs
            positive: int | None = int(find_label(self.background, classes) == 0)
        elif len(classes) > 2:
            raise CsoptError(
                f"pos_label needs two classes, and y has {len(classes)}. Pass y == pos_label, or "
                "name the class that F leaves out as background."
            )
        elif (positive := find_label(self.pos_label, classes)) is None:
            raise CsoptError(
                f"pos_label={self.pos_label!r} is not a class. "
                f"{choices_hint(self.pos_label, classes)}"
            )
        return replace(inputs, target=replace(inputs.target, positive=positive))


def _check_count(name: str, count: Any) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise CsoptError(f"{name} must be a whole number from 1; got {count!r}.")
