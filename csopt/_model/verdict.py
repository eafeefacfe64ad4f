"""The comparison with the baselines, in plain sentences."""

import math
from collections.abc import Mapping
from typing import Any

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
    value = amount(test[metric])
    score = f"costs {value} a row" if metric == "mean_cost" else f"has an F-measure of {value}"
    sentences = [f"On {test['n_rows']:,} {rows} the model {score}{_range(test['interval'])}."]
    if not baselines:
        return sentences
    # On a tie the earlier, simpler baseline is named.
    strongest = min(baselines, key=lambda name: baselines[name]["saving"])
    for name, baseline in baselines.items():
        loses = baseline["significant"] and baseline["saving"] < 0
        if name in ("constant", strongest) or loses:
            title = (_NAMES if metric == "mean_cost" else _NAMES_UNDER_F).get(name, name)
            if name == strongest and len(baselines) > 1:
                title = f"the strongest baseline, {title}"
            sentences.append(_comparison(f"{title} ({amount(baseline[metric])})", baseline, metric))
    return sentences


def amount(value: float) -> str:
    """Three significant digits, or whole units, and never an exponent."""
    if not value:
        return "0"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def _comparison(title: str, baseline: Mapping[str, Any], metric: str) -> str:
    saving, interval = baseline["saving"], baseline["saving_interval"]
    unit, verb = (" a row", "saves") if metric == "mean_cost" else ("", "gains")
    if not saving:
        return f"It does no better than {title}."
    if saving > 0:
        meaning = "which is more than noise" if baseline["significant"] else "which may be noise"
        return f"Against {title}, it {verb} {amount(saving)}{unit}{_range(interval)}, {meaning}."
    lead = f"{amount(-saving)}{unit}{_range(interval and [-interval[1], -interval[0]])}"
    meaning = (
        "is more than noise: prefer the baseline" if baseline["significant"] else "may be noise"
    )
    return f"The model loses to {title} by {lead}, which {meaning}."


def _range(interval: list[float] | None) -> str:
    if interval is None:
        return " (too few independent rows for an interval)"
    return f" (95% interval {amount(interval[0])} to {amount(interval[1])})"
