"""The comparison with the baselines, in plain sentences."""

import math
from collections.abc import Mapping

from csopt._base.math.labels import Label
from csopt._base.records import Scale
from csopt._base.result import Comparison, ScoreKey, Test
from csopt._base.wording import CUT_SHORT, amount, decimals_for
from csopt._decide.goals.goal import Goal

_ROUNDING = 1e-12
TODAY = "today's rule"
TITLES = {
    "incumbent": TODAY,
    "constant": "the best constant decision",
    "threshold_moving": "threshold moving",
    "rows_alone": "the rows alone, without the past",
    "untaught": "the same learner without a teacher",
}


def verdict(
    goal: Goal,
    test: Test,
    baselines: Mapping[str, Comparison],
    rows: str,
    advises: bool = True,
) -> list[str]:
    """What the model scores, then how it stands to the simplest and the strongest baseline."""
    key, titles = goal.scale.key, {**TITLES, **goal.baseline_titles}
    score, interval = (
        amount(test[key]),
        interval_in_words(test["interval"], decimals_for(test[key], 3)),
    )
    sentences = [f"On {test['n_rows']:,} {rows} the model {goal.in_words(score, interval)}."]
    sentences += goal.remarks(test)
    teacher = baselines.get("teacher")
    baselines = {name: baseline for name, baseline in baselines.items() if name != "teacher"}
    # On a tie the earlier, simpler baseline is named.
    strongest = min(baselines, key=lambda name: baselines[name]["saving"], default=None)
    shown = distinct(baselines, key)
    for name, baseline in baselines.items():
        loses = name in shown and baseline["significant"] and baseline["saving"] < 0
        if name in ("incumbent", "constant", "rows_alone", "untaught", strongest) or loses:
            title, about = titles.get(name, name), [amount(baseline[key])]
            if name == "constant":
                title, about = constant_title(baseline["decision"]), [*about, title]
            about += ["the strongest baseline"] * (name == strongest and len(baselines) > 1)
            is_today = name == "incumbent"
            sentence = comparison_in_words(
                f"{title} ({', '.join(about)})",
                baseline,
                goal.scale,
                subject="the model" if is_today else "it",
                advice=_advice(name) * advises,
                yearly=name == next(iter(baselines)),
            )
            sentences.insert(0 if is_today else len(sentences), sentence)
        if other := baseline.get("best_on_these_rows"):
            title = constant_title(other["decision"])
            sentences.append(f"On these rows another constant does better: {title}.")
            sentences.append(comparison_in_words(f"that ({amount(other[key])})", other, goal.scale))
    if cut_short := [
        titles.get(n, n) for n, baseline in baselines.items() if was_cut_short(baseline)
    ]:
        sentences.append(
            f"Time ran out while training {', '.join(cut_short)}, so a gain there proves nothing. "
            "Raise search.timeout."
        )
    if teacher:
        title = f"its teacher ({amount(teacher[key])})"
        price = "a small model" if "untaught" in baselines else "readability"
        sentences.append(comparison_in_words(title, teacher, goal.scale, price_of=price))
    return sentences


def was_cut_short(baseline: Comparison) -> bool:
    return CUT_SHORT in baseline["description"]


def distinct(baselines: Mapping[str, Comparison], key: ScoreKey) -> dict[str, Comparison]:
    """Without those that repeat an earlier one, as equal figures on the same resamples show."""
    first: dict[str, str] = {}
    for name, baseline in baselines.items():
        first.setdefault(repr((baseline[key], baseline["saving_interval"])), name)
    return {name: baselines[name] for name in first.values()}


def constant_title(decision: Label) -> str:
    return f"always deciding {decision}"


def _advice(name: str) -> str:
    if name == "incumbent":
        return ": keep it"
    if name == "rows_alone":
        return ": train without dataset.entity"
    return f": prefer the baseline, which `csopt baseline RUN {name} -o MODEL` saves"


def comparison_in_words(
    title: str,
    baseline: Comparison,
    scale: Scale,
    *,
    subject: str = "it",
    advice: str = "",
    price_of: str = "",
    yearly: bool = False,
) -> str:
    saving, interval = baseline["saving"], baseline["saving_interval"]
    if abs(saving) <= _ROUNDING * abs(baseline[scale.key]):
        return f"{subject.capitalize()} does no better than {title}."
    unit, verb = ("", "gains") if scale.rises else (" a row", "saves")
    decimals = max(decimals_for(baseline[scale.key], 3), decimals_for(saving, 1))
    if saving < 0 and interval:
        interval = [-interval[1], -interval[0]]
    gap = f"{abs(saving):,.{decimals}f}{unit}{interval_in_words(interval, decimals)}"
    if yearly and "saving_per_year" in baseline:
        ends = baseline["saving_per_year_interval"]
        ends = ends and sorted(math.copysign(1, saving) * end for end in ends)
        gap += f", or {abs(baseline['saving_per_year']):,.0f} a year{interval_in_words(ends, 0)}"
    meaning = "is more than noise" if baseline["significant"] else "may be noise"
    if baseline["in_doubt"]:
        return f"Against {title} {subject} seems to gain {gap}, but that cannot be trusted."
    if saving > 0:
        return f"Against {title} {subject} {verb} {gap}, which {meaning}."
    if price_of:
        return f"The price of {price_of} beside {title} is {gap}, which {meaning}."
    advice *= baseline["significant"]
    return f"{subject.capitalize()} loses to {title} by {gap}, which {meaning}{advice}."


def interval_in_words(interval: list[float] | None, decimals: int) -> str:
    if interval is None:
        return " (too few independent rows for an interval)"
    decimals = max(decimals, decimals_for(interval[1] - interval[0], 1))
    return f" (95% interval {interval[0]:z,.{decimals}f} to {interval[1]:z,.{decimals}f})"
