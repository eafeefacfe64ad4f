"""A model beside its baselines on labelled rows that none of them has seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csopt._base import DecideSpec
from csopt._costs import CostTable
from csopt._decide import Batch, Policy, Shortlist, group_numbers, next_best, overlaid
from csopt._evidence.intervals import Bootstrap
from csopt._evidence.verdict import verdict
from csopt._math import log_loss, paid
from csopt._model import DecisionModel, policy_for
from csopt._table import Dataset
from csopt.protocols import Array


@dataclass(frozen=True)
class _Measure:
    """A mean cost or an F-measure: either is one sum over the rows divided by another."""

    labels: Array
    costs: Array
    background: int | None
    beta: float

    @property
    def name(self) -> str:
        return "mean_cost" if self.background is None else "f_measure"

    def terms(self, decisions: Array) -> tuple[Array, Array]:
        if self.background is None:
            return paid(self.labels, decisions, self.costs), np.ones(len(decisions))
        real, flagged = self.labels != self.background, decisions != self.background
        found = real & (decisions == self.labels)
        return (1 + self.beta**2) * found, self.beta**2 * real + flagged

    def saving(self, own: Any, other: Any) -> Any:
        return other - own if self.background is None else own - other


def judge(
    model: DecisionModel,
    data: Dataset,
    seed: int,
    per: Array | None = None,
    *,
    table: CostTable | None = None,
    decide: DecideSpec | None = None,
    rows: str = "test rows",
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The result's `test`, `baselines`, `verdict` and `decide`, and the arrays behind them.

    `table` is given where `data.costs` are new ones; an F-measure model is then judged by cost.
    `per` holds each row's group under a capacity.
    """
    by_f = model.about.get("task") == "fmeasure" and table is None
    costs = model.table.array() if by_f else data.costs
    batch = Batch(model.predictor.proba(data.features), costs, per)
    spec = overlaid(model.about.get("decide"), decide or DecideSpec())
    policy = policy_for(model, spec, table or model.table, costs, [batch])
    decided = policy.decide(batch)
    measure = _Measure(
        data.labels, costs, _background(model) if by_f else None, model.about.get("beta") or 1.0
    )
    bootstrap = Bootstrap(data, seed)
    value, resampled = bootstrap.ratio(*measure.terms(decided.decisions))
    test = {
        "n_rows": len(data),
        measure.name: value,
        "interval": bootstrap.interval(resampled),
        "log_loss": log_loss(decided.proba, data.labels, data.weights),
        **_confusion(data, costs, decided.decisions),
    }
    test |= _precision_and_recall(model, policy, measure, np.array(test["confusion"]["counts"]))
    baselines = {}
    for name, decisions in _baseline_decisions(model, data, batch, policy, seed):
        other, other_resampled = bootstrap.ratio(*measure.terms(decisions))
        interval = bootstrap.interval(measure.saving(resampled, other_resampled))
        one_sided = interval is not None and (interval[0] > 0 or interval[1] < 0)
        baselines[name] = {
            measure.name: other,
            "description": model.baselines[name].description,
            "saving": measure.saving(value, other),
            "saving_interval": interval,
            "significant": one_sided and bootstrap.can_tell(decisions != decided.decisions),
        }
    evidence = {
        "test": test,
        "baselines": baselines,
        "verdict": verdict(test, baselines, rows) + _caveats(policy, bool(baselines)),
        "decide": {"notes": policy.notes, "warnings": policy.warnings},
    }
    arrays = {"proba": decided.proba, "labels": data.labels, "costs": costs}
    arrays |= {"decisions": decided.decisions}
    return evidence, arrays if data.weights is None else arrays | {"weights": data.weights}


def _background(model: DecisionModel) -> int:
    background = model.about.get("background")
    return int(model.target.positive == 0) if background is None else int(background)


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
    model: DecisionModel, policy: Policy, measure: _Measure, counts: Array
) -> dict[str, float | None]:
    """For the class of a floor, all classes but the background, or else the positive class."""
    if floors := policy.settings.floors:
        labels, decisions = [floors.label], [floors.decision]
    elif measure.background is not None:
        labels = decisions = [at for at in range(len(counts)) if at != measure.background]
    elif model.target.positive is not None:
        labels = [model.target.positive]
        decisions = [policy.settings.right[model.target.positive]]
    else:
        return {}
    found = counts[labels, decisions].sum()
    totals = {"precision": counts[:, decisions].sum(), "recall": counts[labels].sum()}
    return {name: float(found / total) if total else None for name, total in totals.items()}


def _baseline_decisions(
    model: DecisionModel, data: Dataset, batch: Batch, policy: Policy, seed: int
) -> Iterator[tuple[str, Array]]:
    """Each baseline under the costs, the class balance and the capacity that the model has."""
    known = {id(model.predictor): batch.proba}
    for name, baseline in model.baselines.items():
        if baseline.predictor is None:
            aversion = np.tile(_constant(model, baseline.decision, batch, policy), (len(data), 1))
        else:
            if id(baseline.predictor) not in known:
                known[id(baseline.predictor)] = baseline.predictor.proba(data.features)
            if policy.table != model.table:
                baseline = replace(baseline, costs=None)
            proba = policy.rebalanced(known[id(baseline.predictor)])
            aversion = baseline.aversion(proba, batch.costs)
        yield name, _within_capacity(aversion, batch, policy, seed)


def _constant(model: DecisionModel, decision: int | None, batch: Batch, policy: Policy) -> Array:
    """What each decision is expected to cost, knowing the class balance and no labels."""
    priors = policy.priors
    if priors is None:
        n_classes = len(model.classes)
        priors = model.validation.priors if model.validation else np.full(n_classes, 1 / n_classes)
    aversion = priors @ (batch.costs if batch.costs.ndim == 2 else batch.costs.mean(axis=0))
    by_f = model.about.get("task") == "fmeasure"
    if policy.table == model.table and (policy.priors is None or by_f):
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
