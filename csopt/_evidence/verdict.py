"""The comparison with the baselines, in plain sentences."""

from collections.abc import Mapping
from typing import Any

from csopt._base import amount, decimals_for

_ROUNDING = 1e-12
_NAMES = {
    "constant": "the best constant decision",
    "cost_blind": "a model that ignores the costs",
    "cross_entropy": "cross-entropy with the cheapest decision",
    "threshold_moving": "threshold moving",
}
_NAMES_UNDER_F = _NAMES | {
    "cost_blind": "predicting the likeliest class",
    "cross_entropy": "cross-entropy with a tuned threshold",
}


def verdict(test: Mapping[str, Any], baselines: Mapping[str, Any], rows: str) -> list[str]:
    """What the model scores, then how it stands to the simplest and the strongest baseline."""
    metric = "mean_cost" if "mean_cost" in test else "f_measure"
    value, interval = amount(test[metric]), _range(test["interval"], decimals_for(test[metric], 3))
    score = f"costs {value} a row" if metric == "mean_cost" else f"has an F-measure of {value}"
    sentences = [f"On {test['n_rows']:,} {rows} the model {score}{interval}."]
    # On a tie the earlier, simpler baseline is named.
    strongest = min(baselines, key=lambda name: baselines[name]["saving"], default=None)
    for name, baseline in baselines.items():
        loses = baseline["significant"] and baseline["saving"] < 0
        if name in ("constant", strongest) or loses:
            title = (_NAMES if metric == "mean_cost" else _NAMES_UNDER_F).get(name, name)
            rank = ", the strongest baseline" if name == strongest and len(baselines) > 1 else ""
            title = f"{title} ({amount(baseline[metric])}{rank})"
            sentences.append(_comparison(title, baseline, metric))
    return sentences


def _comparison(title: str, baseline: Mapping[str, Any], metric: str) -> str:
    saving, interval = baseline["saving"], baseline["saving_interval"]
    if abs(saving) <= _ROUNDING * abs(baseline[metric]):
        return f"It does no better than {title}."
    unit, verb = (" a row", "saves") if metric == "mean_cost" else ("", "gains")
    decimals = max(decimals_for(baseline[metric], 3), decimals_for(saving, 1))
    if saving < 0 and interval:
        interval = [-interval[1], -interval[0]]
    gap = f"{abs(saving):,.{decimals}f}{unit}{_range(interval, decimals)}"
    meaning = "is more than noise" if baseline["significant"] else "may be noise"
    if saving > 0:
        return f"Against {title} it {verb} {gap}, which {meaning}."
    advice = ": prefer the baseline" if baseline["significant"] else ""
    return f"It loses to {title} by {gap}, which {meaning}{advice}."


def _range(interval: list[float] | None, decimals: int) -> str:
    if interval is None:
        return " (too few independent rows for an interval)"
    decimals = max(decimals, decimals_for(interval[1] - interval[0], 1))
    return f" (95% interval {interval[0]:z,.{decimals}f} to {interval[1]:z,.{decimals}f})"
