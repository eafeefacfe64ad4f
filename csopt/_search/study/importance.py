"""Which params mattered to a search."""

import inspect
import warnings

import optuna

from csopt._search.study.sampler import plain_name

_FEWEST_TRIALS = 5
_BEST_SHARE = 0.25


def param_importances(study: optuna.Study) -> dict[str, float]:
    """Shares that sum to one, largest first; empty when the trials are too few to tell."""
    try:
        trials = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        if len(trials) < _FEWEST_TRIALS:
            return {}
        with warnings.catch_warnings(action="ignore"):
            scores = _scores(study, {name for trial in trials for name in trial.params})
    except Exception:  # noqa: BLE001 - a chart is not worth a finished search.
        return {}
    total = sum(scores.values())
    ranked = sorted(scores.items(), key=lambda item: (-item[1], item[0]))
    return {plain_name(name): score / total for name, score in ranked if score > 1e-9}


def _scores(study: optuna.Study, names: set[str]) -> dict[str, float]:
    # Only now, since it imports scikit-learn, which takes a second.
    from optuna.importance import PedAnovaImportanceEvaluator

    if "target_quantile" in inspect.signature(PedAnovaImportanceEvaluator).parameters:
        evaluator = PedAnovaImportanceEvaluator(target_quantile=_BEST_SHARE)
    else:
        evaluator = PedAnovaImportanceEvaluator(baseline_quantile=_BEST_SHARE)  # type: ignore[call-arg]
    if int(optuna.__version__.partition(".")[0]) >= 5:
        return evaluator.evaluate(study)
    # Optuna 4 leaves out the params that some trials lack, unless asked for one at a time.
    return {name: evaluator.evaluate(study, [name]).get(name, 0.0) for name in names}
