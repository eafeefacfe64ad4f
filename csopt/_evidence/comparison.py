"""A model beside its baselines on labelled rows that none of them has seen."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from csopt._base.errors import CsoptError
from csopt._base.math.costs import confusion
from csopt._base.math.labels import Label
from csopt._base.math.smoothing import log_loss
from csopt._base.result import Comparison, Result, Scored, Test
from csopt._base.spec import DecideSpec, ReportSpec
from csopt._data.costs.costs import Costs
from csopt._data.table.bands import slice_rows
from csopt._data.table.dataset import Dataset
from csopt._data.table.repeats import Repeats
from csopt._decide.goals.cost import LeastCost
from csopt._decide.goals.goal import Goal
from csopt._decide.policy import Batch, Policy, exploring_in_words
from csopt._evidence.baselines import baseline_decisions
from csopt._evidence.doubts import absent_classes, without_repeats
from csopt._evidence.paired import Bootstrap, PairedComparison
from csopt._evidence.slices import Everyone, Slicer, failures_in_words
from csopt._evidence.today import better_constant, constants, per_year, swap_set
from csopt._evidence.unknown_outcomes import (
    effective_rows,
    has_every_outcome,
    saving_on_all_rows,
    unknowns_in_words,
)
from csopt._evidence.verdict import TODAY, constant_title, verdict, was_cut_short
from csopt._model.applying import policy_for, priced
from csopt._model.fitted import Fitted
from csopt._model.impact import favourable_decision, with_impact
from csopt.protocols import Array


def judge(
    model: Fitted,
    data: Dataset,
    seed: int,
    per: Array | None = None,
    *,
    table: Costs | None = None,
    decide: DecideSpec | None = None,
    rows: str = "test rows",
    doubts: Sequence[str] = (),
    repeats: Repeats | None = None,
    report: ReportSpec | None = None,
    everyone: Everyone | None = None,
    advises: bool = True,
) -> tuple[Result, dict[str, Array]]:
    """The result's `test`, `baselines`, `verdict` and `decide`, and the arrays behind them.

    `table` is given where `data.costs` are new ones; any model is then judged by its cost.
    `per` holds each row's group under a capacity. `doubts` are reasons to distrust a saving.
    Shares of decisions are those of `everyone`, if some rows have no label.
    Unless it `advises`, a loss to a baseline is stated without a call to prefer that.
    """
    goal = model.goal if table is None else LeastCost()
    costs = data.costs if goal.uses_costs else model.pricing.bind()
    pricing = table or model.pricing
    expected = decided_by(model, data, table)
    batch = Batch(model.predictor.proba(data.features), expected, per)
    spec = model.limits.overlaid(decide or DecideSpec())
    policy = policy_for(model, spec, pricing, expected, [batch])
    decided = policy.decide(batch)
    paired = PairedComparison(
        goal, replace(data, costs=costs), decided.decisions, Bootstrap(data, seed)
    )
    counts, money = confusion(data.labels, decided.decisions, costs, data.weights)
    test: Test = {
        "n_rows": len(data),
        **paired.own(),
        **goal.figures(paired.rows, decided.decisions, paired.bootstrap.units),
        "log_loss": log_loss(decided.proba, data.labels, data.weights),
        "confusion": {"counts": counts.tolist(), "cost": money.tolist()},
    }
    test |= _precision_and_recall(model, policy, goal, counts)
    report = report or ReportSpec()
    by_baseline = dict(baseline_decisions(model, data, batch, policy, seed))
    descriptions = {name: baseline.description for name, baseline in model.baselines.items()}
    if (rule := model.incumbent) and rule.column in getattr(data.beside, "columns", ()):
        by_baseline = {
            "incumbent": rule.decide(data, model.schema, model.target, pricing),
            **by_baseline,
        }
        descriptions["incumbent"] = rule.in_words(pricing.decisions)
    baselines: dict[str, Comparison] = {
        name: paired.against(decisions) | {"description": descriptions[name]}
        for name, decisions in by_baseline.items()
    }
    # A constant breaks a limit, so the model need not beat it.
    free = {} if policy.settings.is_limited else constants(paired, pricing.decisions)
    if "constant" in by_baseline:
        baselines["constant"] |= {
            "decision": pricing.decisions[np.bincount(by_baseline["constant"]).argmax()],
            "best_on_these_rows": better_constant(paired, by_baseline["constant"], free),
        }
    everyone = everyone or Everyone(data, decided.decisions, decided.proba, policy.settings.right)
    if "incumbent" in by_baseline:
        baselines["incumbent"] |= _against_today(model, pricing, paired, everyone)
    known = {
        name: made for name, made in by_baseline.items() if not baselines[name].get("n_unknown")
    }
    for name in known if report.volume and goal.uses_costs else ():
        baselines[name] |= per_year(baselines[name], report.volume or 0)
    in_slices = {name: made for name, made in known.items() if has_every_outcome(baselines[name])}
    slices = slices_of(model, pricing, paired, everyone, in_slices, free, report, seed)
    for name, decisions in by_baseline.items() if policy.settings.floors else ():
        counts = confusion(data.labels, decisions, costs, data.weights)[0]
        baselines[name] |= _precision_and_recall(model, policy, goal, counts)
    doubts = [*doubts, *absent_classes(data, model.pricing.classes, rows)]
    if len(np.unique(data.labels)) < 2:
        test["interval"] = None
    if repeats is not None and repeats.twinned.any() and "constant" in by_baseline:
        test["without_repeats"], doubt = without_repeats(paired, by_baseline["constant"], repeats)
        doubts += doubt
    for baseline in baselines.values():
        is_win = baseline["significant"] and baseline["saving"] > 0
        baseline["in_doubt"] = is_win and (bool(doubts) or was_cut_short(baseline))
        baseline["significant"] &= not baseline["in_doubt"]
    evidence: Result = {
        "goal": goal.to_json(),
        "test": test,
        "baselines": baselines,
        "slices": slices,
        "verdict": unknowns_in_words(baselines.get("incumbent", {}), "The model", TODAY, pricing)
        + verdict(goal, test, {name: baselines[name] for name in known}, rows, advises)
        + doubts
        + failures_in_words(slices, goal.scale)
        + _caveats(policy, test, by_baseline, everyone)
        + _of_exploring(policy, batch, data, everyone),
        "decide": {"notes": policy.notes, "warnings": policy.warnings},
        "doubts": doubts,
    }
    arrays = {"proba": decided.proba, "labels": data.labels, "costs": costs}
    arrays |= {"decisions": decided.decisions, "units": paired.bootstrap.units}
    arrays |= {"expected": expected} if pricing.outcome else {}
    return evidence, arrays if data.weights is None else arrays | {"weights": data.weights}


def with_unlabelled(
    model: Fitted,
    parts: Sequence[Dataset],
    per: Array | None = None,
    table: Costs | None = None,
    decide: DecideSpec | None = None,
) -> Everyone:
    """The labelled rows and then the others, decided as one batch, which `per` covers."""

    def joined(name: str) -> Array | None:
        arrays = [getattr(part, name) for part in parts]
        return None if any(each is None for each in arrays) else np.concatenate(arrays)

    each = [decided_by(model, part, table) for part in parts]
    costs = each[0] if each[0].ndim == 2 else np.concatenate(each)
    proba = np.concatenate([model.predictor.proba(part.features) for part in parts])
    batch, spec = Batch(proba, costs, per), model.limits.overlaid(decide or DecideSpec())
    policy = policy_for(model, spec, table or model.pricing, costs, [batch])
    decided = policy.decide(batch)
    names, blank = joined("group_names"), np.zeros(len(proba), int)
    groups = None if names is None else pd.factorize(names)[0]
    beside = None if parts[0].beside is None else pd.concat([part.beside for part in parts])
    weights, chances = joined("weights"), joined("propensity")
    if weights is not None and chances is not None:
        # Here the rows that a labelled one stood in for count for themselves.
        weights[: len(parts[0])] *= chances[: len(parts[0])]
    rows = Dataset(blank, blank, costs, weights, groups, joined("times"), beside=beside)
    return Everyone(rows, decided.decisions, decided.proba, policy.settings.right, chances)


def _against_today(
    model: Fitted, pricing: Costs, paired: PairedComparison, everyone: Everyone
) -> Comparison:
    """The swap set and, if some of it has no label, the saving on all the rows."""
    assert model.incumbent is not None
    decide = partial(
        model.incumbent.decide, schema=model.schema, target=model.target, costs=pricing
    )
    today = decide(paired.rows)
    # Where the rule has not decided the rows without a label either, it did not hide them.
    with suppress(CsoptError):
        of_all = decide(everyone.rows)
        if (of_all != everyone.decisions)[len(today) :].any():
            swaps = swap_set(paired, of_all, pricing, everyone.decisions)
            return saving_on_all_rows(paired, everyone, of_all) | {"swap_set": swaps}
    return {"swap_set": swap_set(paired, today, pricing)}


def _of_exploring(policy: Policy, batch: Batch, data: Dataset, everyone: Everyone) -> list[str]:
    sentences = []
    if data.propensity is not None and data.weights is not None:
        sentences.append(
            "Each row counts as 1 over its propensity, which makes them worth "
            f"{effective_rows(data.weights):,.0f} rows of equal weight."
        )
    elif n_others := len(everyone.rows) - len(data):
        sentences.append(
            f"Costs are those of the labelled rows, and may not hold for the {n_others:,} others."
        )
    if share := policy.settings.explore:
        price = policy.decide(replace(batch, draws=np.ones((len(data), 1)))).price
        sentences.append(
            f"{exploring_in_words(share, price, len(data))} The figures leave that out."
        )
    return sentences


def decided_by(model: Fitted, data: Dataset, table: Costs | None) -> Array:
    """The costs that are known when the rows are decided."""
    pricing = table or model.pricing
    if pricing.outcome:
        return priced(model, pricing, data.beside, data.features)
    return data.costs if table is not None or model.goal.uses_costs else model.pricing.bind()


def slices_of(
    model: Fitted,
    pricing: Costs,
    paired: PairedComparison,
    everyone: Everyone,
    baselines: Mapping[str, Array],
    free: Mapping[Label, Array],
    report: ReportSpec,
    seed: int,
    today: str = TODAY,
) -> list[dict[str, Any]]:
    """By the columns asked for, and by period if the rows have times. `today` is the incumbent."""
    cells, positive, right = everyone.rows.beside, model.target.positive, everyone.right
    wanted = dict.fromkeys([model.schema.roles.get("time"), *(report.by or ())])
    names = [name for name in wanted if cells is not None and name in cells]
    titles = {constant_title(name): made for name, made in free.items()}
    by_baseline = titles if paired.goal.uses_costs else {}
    if "incumbent" in baselines:
        by_baseline[today] = baselines["incumbent"]
    known = [(name, baselines[name]) for name in ("incumbent", "constant") if name in baselines]
    flag = None if positive is None else (positive, right[positive])
    decisions, proba = pricing.decisions, everyone.proba[: len(paired.rows)]
    slicer = Slicer(
        paired, proba, decisions, flag, right, next(iter(known), None), by_baseline, everyone, seed
    )
    found = slicer.slices(
        {str(name): slice_rows(cells[name], model.schema.style) for name in names}
    )
    favourable = favourable_decision(model, pricing, right, report.favourable)
    # Periods are no groups of people, unless they were asked for.
    return [
        one
        for column, own in groupby(found, lambda one: one["column"])
        for one in with_impact(list(own), favourable if column in (report.by or ()) else None)
    ]


def _precision_and_recall(model: Fitted, policy: Policy, goal: Goal, counts: Array) -> Scored:
    """For the class of a floor, the classes that the goal counts, or else the positive class."""
    if floors := policy.settings.floors:
        labels, decisions = [floors.label], [floors.decision]
    elif counted := goal.counted_classes():
        labels = decisions = counted
    elif model.target.positive is not None:
        labels = [model.target.positive]
        decisions = [policy.settings.right[model.target.positive]]
    else:
        return {}
    found = counts[labels, decisions].sum()
    totals = counts[:, decisions].sum(), counts[labels].sum()
    precision, recall = (float(found / total) if total else None for total in totals)
    return {"precision": precision, "recall": recall}


def _caveats(
    policy: Policy, test: Test, by_baseline: Collection[str], everyone: Everyone
) -> list[str]:
    settings, caveats = policy.settings, list(policy.notes)
    if settings.floors:
        rates = [f"{name} is {test[name]:.3g}" for name in ("recall", "precision") if test[name]]
        caveats.append(f"Here {' and '.join(rates) or 'no row of the class is found'}.")
    if settings.share is not None:
        given = np.average(everyone.decisions == settings.limited, weights=everyone.rows.weights)
        caveats.append(f"Here {given:.1%} of the rows get it.")
    limits = {"floor": settings.floors, "share": settings.share, "capacity": settings.capacity}
    if by_baseline and (kept := [name for name, limit in limits.items() if limit is not None]):
        caveats.append(f"The baselines keep to the same {' and '.join(kept)}.")
    return caveats
