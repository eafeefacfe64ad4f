import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from csopt import CsoptError
from csopt._base import ComponentSpec, RunSpec, SearchSpec
from csopt._learners.linear import Linear
from csopt._math import cheapest, paid
from csopt._table import Dataset
from csopt._tuning.search import Search

COSTS = np.array([[0.0, 1], [5, 0]])


def curved(n_rows, seed=0):
    """Rows whose posterior no linear model can match, and that posterior."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 3)).astype(np.float32)
    truth = 1 / (1 + np.exp(2.5 - x[:, 0] - x[:, 1] ** 2))
    return Dataset(pd.DataFrame(x), (rng.random(n_rows) < truth).astype(int), COSTS), truth


def tuned(data, backend="auto", loss="auto", backends=None, seed=0, **search):
    spec = RunSpec(
        backend=ComponentSpec(backend),
        loss=ComponentSpec(loss),
        search=SearchSpec(**search),
        seed=seed,
    )
    tuner = Search(data, spec, classes=(0, 1), backends=backends)
    study = tuner.run()
    return tuner.final(study), study.records


def test_auto_blends_its_backends_into_calibrated_probabilities():
    final, _ = tuned(curved(2500)[0], n_trials=4, folds=3)
    later, truth = curved(3000, seed=1)
    assert len({record.candidate.backend for record, _ in final.parts}) > 1
    assert np.abs(final.predictor.proba(later.features)[:, 1] - truth).mean() < 0.04


def test_a_named_backend_gives_one_plain_model():
    final, _ = tuned(curved(400)[0], "linear", n_trials=3)
    [component] = final.predictor.components
    assert [member.backend for member in component.members] == ["linear"]


def test_one_seed_repeats_exactly_and_another_does_not():
    data, _ = curved(400)
    runs = [tuned(data, "linear", n_trials=10, folds=3, seed=seed) for seed in (0, 0, 1)]
    trials = [[(record.candidate, record.scores) for record in records] for _, records in runs]
    assert trials[0] == trials[1] != trials[2]
    np.testing.assert_array_equal(*(final.predictor.proba(data.features) for final, _ in runs[:2]))


def test_poor_trials_are_pruned_but_never_the_planned_ones():
    _, records = tuned(curved(1000)[0], "linear", n_trials=20, folds=4)
    pruned = [record for record in records if record.state == "pruned"]
    assert pruned
    assert min(record.number for record in pruned) >= 4
    assert all(len(record.scores.fold_scores) < 4 for record in pruned)


def test_a_model_too_simple_for_the_truth_gains_from_the_bregman_loss():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(12_000, 2)).astype(np.float32)
    # The posterior's contours fan out, so each threshold has a boundary of its own slope.
    truth = 1 / (1 + np.exp(-5 * x[:, 0] / (1.15 + x[:, 1])))
    costs = np.array([[0.0, 1], [12, 0]])
    data = Dataset(pd.DataFrame(x), (rng.random(len(x)) < truth).astype(int), costs)
    train, test = data.take(np.arange(4000)), data.take(np.arange(4000, 12_000))
    cost = {}
    for loss in ("cross_entropy", "bregman"):
        final, _ = tuned(train, "linear", loss, n_trials=4, folds=3)
        decisions = cheapest(final.predictor.proba(test.features), costs)
        cost[loss] = paid(test.labels, decisions, costs).mean()
    assert cost["bregman"] < 0.95 * cost["cross_entropy"]


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_a_leak_that_random_folds_reward_is_not_rewarded(kind):
    rng = np.random.default_rng(0)
    visit = np.repeat(np.arange(60), 12)
    # The label belongs to the visit, and the features say only which visit it is.
    features = pd.DataFrame(rng.normal(size=(60, 4))[visit].astype(np.float32))
    labels = rng.integers(2, size=60)[visit]
    costs = 1 - np.eye(2)
    random, _ = tuned(Dataset(features, labels, costs), "forest", n_trials=1, folds=3)
    honest, _ = tuned(
        Dataset(features, labels, costs, **{kind: visit}), "forest", n_trials=1, folds=3
    )
    assert random.conclusion.metrics["cv_cost"] < 0.05
    assert honest.conclusion.metrics["cv_cost"] > 0.3


class Endless(Linear):
    """Trains until it is told to stop."""

    def __init__(self):
        self.allowed = []

    def fit(self, request):
        self.allowed.append(request.deadline - time.monotonic())
        time.sleep(max(self.allowed[-1], 0))
        return super().fit(request)


def test_every_fit_is_given_a_deadline_inside_the_budget():
    backend = Endless()
    final, _ = tuned(curved(200)[0], "slow", backends={"slow": backend}, timeout=1.5, folds=3)
    assert final.best.state == "complete"
    assert sum(max(seconds, 0) for seconds in backend.allowed) <= 1.5 * 1.1


def test_a_param_that_only_the_backend_can_judge_is_refused_before_any_trial():
    spec = RunSpec(backend=ComponentSpec("auto", {"hidden_layers": 3}))
    with pytest.raises(CsoptError, match="hidden_layers"):
        Search(curved(100)[0], spec, classes=(0, 1))


class Stopping(Linear):
    """Reports a different best length on each fold that it may watch."""

    def __init__(self):
        self.seen = []

    def starts(self, problem):
        return [{}]

    def fit(self, request):
        self.seen.append("watched" if request.valid else request.params["max_iterations"])
        return replace(super().fit(request), settled={"max_iterations": 10 * len(self.seen)})


def test_a_drawn_trial_stops_early_on_its_first_folds_only():
    backend = Stopping()
    settings = {"backends": {"stops": backend}, "n_trials": 2, "folds": 4, "prune": False}
    tuned(curved(200)[0], "stops", "cross_entropy", **settings)
    assert backend.seen[:8] == ["watched"] * 6 + [55, 55]
