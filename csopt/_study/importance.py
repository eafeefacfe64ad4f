"""Which params mattered to a search."""

import warnings

import optuna
from optuna.importance import PedAnovaImportanceEvaluator

from csopt._study.sampler import plain_name

_FEWEST_TRIALS = 5


def param_importances(study: optuna.Study) -> dict[str, float]:
    """Shares that sum to one, largest first; empty when the trials are too few to tell."""
    try:
        trials = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        if len(trials) < _FEWEST_TRIALS:
            return {}
        with warnings.catch_warnings(action="ignore"):
            scores = PedAnovaImportanceEvaluator(target_quantile=0.25).evaluate(study)
    except Exception:  # noqa: BLE001 - a chart is not worth a finished search.
        return {}
    total = sum(scores.values())
    ranked = sorted(scores.items(), key=lambda item: (-item[1], item[0]))
    return {plain_name(name): score / total for name, score in ranked if score > 1e-9}
