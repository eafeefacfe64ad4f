"""The simple ways of deciding that a tuned model has to beat."""

from dataclasses import replace

import numpy as np

from csopt._base.math.calibration import Calibrator
from csopt._base.math.costs import class_priors, of_true_class, regrets
from csopt._base.math.stacking import fit_shares, pool
from csopt._base.matrices import take_rows
from csopt._base.records import Candidate
from csopt._base.wording import CUT_SHORT
from csopt._data.table.summaries import ALONE
from csopt._decide.goals.goal import Reweighting
from csopt._model.baseline import Baseline
from csopt._model.predictor import Component, Predictor
from csopt._search.final import Final
from csopt._search.job import best_cross_entropy
from csopt._search.new_keys import Refit
from csopt._search.search import Search
from csopt._search.study.job import Proposal, TrialLimits
from csopt._search.trial import CROSS_ENTROPY, TrialModel
from csopt.protocols import Array, Params


def fit_baselines(
    search: Search, final: Final, costs: Array
) -> tuple[dict[str, Baseline], dict[str, Refit]]:
    """The constant decision, and four uses of the best learner trained with cross-entropy.

    Each of the four comes with the way to train it again.
    """
    data = search.folds.data
    candidate, settled, component, trial, cut_short = _cross_entropy_learner(search, final)
    taught = "taught " * bool(search.plan.teachers_of(candidate.backend))
    predictor, name = Predictor.plain(component), f"{taught}{candidate.backend} with cross-entropy"
    learner = name + CUT_SHORT * cut_short
    own_costs, validated = None, None
    if trial:
        rows, first = np.unique(search.folds.rows, return_index=True)
        is_refit = len(component.members) == 1
        refitted = [predictor.proba(take_rows(data.features, rows))] if is_refit else []
        own_costs, validated = trial.costs, np.array([trial.proba[first], *refitted], np.float32)
    baselines = {
        "constant": Baseline(
            "constant", None, search.job.goal.constant(data), "the same decision for every row"
        ),
        "cost_blind": Baseline(
            "most_likely", predictor, None, f"{learner}, the likeliest class", None, validated
        ),
        "cross_entropy": Baseline(
            "cheapest", predictor, None, f"{learner}, the cheapest decision", own_costs, validated
        ),
    }
    plain = candidate, settled, Reweighting()
    if search.job.goal.has_floor:
        del baselines["cost_blind"]
        return baselines, {"cross_entropy": plain}
    weights = _oversampling_weights(data.labels, costs, data.weights)
    recipes = dict.fromkeys(("cost_blind", "cross_entropy", "threshold_moving"), plain)
    recipes["oversampling"] = candidate, settled, Reweighting(class_weights=weights)
    oversampled = search.refit(*recipes["oversampling"])
    # Oversampling works by tilting the scores, so the tilt is left in.
    tilted = Component.uncalibrated(replace(oversampled, offset=np.zeros(data.n_classes)))
    name += CUT_SHORT * (cut_short or search.is_overdue())
    how = f"{name}, each class's rows repeated by weight in step with its costs"
    baselines |= {
        "oversampling": Baseline("most_likely", Predictor.plain(tilted), None, how),
        "threshold_moving": Baseline(
            "threshold_moving",
            predictor,
            None,
            f"{learner}, outputs scaled by each class's costs",
            None,
            validated,
        ),
    }
    return baselines, recipes


def rows_alone(search: Search, final: Final) -> Baseline:
    """The leading parts of the final model, validated and blended again without the past."""
    folds, job = search.folds, search.job
    leading = {record.candidate.backend: record.candidate for record, _ in final.parts[::-1]}
    twins = [replace(x, features=x.features.removesuffix(ALONE) + ALONE) for x in leading.values()]
    limits, each, components = TrialLimits(search.n_threads, must_finish=True), [], []
    for twin in twins:
        outcome = job.evaluate(Proposal(twin), limits)
        trial, scores = outcome.payload, outcome.scores
        member = folds.refit(
            twin, scores.settled, job.goal.reweighting(scores), n_threads=search.n_threads
        )
        each.append(trial.proba)
        components.append(Component((member,), trial.component.calibrator))
    shares = fit_shares(each, folds.labels, folds.weights)
    calibrator = Calibrator.fit(pool(each, shares), folds.labels, folds.weights, trusted=True)
    forecast = folds.forecast(calibrator.proba(pool(each, shares)))
    own_costs = None if job.goal.uses_costs else job.goal.rule(forecast).costs
    predictor, how = (
        Predictor(tuple(components), shares, calibrator),
        "the same learners without the past",
    )
    return Baseline("cheapest", predictor, None, how, own_costs)


def _cross_entropy_learner(
    search: Search, final: Final
) -> tuple[Candidate, Params, Component, TrialModel | None, bool]:
    """Its settings, its model, its trial's models if it had a trial, and whether time ran out."""
    for record in best_cross_entropy(search.ranking):
        in_final = zip(final.parts, final.predictor.components, strict=True)
        component = next((part for (r, _), part in in_final if r.number == record.number), None)
        if component or search.can_afford(record):
            component, scores = component or search.finish(record), record.scored
            return (
                record.candidate,
                scores.settled,
                component,
                search.model_of(record),
                scores.cut_short,
            )
    candidate = replace(final.best.candidate, loss=CROSS_ENTROPY, loss_params={})
    settled = final.best.scored.settled
    if search.plan.learner(candidate.backend).own_loss not in (None, CROSS_ENTROPY):
        candidate, settled = Candidate("linear", CROSS_ENTROPY), {}
    member = search.refit(candidate, settled, Reweighting())
    return candidate, settled, Component.uncalibrated(member), None, search.is_overdue()


def _oversampling_weights(labels: Array, costs: Array, weights: Array | None) -> Array:
    """In proportion to what a mistake on each class costs, and 1 on average."""
    n_classes = costs.shape[-2]
    at_stake = of_true_class(regrets(costs), labels).sum(axis=1)
    by_class = np.bincount(labels, at_stake, n_classes) / np.bincount(labels, None, n_classes).clip(
        1
    )
    by_class = np.maximum(by_class, 1e-6 * (by_class.max() or 1.0))
    return by_class / (class_priors(labels, n_classes, weights) @ by_class)
