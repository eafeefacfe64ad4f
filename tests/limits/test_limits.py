"""A share, a capacity and floors steer the search, and hold in the saved model."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

REVIEW = "costs.matrix={bad:{good:1000,review:25},good:{bad:400,review:25}}"
QUICK = ["dataset.positive=bad", "tracking=off", "search.folds=3", "search.n_trials=3"]


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    bad = 1.5 * X[:, 0] + X[:, 1] + rng.logistic(size=n_rows) > 1.5
    table = pd.DataFrame(X).add_prefix("x").assign(amount=rng.integers(100, 2000, n_rows))
    return table.assign(y=np.where(bad, "bad", "good"))


def run(folder, *keys):
    return csopt.run([*QUICK, "backend=linear", f"output={folder}", *keys], data=loans(4000))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("share")
    return folder, run(folder, REVIEW, "decide.share=0.05")


def test_validation_agrees_with_the_test_under_a_share(shared):
    folder, result = shared
    low, high = result["test"]["interval"]
    trials = json.loads((folder / "trials.json").read_text())
    assert low > 50
    assert all(low < trial["scores"]["metrics"]["cv_cost"] < high for trial in trials)
    assert all(low < trial["scores"]["value"] < 1.1 * high for trial in trials)
    assert low < result["best"]["cv_cost"] < high
    assert next(iter(result["importance"]["features"])) == "x0"
    assert (folder / "charts" / "score_by_limit.svg").exists()
    assert not (folder / "charts" / "cost_by_threshold.svg").exists()


def test_the_baselines_keep_to_the_share(shared):
    baselines = shared[1]["baselines"]
    assert min(baseline["mean_cost"] for baseline in baselines.values()) > 50
    assert baselines["constant"]["significant"]


def test_a_share_holds_on_new_rows_and_row_by_row(shared):
    model, new = csopt.load(shared[0]), loans(20_000, seed=1)
    table = model.decide(new)
    assert (table["decision"] == "review").mean() == pytest.approx(0.05, abs=0.012)
    assert table.attrs["price"] > 0
    assert set(table.loc[table["decision"] == "review", "expected_cost"].round(9)) == {25}
    alone = [model.predict(new.iloc[[row]])[0] for row in range(60)]
    assert alone == table["decision"][:60].tolist()


@pytest.mark.parametrize(("share", "reviewed"), [(0, 0), (0.2, 0.2)])
def test_another_share_needs_no_training(shared, share, reviewed):
    decisions = csopt.load(shared[0]).predict(loans(20_000, seed=1), share=share)
    assert (decisions == "review").mean() == pytest.approx(reviewed, rel=0.12)


def test_a_share_of_one_lifts_the_limit(shared):
    assert (csopt.load(shared[0]).predict(loans(500, seed=1), share=1) == "review").mean() > 0.7


def test_the_command_keeps_the_stored_price(shared, tmp_path):
    new = loans(300, seed=2)
    new.to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "csopt", "predict", shared[0], "new.csv", "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    written = pd.read_csv(tmp_path / "out.csv")["decision"]
    assert written.tolist() == csopt.load(shared[0]).predict(new).tolist()


def test_a_share_holds_under_per_row_costs(tmp_path):
    run(tmp_path, "costs.fn=amount", "costs.fp=50", "decide.share=0.1")
    decisions = csopt.load(tmp_path).predict(loans(20_000, seed=1))
    assert (decisions == "bad").mean() == pytest.approx(0.1, abs=0.018)


def test_a_capacity_steers_as_its_share_of_the_test_rows(shared, tmp_path):
    result = run(tmp_path, REVIEW, "decide.capacity=50")
    assert result["best"]["cv_cost"] == pytest.approx(shared[1]["best"]["cv_cost"])
    assert np.sum(result["test"]["confusion"]["counts"], axis=0)[2] == 50


def test_other_keys_lose_no_trial_and_leave_no_stale_score(shared, tmp_path):
    free = run(tmp_path, REVIEW)
    trials = json.loads((tmp_path / "trials.json").read_text())
    assert free["best"]["cv_cost"] < 26
    limited = run(tmp_path, REVIEW, "decide.share=0.05")
    assert json.loads((tmp_path / "trials.json").read_text()) == trials
    assert limited["best"]["cv_cost"] == pytest.approx(shared[1]["best"]["cv_cost"], rel=0.05)
    assert any("other decide keys" in note["text"] for note in limited["notes"])
    longer = run(tmp_path, REVIEW, "decide.share=0.05", "search.n_trials=5")
    assert json.loads((tmp_path / "trials.json").read_text())[:3] == trials
    assert longer["best"]["value"] > 100


def test_under_a_recall_floor_every_baseline_keeps_it(tmp_path):
    result = run(tmp_path, "costs.fn=2", "costs.fp=1", "decide.min_recall=0.9")
    for scores in result["test"], *result["baselines"].values():
        assert scores["recall"] > 0.87
        assert scores["precision"] < 0.5
    assert result["baselines"]["constant"]["recall"] == 1
    assert result["best"]["cv_cost"] == pytest.approx(result["test"]["mean_cost"], rel=0.12)
    assert not any("prefer the baseline" in sentence for sentence in result["verdict"])
    assert "Precision" in (tmp_path / "report.html").read_text()


def test_under_a_precision_floor_the_baselines_flag_less(tmp_path):
    result = run(tmp_path, "costs.fn=10", "costs.fp=1", "decide.min_precision=0.6")
    assert result["baselines"]["constant"]["recall"] == 0
    assert result["baselines"]["cross_entropy"]["precision"] > 0.56
    assert result["test"]["precision"] > 0.56


def test_an_f_measure_is_searched_under_a_share(tmp_path):
    result = run(tmp_path, "task=fmeasure", "decide.share=0.1")
    assert result["best"]["cv_f_measure"] == pytest.approx(result["test"]["f_measure"], abs=0.08)
    assert result["test"]["recall"] < 0.45


def test_the_loss_trains_for_the_limited_boundary():
    """The classes part along x0 where few are flagged, and along x1 where most are."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(16_000, 2))
    y = rng.random(len(X)) < np.where(X[:, 0] > 0.9, 0.9, 0.6 * X[:, 1])
    settings = {"backend": "linear", "R": 32, "cv": 3}
    free = csopt.CostSensitiveClassifier({"fn": 9, "fp": 1}, **settings).fit(X[:8000], y[:8000])
    steered = csopt.CostSensitiveClassifier({"fn": 9, "fp": 1}, decide={"share": 0.1}, **settings)
    flagged = steered.fit(X[:8000], y[:8000]).predict(X[8000:])
    with pytest.warns(csopt.CsoptWarning, match="boundary"):
        afterwards = free.model_.predict(X[8000:], share=0.1)
    assert flagged.mean() == pytest.approx(0.1, abs=0.015)
    assert y[8000:][flagged].mean() > y[8000:][afterwards].mean() + 0.1


@pytest.mark.parametrize(
    ("decide", "cv", "words"),
    [
        ({"share": 5}, 3, r"decide\['share'\] is a share from 0 to 1"),
        ({"shar": 0.1}, 3, "Did you mean 'share'"),
        ({"share": 0.1}, None, "set cv"),
    ],
)
def test_an_estimator_refuses_faulty_keys(decide, cv, words):
    table = loans(100)
    with pytest.raises(csopt.CsoptError, match=words):
        csopt.CostSensitiveClassifier(decide=decide, cv=cv).fit(table[["x0"]], table["y"])
