"""The comparison with the baselines, in plain sentences."""

import math
import re
from collections.abc import Mapping

from csopt._base.math.labels import Label
from csopt._base.records import Scale
from csopt._base.result import Comparison, Test
from csopt._base.wording import CUT_SHORT, amount, decimals_for
from csopt._decide.goals.goal import Goal

_ROUNDING = 1e-12
TITLES = {
    "incumbent": "today's rule",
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
    target: str,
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
    for name, baseline in baselines.items():
        loses = baseline["significant"] and baseline["saving"] < 0
        if name in ("incumbent", "constant", "rows_alone", "untaught", strongest) or loses:
            rank = ", the strongest baseline" if name == strongest and len(baselines) > 1 else ""
            title = f"{titles.get(name, name)} ({amount(baseline[key])}{rank})"
            if name == "constant":
                title += f", {constant_title(baseline['decision'], target)},"
            sentence = comparison_in_words(title, baseline, goal.scale, _advice(name) * advises)
            if name == "incumbent":
                sentences.insert(0, re.sub(r"^It| it(?= )", _named, sentence, count=1))
            else:
                sentences.append(sentence)
        if other := baseline.get("best_on_these_rows"):
            title = constant_title(other["decision"], target)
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


def constant_title(decision: Label, target: str) -> str:
    return f"deciding {target} = {decision} for every row"


def _advice(name: str) -> str:
    if name == "incumbent":
        return ": keep it"
    if name == "rows_alone":
        return ": train without dataset.entity"
    return f": prefer the baseline, which `csopt baseline RUN {name} -o MODEL` saves"


def _named(pronoun: re.Match[str]) -> str:
    return "The model" if pronoun[0] == "It" else " the model"


def comparison_in_words(
    title: str, baseline: Comparison, scale: Scale, advice: str = "", price_of: str = ""
) -> str:
    saving, interval = baseline["saving"], baseline["saving_interval"]
    if abs(saving) <= _ROUNDING * abs(baseline[scale.key]):
        return f"It does no better than {title.rstrip(',')}."
    unit, verb = ("", "gains") if scale.rises else (" a row", "saves")
    decimals = max(decimals_for(baseline[scale.key], 3), decimals_for(saving, 1))
    if saving < 0 and interval:
        interval = [-interval[1], -interval[0]]
    gap = f"{abs(saving):,.{decimals}f}{unit}{interval_in_words(interval, decimals)}"
    if "saving_per_year" in baseline:
        ends = baseline["saving_per_year_interval"]
        ends = ends and sorted(math.copysign(1, saving) * end for end in ends)
        gap += f", or {abs(baseline['saving_per_year']):,.0f} a year{interval_in_words(ends, 0)}"
    meaning = "is more than noise" if baseline["significant"] else "may be noise"
    if baseline["in_doubt"]:
        return f"Against {title} it seems to gain {gap}, but that cannot be trusted."
    if saving > 0:
        return f"Against {title} it {verb} {gap}, which {meaning}."
    if price_of:
        return f"The price of {price_of} beside {title} is {gap}, which {meaning}."
    advice *= baseline["significant"]
    return f"It loses to {title} by {gap}, which {meaning}{advice}."


def interval_in_words(interval: list[float] | None, decimals: int) -> str:
    if interval is None:
        return " (too few independent rows for an interval)"
    decimals = max(decimals, decimals_for(interval[1] - interval[0], 1))
    return f" (95% interval {interval[0]:z,.{decimals}f} to {interval[1]:z,.{decimals}f})"
