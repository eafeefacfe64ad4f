import numpy as np
import pandas as pd
import pytest
from oracles import FIVE_TO_ONE, saved_components, toy_backends

import csopt

pytestmark = pytest.mark.slow


def curved(n_rows, seed=0):
    """Rows whose posterior no linear model can match, their labels, and that posterior."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n_rows, 3)).astype(np.float32)
    truth = 1 / (1 + np.exp(2.5 - x[:, 0] - x[:, 1] ** 2))
    return pd.DataFrame(x).add_prefix("x"), (rng.random(n_rows) < truth).astype(int), truth


def searched(n_rows, backend="linear", **settings):
    return csopt.CostSearchCV(FIVE_TO_ONE, backend=backend, **settings).fit(*curved(n_rows)[:2])


def test_auto_blends_its_backends_into_calibrated_probabilities(tmp_path):
    search = searched(2500, "auto", n_trials=4, cv=3)
    later, _, truth = curved(3000, seed=1)
    assert len({members[0] for members in saved_components(search.model_, tmp_path)}) > 1
    assert np.abs(search.predict_proba(later)[:, 1] - truth).mean() < 0.04


def test_a_named_backend_gives_one_plain_model(tmp_path):
    assert saved_components(searched(400, n_trials=3).model_, tmp_path) == [["linear"]]


def test_one_seed_repeats_exactly_and_another_does_not():
    runs = [searched(400, n_trials=10, cv=3, random_state=seed) for seed in (0, 0, 1)]
    trials = [pd.DataFrame(run.cv_results_).drop(columns="seconds") for run in runs]
    assert trials[0].equals(trials[1])
    assert not trials[0]["params"].equals(trials[2]["params"])
    np.testing.assert_array_equal(*(run.predict_proba(curved(400)[0]) for run in runs[:2]))


def test_poor_trials_are_pruned_but_never_the_planned_ones():
    trials = pd.DataFrame(searched(1000, n_trials=20, cv=4).cv_results_)
    pruned = trials.query("state == 'pruned'")
    assert pruned.index.min() >= 4
    assert pruned["split3_test_score"].isna().all()


def test_a_model_too_simple_for_the_truth_gains_from_the_bregman_loss():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(12_000, 2)).astype(np.float32)
    # The posterior's contours fan out, so each threshold has a boundary of its own slope.
    y = rng.random(len(x)) < 1 / (1 + np.exp(-5 * x[:, 0] / (1.15 + x[:, 1])))
    search, cost = csopt.CostSearchCV([[0, 1], [12, 0]], backend="linear", n_trials=4, cv=3), {}
    for loss in ("cross_entropy", "bregman"):
        cost[loss] = -search.set_params(loss=loss).fit(x[:4000], y[:4000]).score(x[4000:], y[4000:])
    assert cost["bregman"] < 0.95 * cost["cross_entropy"]


@pytest.mark.filterwarnings("ignore:.*gives the label away")
def test_a_leak_that_random_folds_reward_is_not_rewarded(tmp_path):
    rng = np.random.default_rng(0)
    visit = np.repeat(np.arange(60), 12)
    # The label belongs to the visit, and the features say only which visit it is.
    X, y = (
        pd.DataFrame(rng.normal(size=(60, 4))[visit]).add_prefix("x"),
        rng.integers(2, size=60)[visit],
    )
    search = csopt.CostSearchCV(backend="forest", n_trials=1, cv=3)
    assert search.fit(X, y).best_score_ > -0.05
    assert search.fit(X, y, groups=visit).best_score_ < -0.3
    keys = "backend=forest search.n_trials=1 search.folds=3 tracking=off dataset.test_size=0"
    keys += " dataset.time=visit dataset.drop=visit"
    timed = csopt.run([*keys.split(), f"output={tmp_path}"], data=X.assign(visit=visit, y=y))
    assert timed["best"]["cv_cost"] > 0.3


@pytest.mark.filterwarnings("ignore:The time budget")
def test_every_fit_is_given_a_deadline_inside_the_budget():
    with toy_backends() as toys:
        search = searched(200, "endless", timeout=1.5, cv=3)
    assert search.cv_results_["state"][search.best_index_] == "complete"
    assert 0 < sum(max(seconds, 0) for seconds in toys.Endless.allowed) <= 1.5 * 1.1


def test_a_param_that_only_the_backend_can_judge_is_refused_before_any_trial(capsys):
    with pytest.raises(csopt.CsoptError, match="hidden_layers"):
        searched(100, "auto", param_distributions={"hidden_layers": 3}, verbose=1)
    assert not capsys.readouterr().out


def test_a_drawn_trial_stops_early_on_its_first_folds_only():
    with toy_backends() as toys:
        search = searched(200, "stopping", loss="cross_entropy", n_trials=2, cv=4)
    assert toys.Stopping.seen[:8] == ["watched"] * 6 + [55, 55]
    assert [params["max_iterations"] for params in search.cv_results_["params"]] == [25, 55]
    assert search.best_params_["max_iterations"] in (25, 55)
