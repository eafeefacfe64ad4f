"""The simple ways of deciding that a tuned model has to beat."""

from dataclasses import replace

import numpy as np

from csopt._base import Candidate, TrialRecord
from csopt._math import best_constant, class_priors, of_true_class, regrets
from csopt._model import Baseline, Component, Member, Predictor
from csopt._table import Dataset
from csopt._tuning import Final, Search, Training, best_cross_entropy
from csopt.protocols import Array, Params


def fit_baselines(search: Search, final: Final, records: list[TrialRecord]) -> dict[str, Baseline]:
    """The constant decision, and four uses of the best learner trained with cross-entropy."""
    data = search.folds.data
    costs = data.costs if final.conclusion.costs is None else final.conclusion.costs
    candidate, settled, component, own_costs = _cross_entropy_learner(search, final, records)
    predictor = Predictor.plain(component)
    weights = _oversampling_weights(data.labels, costs, data.weights)
    oversampled = _fit(search, candidate, settled, Training(class_weights=weights))
    # Oversampling works by tilting the scores, so the tilt is left in.
    oversampled = replace(oversampled, offset=np.zeros(data.n_classes))
    learner = f"{candidate.backend} with cross-entropy"
    return {
        "constant": Baseline(
            "constant",
            None,
            _constant_decision(data, search.job.task.background),
            "the same decision for every row",
        ),
        "cost_blind": Baseline("most_likely", predictor, None, f"{learner}, the likeliest class"),
        "cross_entropy": Baseline(
            "cheapest", predictor, None, f"{learner}, the cheapest decision", own_costs
        ),
        "oversampling": Baseline(
            "most_likely",
            Predictor.plain(Component.uncalibrated(oversampled)),
            None,
            f"{learner}, each class's rows repeated by weight in step with its costs",
        ),
        "threshold_moving": Baseline(
            "threshold_moving", predictor, None, f"{learner}, outputs scaled by each class's costs"
        ),
    }


def _cross_entropy_learner(
    search: Search, final: Final, records: list[TrialRecord]
) -> tuple[Candidate, Params, Component, Array | None]:
    """Its settings, its model, and under F-measure the costs that are best for it."""
    for record in best_cross_entropy(records):
        assert record.scores is not None
        in_final = zip(final.parts, final.predictor.components, strict=True)
        component = next((part for (r, _), part in in_final if r.number == record.number), None)
        if component or search.can_afford(record):
            component = component or search.finish(record, search.model_of(record))
            return record.candidate, record.scores.settled, component, search.model_of(record).costs
    assert final.best.scores is not None
    candidate = replace(final.best.candidate, loss="cross_entropy", loss_params={})
    settled = final.best.scores.settled
    if search.folds.backend(candidate.backend).own_loss not in (None, "cross_entropy"):
        defaults = dict(search.folds.backend("linear").defaults)
        candidate, settled = Candidate("linear", "cross_entropy", defaults), {}
    member = _fit(search, candidate, settled, Training())
    return candidate, settled, Component.uncalibrated(member), None


def _fit(search: Search, candidate: Candidate, settled: Params, training: Training) -> Member:
    return search.folds.refit(
        candidate, settled, training, n_threads=search.n_threads, deadline=search.deadline
    )


def _oversampling_weights(labels: Array, costs: Array, weights: Array | None) -> Array:
    """In proportion to what a mistake on each class costs, and 1 on average."""
    n_classes = costs.shape[-2]
    at_stake = of_true_class(regrets(costs), labels).sum(axis=1)
    by_class = np.bincount(labels, at_stake, n_classes) / np.bincount(labels, None, n_classes).clip(
        1
    )
    by_class = np.maximum(by_class, 1e-6 * (by_class.max() or 1.0))
    return by_class / (class_priors(labels, n_classes, weights) @ by_class)


def _constant_decision(data: Dataset, background: int | None) -> int:
    if background is None:
        return best_constant(data.labels, data.costs, data.weights)
    # Flagging nothing scores an F of 0, so the best constant is the largest class that counts.
    counts = np.bincount(data.labels, data.weights, data.n_classes)
    counts[background] = 0
    return int(counts.argmax())
