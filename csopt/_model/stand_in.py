"""A baseline as a model of its own, for when the verdict prefers it."""

from dataclasses import replace

import numpy as np

from csopt._base.errors import CsoptError, choices_hint
from csopt._base.math.costs import regrets, right_decisions
from csopt._base.records import Part
from csopt._decide.validation import summarised
from csopt._model.applying import M, with_limits
from csopt._model.baseline import Baseline
from csopt.protocols import Array


def baseline_as_model(model: M, name: str) -> M:
    if name not in model.baselines:
        raise CsoptError(
            f"The model has no baseline {name!r}. {choices_hint(name, model.baselines)}"
        )
    baseline, known = model.baselines[name], model.validation
    predictor = baseline.predictor or model.predictor
    if known and predictor is not model.predictor:
        # Without rows of its own, a baseline can still follow a new class balance.
        known = baseline.validation(known) or replace(summarised(known), edges=None)
    pricing = model.pricing if baseline.costs is None else model.pricing.with_matrix(baseline.costs)
    costs = model.validation.costs if model.validation else pricing.bind()
    member = predictor.members[0]
    stand_in = replace(
        model,
        predictor=predictor,
        pricing=pricing,
        parts=(Part(None, member.backend, "cross_entropy", {}, member.features),),
        validation=known,
        baselines={key: one for key, one in model.baselines.items() if key != name},
        surcharge=None,
        profile=model.profile and replace(model.profile, answers=None),
        decides_by=_costs_of_rule(baseline, costs),
    )
    if known and known.n_summarised and known.edges is None:
        return replace(stand_in, terms=None)
    return with_limits(stand_in, model.limits)


def _costs_of_rule(baseline: Baseline, costs: Array) -> Array | None:
    """Costs whose cheapest decision is the rule's; None if the real ones are."""
    n_classes, n_decisions = costs.shape[-2:]
    if baseline.rule == "constant":
        return np.tile(1 - np.eye(n_decisions)[baseline.decision], (n_classes, 1))
    if baseline.rule == "cheapest":
        return None
    wrong = 1 - np.eye(n_decisions)[right_decisions(costs)]
    if baseline.rule == "most_likely":
        return wrong
    if costs.ndim == 2:
        return regrets(costs).sum(axis=1, keepdims=True) * wrong
    if n_decisions > 2:
        raise CsoptError("Under per-row costs, threshold_moving cannot stand alone; take another.")
    return None
