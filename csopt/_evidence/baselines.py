"""The baselines' decisions, under the costs, the class balance and the limits of the model."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from csopt._base.errors import CsoptError
from csopt._data.table.dataset import Dataset
from csopt._decide.constraints import Shortlist, next_best
from csopt._decide.fitted_limits import FittedLimits
from csopt._decide.policy import Batch, Policy, group_numbers
from csopt._model.baseline import Baseline
from csopt._model.fitted import Fitted
from csopt.protocols import Array


def baseline_decisions(
    model: Fitted, data: Dataset, batch: Batch, policy: Policy, seed: int
) -> Iterator[tuple[str, Array]]:
    known = {id(model.predictor): batch.proba}
    # A baseline without validation rows of its own flags as many rows as the one before it.
    example = batch.proba, policy.fitted_limits
    limits = _room(batch, policy)
    for name, baseline in model.baselines.items():
        if baseline.predictor is None:
            ranking_costs = np.tile(
                _constant(model, baseline.decision, batch, policy), (len(data), 1)
            )
        else:
            if id(baseline.predictor) not in known:
                known[id(baseline.predictor)] = baseline.predictor.proba(data.features)
            if policy.table != model.pricing:
                baseline = replace(baseline, costs=None)
            proba = known[id(baseline.predictor)]
            ranking_costs = baseline.ranking_costs(
                policy.fitted_limits.rebalanced(proba), batch.costs
            )
            if policy.settings.floors:
                example = proba, _fit_floors(model, baseline, proba, batch, policy, example)
                ranking_costs = example[1].ranked(policy.settings, proba, ranking_costs)
        yield name, _within(limits, ranking_costs, policy.settings.limited, seed)


def _fit_floors(
    model: Fitted,
    baseline: Baseline,
    proba: Array,
    batch: Batch,
    policy: Policy,
    example: tuple[Array, FittedLimits],
) -> FittedLimits:
    floors, rows = policy.settings.floors, baseline.validation(model.validation)
    assert floors is not None
    if rows is None:
        theirs, mine = np.sort(example[0][:, floors.label]), np.sort(proba[:, floors.label])
        places = np.searchsorted(theirs, [example[1].always_from, example[1].never_below])
        always_from, never_below = np.append(mine, np.inf)[places]
        return FittedLimits(always_from=always_from, never_below=never_below)
    costs = batch.costs if batch.costs.ndim == 2 else rows.costs
    fitted = FittedLimits(ratios=policy.fitted_limits.ratios)
    try:
        return fitted.with_floors(floors, rows, costs, "")
    except CsoptError:
        # It cannot show the precision, so it flags only what the recall needs.
        return replace(
            fitted.with_floors(replace(floors, precision=0), rows, costs, ""), never_below=np.inf
        )


def _constant(model: Fitted, decision: int | None, batch: Batch, policy: Policy) -> Array:
    """What each decision is expected to cost, knowing the class balance and no labels."""
    priors = policy.fitted_limits.priors
    if priors is None:
        n_classes = len(model.pricing.classes)
        priors = model.validation.priors if model.validation else np.full(n_classes, 1 / n_classes)
    ranking_costs = priors @ (batch.costs if batch.costs.ndim == 2 else batch.costs.mean(axis=0))
    if policy.table == model.pricing and (
        policy.fitted_limits.priors is None or not model.goal.uses_costs
    ):
        ranking_costs[decision] = ranking_costs.min() - 1
    if floors := policy.settings.floors:
        # Only flagging every row keeps a recall, and only flagging none a precision above chance.
        if floors.recall:
            ranking_costs[floors.decision] = ranking_costs.min() - 1
        elif floors.precision > priors[floors.label]:
            ranking_costs[floors.decision] = ranking_costs.max() + 1
    return ranking_costs


def _room(batch: Batch, policy: Policy) -> list[tuple[int, Array]]:
    """For a share and a capacity: the places in each group, and each row's group."""
    settings, limits, n_rows = policy.settings, [], len(batch.proba)
    if settings.share is not None:
        # The model's price may admit a few more of these rows than the share, or fewer.
        used = np.count_nonzero(policy.decide(batch).decisions == settings.limited)
        places = int(used) if policy.fitted_limits.price else round(settings.share * n_rows)
        limits.append((places, np.zeros(n_rows, int)))
    if settings.capacity is not None:
        limits.append((settings.capacity, group_numbers(batch, {})))
    return limits


def _within(
    limits: list[tuple[int, Array]], ranking_costs: Array, limited: int, seed: int
) -> Array:
    decisions = ranking_costs.argmin(axis=1)
    for places, groups in limits:
        # Ties are broken by chance: a file sorted by label must not help the constant decision.
        rows = np.random.default_rng([seed, 3]).permutation(np.flatnonzero(decisions == limited))
        decisions[rows], savings = next_best(ranking_costs[rows], limited)
        shortlist = Shortlist(places)
        shortlist.offer(np.arange(len(rows)), savings, groups[rows])
        decisions[rows[shortlist.admitted()]] = limited
    return decisions
