"""The search over t as an Optuna sampler, for people's own studies."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
from optuna import Study, Trial
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from csopt._base.errors import CsoptError, CsoptWarning, listing
from csopt._decide.cone.fmeasure import Errors, Totals, check_beta
from csopt._decide.cone.strategies import load_strategy, widest_middle
from csopt._decide.cone.t_search import TSearch, check_epsilon

_T = "t"
_COUNTS = ("tp", "fn", "fp", "tn")
# A trial that has asked for no t in this long is taken for dead, and holds no place.
_TIME_TO_ASK = timedelta(minutes=1)


class ConeSampler(BaseSampler):
    """Choose the param `t` by CONE, or by another strategy, to maximise an F-measure.

    The objective suggests `t` from 0 to 1, trains with the weight `1 + beta**2 - t` on positive
    rows and `t` on negative ones, and returns `ConeSampler.report(trial, y_true, y_pred)`.
    Other params are held fixed for a round of trials, since a bound is about one model class.
    The sampler keeps no history, so studies resume, and workers side by side get different t.

    Parameters
    ----------
    beta : float, default=1.0
    strategy : str, default="cone"
        How t is searched, as on the command line.
    max_fits : int, default=19
        The most trials of a round. A study of `t` alone is a single round without this limit.
    tolerance : float, default=None
        A round ends once its bound is this close to its best F. In a study of `t` alone, that
        stops `Study.optimize`.
    epsilon : float, default=None
        The ε that the bounds assume, in weighted errors.
    sampler : optuna.samplers.BaseSampler, default=None
        Draws the other params; TPE by default.
    seed : int, default=None
        Of that default sampler.

    Examples
    --------
    >>> import csopt, optuna
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(300, weights=[0.8], random_state=0)
    >>> from sklearn.linear_model import LogisticRegression
    >>> def objective(trial):
    ...     t = trial.suggest_float("t", 0, 1)
    ...     model = LogisticRegression(class_weight={0: t, 1: 2 - t}).fit(X, y)
    ...     return csopt.ConeSampler.report(trial, y, model.predict(X))
    >>> study = optuna.create_study(sampler=csopt.ConeSampler(), direction="maximize")
    >>> study.optimize(objective, n_trials=4)
    >>> study.sampler.bound(study)["value"] >= study.best_value
    True
    """

    def __init__(
        self,
        beta: float = 1.0,
        *,
        strategy: str = "cone",
        max_fits: int = 19,
        tolerance: float | None = None,
        epsilon: float | None = None,
        sampler: BaseSampler | None = None,
        seed: int | None = None,
    ) -> None:
        check_beta(beta)
        check_epsilon(epsilon)
        self._beta, self._epsilon = beta, epsilon
        self._strategy = load_strategy(strategy, {"max_fits": max_fits, "tolerance": tolerance})
        self._sampler = sampler or TPESampler(seed=seed, multivariate=False)

    @staticmethod
    def report(
        trial: Trial, y_true: Any, y_pred: Any, *, pos_label: Any = 1, sample_weight: Any = None
    ) -> float:
        """Store the counts as the user attributes `tp`, `fn`, `fp` and `tn`.

        Parameters
        ----------
        trial : optuna.Trial
        y_true, y_pred : array-like of shape (n_rows,)
        pos_label : label, default=1
        sample_weight : array-like of shape (n_rows,), default=None

        Returns
        -------
        float
            The F-measure, for the objective to return.
        """
        true, flagged = np.asarray(y_true) == pos_label, np.asarray(y_pred) == pos_label
        if true.ndim != 1 or true.shape != flagged.shape:
            raise CsoptError(
                f"y_true and y_pred need one label for each row; their shapes are {true.shape} "
                f"and {flagged.shape}."
            )
        if true.all() or not true.any():
            raise CsoptError(
                f"y_true needs rows with and without the positive label {pos_label!r}, but holds "
                f"{listing(dict.fromkeys(np.asarray(y_true).tolist()))}. Set pos_label."
            )
        tn, fp, fn, tp = np.bincount(2 * true + flagged, sample_weight, 4).tolist()
        for name, count in zip(_COUNTS, (tp, fn, fp, tn), strict=True):
            trial.set_user_attr(name, count)
        sampler = trial.study.sampler
        beta = sampler._beta if isinstance(sampler, ConeSampler) else 1.0
        return float(Totals(tp + fn, fp + tn, beta).f_measure(fn, fp))

    def bound(self, study: Study) -> dict[str, Any]:
        """The highest F that the fits of the best round leave possible.

        Parameters
        ----------
        study : optuna.Study

        Returns
        -------
        dict
            The bound as `value`, with `reached`, `steps` and a `note`.
        """
        searches = [self._search(trials) for trials in _rounds(study.get_trials(deepcopy=False))]
        if not searches:
            raise CsoptError("The study has no complete trial with a param 't' to bound F by.")
        best = max(searches, key=lambda search: search.best()[1])
        report = best.report("the rows that the objective counts", "model that it can fit")
        report["steps"] = report.pop("fits")
        return report

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        self._raise_error_if_multi_objective(study)
        space = dict(self._sampler.infer_relative_search_space(study, trial))
        for trials in _rounds(study.get_trials(deepcopy=False)):
            space |= trials[0].distributions
        return space

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        everyone = study.get_trials(deepcopy=False)
        for trials in _rounds(everyone):
            others, values = _others(trials[0]), trials[0].distributions[_T]
            if not others or len(trials) >= self._strategy.max_fits:
                continue
            pending = self._pending(trial, everyone, trials, others, values)
            if (t := self._search(trials).next_t(self._strategy, pending)) is not None:
                held = others | {_T: _within(values, t, [*pending, *_ts(trials)])}
                return {name: value for name, value in held.items() if name in search_space}
        inner = self._sampler.infer_relative_search_space(study, trial)
        space = {name: search_space[name] for name in inner if name in search_space and name != _T}
        return self._sampler.sample_relative(study, trial, space)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        if param_name != _T:
            return self._sampler.sample_independent(study, trial, param_name, param_distribution)
        self._check_range(param_distribution)
        everyone, others = study.get_trials(deepcopy=False), _others(trial)
        trials = next((each for each in _rounds(everyone) if _others(each[0]) == others), [])
        pending = self._pending(trial, everyone, trials, others, param_distribution)
        return self._propose(trials, pending, param_distribution)

    def before_trial(self, study: Study, trial: FrozenTrial) -> None:
        self._sampler.before_trial(study, trial)

    def after_trial(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self._sampler.after_trial(study, trial, state, values)
        if values and study.direction == StudyDirection.MINIMIZE and "tp" in trial.user_attrs:
            own = self._search([trial]).best()[1] if _T in trial.params else 0.5
            if values[0] == own != 0.5:
                words = "This study minimises F. Create it with direction='maximize'."
                warnings.warn(words, CsoptWarning, stacklevel=1)
        tolerance = self._strategy.tolerance
        if tolerance is None or state != TrialState.COMPLETE or set(trial.params) != {_T}:
            return
        earlier = [each for each in study.get_trials(deepcopy=False) if _is_fit(each)]
        search = self._search([*earlier, trial])
        if search.history().bound - search.best()[1] <= tolerance + 1e-9:
            # Under ask and tell there is no loop to stop.
            with contextlib.suppress(RuntimeError):
                study.stop()

    def reseed_rng(self) -> None:
        self._sampler.reseed_rng()

    def _search(self, trials: Sequence[FrozenTrial]) -> TSearch:
        counts = [_counts(trial) for trial in trials]
        # Until a trial reports, strategies see a balanced problem.
        tp, fn, fp, tn = counts[0] if counts else (1.0, 0.0, 0.0, 1.0)
        totals = Totals(tp + fn, fp + tn, self._beta)
        fits = []
        for trial, (tp, fn, fp, tn) in zip(trials, counts, strict=True):
            if not np.allclose([tp + fn, fp + tn], [totals.positives, totals.negatives]):
                raise CsoptError(
                    f"Trials {trials[0].number} and {trial.number} counted their errors on "
                    "different rows. ConeSampler needs the same rows in every trial."
                )
            fits.append((trial.params[_T], Errors(fn, fp)))
        return TSearch(totals, tuple(fits), self._epsilon)

    def _propose(
        self, trials: Sequence[FrozenTrial], pending: list[float], values: BaseDistribution
    ) -> float:
        t = self._strategy.propose(self._search(trials).history(pending))
        return _within(values, t, [*pending, *_ts(trials)])

    def _pending(
        self,
        trial: FrozenTrial,
        everyone: Sequence[FrozenTrial],
        fitted: Sequence[FrozenTrial],
        others: Mapping[str, Any],
        values: BaseDistribution,
    ) -> list[float]:
        """The t of this round that have no result: running, failed, or about to be drawn."""
        pending, undecided = [], 0
        for other in everyone:
            if _is_fit(other) or other.number == trial.number:
                continue
            if not _others(other).items() <= others.items():
                continue
            if _T in other.params:
                pending.append(other.params[_T])
            elif other.number < trial.number and _is_about_to_ask(other, trial):
                undecided += 1
        # Workers that start together see one history, so each skips what those before it get.
        for _ in range(undecided):
            pending.append(self._propose(fitted, pending, values))
        return pending

    def _check_range(self, values: BaseDistribution) -> None:
        most = 1 + self._beta**2
        plain = isinstance(values, FloatDistribution) and values.step is None
        if not (plain and 0 <= values.low < values.high <= most):  # type: ignore[attr-defined]
            raise CsoptError(
                f"ConeSampler needs t as trial.suggest_float('t', 0, 1), without a step and "
                f"within 0 to {most:g}; got {values}."
            )


def _is_fit(trial: FrozenTrial) -> bool:
    return trial.state == TrialState.COMPLETE and _T in trial.params


def _is_about_to_ask(earlier: FrozenTrial, trial: FrozenTrial) -> bool:
    if earlier.state != TrialState.RUNNING or not (earlier.datetime_start and trial.datetime_start):
        return False
    return trial.datetime_start - earlier.datetime_start < _TIME_TO_ASK


def _others(trial: FrozenTrial) -> dict[str, Any]:
    return {name: value for name, value in trial.params.items() if name != _T}


def _ts(trials: Sequence[FrozenTrial]) -> list[float]:
    return [trial.params[_T] for trial in trials]


def _rounds(trials: Sequence[FrozenTrial]) -> list[list[FrozenTrial]]:
    """The complete trials, grouped by their other params, oldest group first."""
    rounds: dict[str, list[FrozenTrial]] = {}
    for trial in filter(_is_fit, trials):
        rounds.setdefault(repr(sorted(_others(trial).items())), []).append(trial)
    return list(rounds.values())


def _counts(trial: FrozenTrial) -> list[float]:
    if missing := [name for name in _COUNTS if name not in trial.user_attrs]:
        raise CsoptError(
            f"Trial {trial.number} lacks the user attributes {listing(missing)}, which ConeSampler "
            "steers by. End the objective with `return ConeSampler.report(trial, y_true, y_pred)`."
        )
    tp, fn, fp, tn = counts = [float(trial.user_attrs[name]) for name in _COUNTS]
    if not (all(0 <= count < np.inf for count in counts) and tp + fn > 0 and fp + tn > 0):
        raise CsoptError(
            f"Trial {trial.number} has tp, fn, fp, tn = {counts}. They must be counts, none "
            "negative, of rows among which are both positives and negatives."
        )
    return counts


def _within(values: BaseDistribution, t: float | None, taken: Sequence[float]) -> float:
    """`t` if the objective allows it, else the nearest allowed t, or else any that is free."""
    assert isinstance(values, FloatDistribution)
    if t is not None and (nearest := min(max(t, values.low), values.high)) not in taken:
        return nearest
    return widest_middle(values.low, values.high, taken) or (values.low + values.high) / 2
