"""Wording that the terminal and the HTML report share. Everything returned is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from csopt._base.errors import listing
from csopt._base.result import Chosen, Comparison, Data, Result, Scored, ScoreKey
from csopt._base.wording import amount, counted
from csopt._data.costs.costs import Costs
from csopt._decide.goals.goal import Goal, goal_from_json
from csopt._evidence.verdict import TITLES, constant_title, distinct


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]


def number(value: float | None, like: float | None = None) -> str:
    """Three significant digits, or else as many decimals as that gives `like`."""
    if value is None:
        return "–"
    return f"{value:z,.{len(amount(like).partition('.')[2])}f}" if like else amount(value)


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def total(value: float) -> str:
    """A count or a sum of money, without decimals where it has none."""
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-9 else amount(value)


def span(interval: Sequence[float] | None, like: float | None = None) -> str:
    return " to ".join(number(end, like) for end in interval) if interval else "–"


def settings(params: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_setting(value)}" for name, value in params.items() if value is not None]


def _setting(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"


def goal_of(result: Result) -> Goal:
    return goal_from_json(result["goal"])


def metric_key(result: Result) -> ScoreKey:
    return goal_of(result).scale.key


def metric_name(result: Result) -> str:
    return goal_of(result).scale.title


def cv_score(result: Result) -> float | None:
    return result["best"].get(goal_of(result).scale.cv_key)


def data_line(data: Data) -> str:
    counts = [
        f"{name} ({n:,})" for name, n in zip(data["classes"], data["class_counts"], strict=True)
    ]
    classes = ", ".join(counts[:12]) + (f" and {len(counts) - 12} more" if counts[12:] else "")
    positive = "" if data["positive"] is None else f"; the positive class is {data['positive']}"
    size = f"{counted(data['n_rows'], 'row')}, {counted(data['n_features'], 'feature')}"
    return f"{data['name']}: {size}; classes {classes}{positive}"


def goal_lines(result: Result, limit: int = 12) -> list[str]:
    """What the search is after: the costs in words, or the measure."""
    if not goal_of(result).uses_costs:
        return [f"the highest {metric_name(result)}"]
    words = result["costs"]["words"]
    return [*words[:limit], *([f"and {len(words) - limit:,} more"] if words[limit:] else [])]


def implied_costs(result: Result, limit: int = 12) -> list[str]:
    """The costs that a measure came to, in words: the dearest mistakes, and the cheapest."""
    if goal_of(result).uses_costs:
        return []
    classes, positive = result["data"]["classes"], result["data"]["positive"]
    costs = Costs.from_json(result["costs"], None if positive is None else classes.index(positive))
    prices = np.vectorize(lambda price: float(f"{price:.3g}"))(costs.bind())
    phrases = costs.with_matrix(prices).in_words()
    ranked = [phrases[at] for at in np.argsort(-prices[prices != 0], kind="stable")]
    if len(ranked) > limit:
        ranked[limit - 2 : -1] = [f"… {len(ranked) - limit + 1:,} more, down to"]
    return ranked


def learner(trial: Chosen) -> str:
    features = trial.get("features", "plain")
    extra = "" if features == "plain" else f" and {features} features"
    return f"{trial['backend']} with {trial['loss']}{extra}"


def model_line(result: Result) -> str:
    parts = result.get("blend") or []
    if len(parts) < 2:
        return f"{learner(result['best'])} (trial {result['best']['trial']})"
    shares: dict[str, float] = {}
    for part in parts:
        shares[part["backend"]] = shares.get(part["backend"], 0) + part["share"]
    listed = [f"{share:.0%} {name}" for name, share in sorted(shares.items(), key=lambda s: -s[1])]
    return f"a blend of {len(parts)} trials ({', '.join(listed)})"


def monotone_lines(result: Result) -> list[str]:
    if not (held := result.get("monotone")):
        return []
    lines, positive = [], result["data"]["positive"]
    for direction, verb in (1, "falls"), (-1, "rises"):
        if names := [name for name, way in held["columns"].items() if way == direction]:
            lines.append(
                f"The probability of {positive} never {verb} with a rise in {listing(names)}."
            )
    if held["sat_out"]:
        lines.append(f"Backends that cannot keep that sat out: {', '.join(held['sat_out'])}.")
    return lines


def search_line(result: Result) -> str:
    search = result["search"]
    counts = search["n_complete"], search["n_pruned"], search["n_failed"]
    ends = [
        f"{n} {end}" for n, end in zip(counts, ("complete", "pruned", "failed"), strict=True) if n
    ]
    return (
        f"{counted(search['n_trials'], 'trial')} in {search['seconds']:,.0f} s: {', '.join(ends)}"
    )


def winning_loss(result: Result) -> str:
    if not (losses := result.get("losses")):
        return ""
    bregman = f"Bregman loss at R = {_setting(float(losses['R']))}"
    if goal_of(result).scale.sign * (losses["bregman"] - losses["cross_entropy"]) > 0:
        return f"The {bregman} won in validation over cross-entropy"
    return f"Cross-entropy won in validation over the {bregman}"


def loss_line(result: Result) -> str:
    """Which loss won in validation, and what came of that on the test rows."""
    if not (losses := result.get("losses")):
        return ""
    sign, tried = goal_of(result).scale.sign, [_setting(float(R)) for R in losses["tried"]]
    lead = sign * (losses["bregman"] - losses["cross_entropy"])
    like = min(abs(lead) * 100, abs(losses["bregman"])) if lead else None
    ours, plain = (number(losses[name], like) for name in ("bregman", "cross_entropy"))
    scores = (ours, plain) if lead > 0 else (plain, ours)
    line = f"{winning_loss(result)}: {' against '.join(scores)}"
    values = ", ".join(tried) if len(tried) <= 5 else f"{len(tried)} from {tried[0]} to {tried[-1]}"
    learner = f"{losses['backend']} on {losses['features']} features"
    line += f". Both are smoothed scores of {learner}. Values of R tried: {values}."
    baseline = result["baselines"].get("cross_entropy") if result["test"] else None
    if baseline and result["best"]["loss"] == "bregman" and not result.get("blend"):
        saving, interval = baseline["saving"], baseline["saving_interval"]
        line += (
            f" On the test rows, the model's lead over the best cross-entropy trial is "
            f"{number(saving, scale(result))} (95% interval {span(interval, scale(result))}): "
            f"{standing(baseline)}."
        )
    return line


def size_noun(result: Result) -> str:
    return str(result["by_size"]["param"]).removeprefix("n_")


def scale(evidence: Result) -> float | None:
    """The size that scores are rounded for. Gains and losses may cancel in the model's own."""
    key, test = metric_key(evidence), evidence["test"]
    if not test:
        return None
    others = [baseline[key] for baseline in evidence["baselines"].values()]
    return max(
        abs(test[key]), *(abs(value) / 10 for value in (0, *others, *(test["interval"] or ())))
    )


def baseline_titles(evidence: Result) -> dict[str, str]:
    """Each baseline in everyday words."""
    titles = {**TITLES, **goal_of(evidence).baseline_titles, "teacher": "its teacher"}
    baselines = evidence["baselines"]
    if (decision := baselines.get("constant", {}).get("decision")) is not None:
        titles["constant"] = constant_title(decision)
    return {name: titles.get(name, name) for name in baselines}


def shown_baselines(evidence: Result) -> dict[str, Comparison]:
    """Those that repeat neither an earlier one nor, unless the advice rests on them, the model."""
    return {
        name: baseline
        for name, baseline in distinct(evidence["baselines"], metric_key(evidence)).items()
        if name in ("incumbent", "constant") or baseline["saving_interval"] != [0, 0]
    }


def score_table(evidence: Result) -> TextTable:
    """The model beside its baselines, and what it saves against each."""
    key, test = metric_key(evidence), evidence["test"] or {}
    like, titles, baselines = scale(evidence), baseline_titles(evidence), shown_baselines(evidence)
    rows = [["the model", number(test[key], like), "", "", ""]]
    for name, baseline in baselines.items():
        saving = [saving_of(baseline, like), span(baseline["saving_interval"], like)]
        rows.append([titles[name], number(baseline[key], like), *saving, standing(baseline)])
    gain = "Gain" if goal_of(evidence).scale.rises else "Saving"
    header = ["", metric_name(evidence), gain, "95% interval", "The model is"]
    if any("recall" in baseline for baseline in baselines.values()):
        header += ["Precision", "Recall"]
        scored: list[Scored] = [test, *baselines.values()]
        for row, scores in zip(rows, scored, strict=True):
            row += [number(scores["precision"], 0.1), number(scores["recall"], 0.1)]
    return TextTable(header, rows)


def slice_tables(evidence: Result, titles: Mapping[str, str], limit: int = 15) -> list[TextTable]:
    """For each column, its largest slices and any where the model loses. `titles` name rivals."""
    key, like, tables = metric_key(evidence), scale(evidence), []
    for column, found in groupby(evidence.get("slices", ()), lambda one: one["column"]):
        if len(slices := list(found)) < 2:
            continue
        least = sorted(one["n_rows"] for one in slices)[-limit:][0]
        against = f"Saving against {titles.get(slices[0].get('against', ''), '–')}"
        rows = [
            [
                one["value"],
                total(one["n_rows"]),
                number(one[key], like),
                number(one.get("saving"), like),
                span(one.get("saving_interval"), like),
                f"loses to {one['loses_to']['rival']}" if one["loses_to"] else "",
            ]
            for one in slices
            if one["n_rows"] >= least or one["loses_to"]
        ]
        tables.append(
            TextTable([column, "Rows", metric_name(evidence), against, "95% interval", ""], rows)
        )
    return tables


def impact_tables(slices: Sequence[Mapping[str, Any]]) -> list[TextTable]:
    """For each column, how often each of its slices gets the favourable decision."""
    tables = []
    for column, found in groupby(slices, lambda one: one["column"]):
        own = list(found)
        if (favourable := own[0].get("favourable")) is None:
            continue
        rows = [
            [
                one["value"],
                total(one["n_rows"] + one.get("n_unlabelled", 0)),
                percent(one["shares"][str(favourable)]),
                number(one["impact_ratio"], 1.0),
                "the best treated"
                if one["value"] == one["best_treated"]
                else span(one["impact_ratio_interval"], 1.0),
            ]
            for one in own
        ]
        header = [column, "Rows", f"Decided {favourable}", "Impact ratio", "95% interval"]
        tables.append(TextTable(header, rows))
    return tables


def headline_baselines(result: Result) -> dict[str, Comparison]:
    """The simplest baseline and the strongest, by their titles."""
    baselines = result["baselines"] if result["test"] else {}
    if not baselines:
        return {}
    simple = [name for name in baselines if name != "teacher"]
    strongest = min(simple, key=lambda name: baselines[name]["saving"])
    named = baseline_titles(result)
    titles = {name: title for name, title in named.items() if name in ("incumbent", "constant")}
    if "incumbent" not in baselines:
        titles.setdefault(strongest, "the strongest baseline")
    titles["teacher"] = "its teacher"
    tiles = {title: baselines[name] for name, title in titles.items() if name in baselines}
    if not (keys := result.get("keys")):
        return tiles
    against = titles[keys["against"]]
    lower, higher = keys["savings"]
    lower = baselines[keys["against"]] if lower["keys"] == "new" else lower
    kinds = (f"{against}, for {one['keys']} {keys['column']}" for one in keys["savings"])
    return dict(zip(kinds, (lower, higher), strict=True))


def saving_of(baseline: Comparison, like: float | None) -> str:
    """A range, where outcomes are missing."""
    ends = baseline.get("saving_range")
    return span(ends, like) if ends else number(baseline["saving"], like)


def standing(baseline: Comparison) -> str:
    if baseline.get("n_unknown") and not baseline["significant"]:
        return "unknown"
    if baseline.get("in_doubt"):
        return "in doubt"
    if not baseline["significant"]:
        return "within noise" if baseline["saving"] else "level"
    return "better" if baseline["saving"] > 0 else "worse"


def ranked(results: Mapping[Path, Result]) -> list[dict[Path, Result]]:
    """Runs that can be compared, group by group, in the order of their validation scores.

    Ranking by the test rows would turn them into one more validation set.
    """
    groups: dict[str, dict[Path, Result]] = {}
    for folder, result in results.items():
        prices = result["costs"]["matrix"] if goal_of(result).uses_costs else None
        # Runs that leave out different columns of one table stand together.
        table = result["data"].get("labels_fingerprint") or result["data"]["fingerprint"]
        data = [table, result["data"]["classes"], result["data"]["positive"]]
        problem = repr((data, metric_name(result), prices))
        groups.setdefault(problem, {})[folder] = result

    def loss(item: tuple[Path, Result]) -> float:
        return (cv_score(item[1]) or 0.0) * -goal_of(item[1]).scale.sign

    return [dict(sorted(group.items(), key=loss)) for group in groups.values()]


def comparison_row(result: Result, behind: Comparison | None) -> list[str]:
    key, test = metric_key(result), result.get("test") or {}
    constant = (result.get("baselines") or {}).get("constant", {}) if test else {}
    like = scale(result)
    return [
        learner(result["best"]),
        number(cv_score(result)),
        number(test.get(key), like),
        span(test.get("interval"), like),
        number(constant.get(key), like),
        f"{number(behind['saving'], like)} ({span(behind['saving_interval'], like)})"
        if behind
        else "",
    ]


COMPARISON_HEADER = [
    "Best trial",
    "Validation",
    "Test",
    "95% interval",
    "Constant",
    "Behind the first",
]
