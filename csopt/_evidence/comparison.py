"""A model beside its baselines on labelled rows that none of them has seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from csopt._base import DecideSpec
from csopt._costs import Costs
from csopt._decide import Batch, Policy, Shortlist, group_numbers, next_best
from csopt._evidence.contest import Contest
from csopt._evidence.doubts import absent_classes, without_repeats
from csopt._evidence.intervals import Bootstrap
from csopt._evidence.verdict import verdict
from csopt._goals import Goal, LeastCost
from csopt._math import log_loss, paid
from csopt._model import Fitted, policy_for
from csopt._table import Dataset, Repeats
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
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The result's `test`, `baselines`, `verdict` and `decide`, and the arrays behind them.

    `table` is given where `data.costs` are new ones; any model is then judged by its cost.
    `per` holds each row's group under a capacity. `doubts` are reasons to distrust a saving.
    """
    goal = model.goal if table is None else LeastCost()
    costs = data.costs if goal.uses_costs else model.pricing.bind()
    batch = Batch(model.predictor.proba(data.features), costs, per)
    spec = model.limits.overlaid(decide or DecideSpec())
    policy = policy_for(model, spec, table or model.pricing, costs, [batch])
    decided = policy.decide(batch)
    contest = Contest(goal, replace(data, costs=costs), decided.decisions, Bootstrap(data, seed))
    test = {
        "n_rows": len(data),
        **contest.own(),
        "log_loss": log_loss(decided.proba, data.labels, data.weights),
        **_confusion(data, costs, decided.decisions),
    }
    test |= _precision_and_recall(model, policy, goal, np.array(test["confusion"]["counts"]))
    rivals = dict(_baseline_decisions(model, data, batch, policy, seed))
    baselines: dict[str, dict[str, Any]] = {
        name: contest.against(decisions) | {"description": model.baselines[name].description}
        for name, decisions in rivals.items()
    }
    doubts = [*doubts, *absent_classes(data, model.pricing.classes, rows)]
    if len(np.unique(data.labels)) < 2:
        test["interval"] = None
    if repeats is not None and repeats.twinned.any() and "constant" in rivals:
        test["without_repeats"], doubt = without_repeats(contest, rivals["constant"], repeats)
        doubts += doubt
    for baseline in baselines.values():
        baseline["in_doubt"] = bool(doubts) and baseline["significant"] and baseline["saving"] > 0
        baseline["significant"] &= not baseline["in_doubt"]
    evidence = {
        "goal": goal.to_json(),
        "test": test,
        "baselines": baselines,
        "verdict": verdict(goal, test, baselines, rows) + doubts + _caveats(policy, bool(rivals)),
        "decide": {"notes": policy.notes, "warnings": policy.warnings},
        "doubts": doubts,
    }
    arrays = {"proba": decided.proba, "labels": data.labels, "costs": costs}
    arrays |= {"decisions": decided.decisions}
    return evidence, arrays if data.weights is None else arrays | {"weights": data.weights}


def _confusion(data: Dataset, costs: Array, decisions: Array) -> dict[str, Any]:
    """Rows and money by true class and decision; a row counts as often as its weight says."""
    shape = costs.shape[-2:]
    cells = np.ravel_multi_index((data.labels, decisions), shape)
    money = paid(data.labels, decisions, costs) * (1 if data.weights is None else data.weights)
    totals = {"counts": data.weights, "cost": money}
    return {
        "confusion": {
            name: np.bincount(cells, amounts, shape[0] * shape[1]).reshape(shape).tolist()
            for name, amounts in totals.items()
        }
    }


def _precision_and_recall(
    model: Fitted, policy: Policy, goal: Goal, counts: Array
) -> dict[str, float | None]:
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
    totals = {"precision": counts[:, decisions].sum(), "recall": counts[labels].sum()}
    return {name: float(found / total) if total else None for name, total in totals.items()}


def _baseline_decisions(
    model: Fitted, data: Dataset, batch: Batch, policy: Policy, seed: int
) -> Iterator[tuple[str, Array]]:
    """Each baseline under the costs, the class balance and the capacity that the model has."""
    known = {id(model.predictor): batch.proba}
    for name, baseline in model.baselines.items():
        if baseline.predictor is None:
            aversion = np.tile(_constant(model, baseline.decision, batch, policy), (len(data), 1))
        else:
            if id(baseline.predictor) not in known:
                known[id(baseline.predictor)] = baseline.predictor.proba(data.features)
            if policy.table != model.pricing:
                baseline = replace(baseline, costs=None)
            proba = policy.rebalanced(known[id(baseline.predictor)])
            aversion = baseline.aversion(proba, batch.costs)
        yield name, _within_capacity(aversion, batch, policy, seed)


def _constant(model: Fitted, decision: int | None, batch: Batch, policy: Policy) -> Array:
    """What each decision is expected to cost, knowing the class balance and no labels."""
    priors = policy.priors
    if priors is None:
        n_classes = len(model.pricing.classes)
        priors = model.validation.priors if model.validation else np.full(n_classes, 1 / n_classes)
    aversion = priors @ (batch.costs if batch.costs.ndim == 2 else batch.costs.mean(axis=0))
    if policy.table == model.pricing and (policy.priors is None or not model.goal.uses_costs):
        aversion[decision] = aversion.min() - 1
    return aversion


def _within_capacity(aversion: Array, batch: Batch, policy: Policy, seed: int) -> Array:
    decisions, settings = aversion.argmin(axis=1), policy.settings
    if settings.capacity is None:
        return decisions
    # Ties are broken by chance: a file sorted by label must not help the constant decision.
    rows = np.random.default_rng([seed, 3]).permutation(
        np.flatnonzero(decisions == settings.limited)
    )
    decisions[rows], savings = next_best(aversion[rows], settings.limited)
    shortlist = Shortlist(settings.capacity)
    shortlist.offer(np.arange(len(rows)), savings, group_numbers(batch, {})[rows])
    decisions[rows[shortlist.admitted()]] = settings.limited
    return decisions


def _caveats(policy: Policy, has_baselines: bool) -> list[str]:
    caveats = list(policy.notes)
    if has_baselines and policy.settings.capacity is not None:
        caveats.append("The baselines keep to the same capacity.")
    if has_baselines and policy.settings.floors:
        caveats.append("The baselines are not held to the floor, which has its price.")
    return caveats
