import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

QUICK = ["backend=linear", "search.n_trials=3", "search.folds=3", "tracking.enabled=false"]
BASELINES = {"constant", "cost_blind", "cross_entropy", "oversampling", "threshold_moving"}


def loans(n_rows, seed):
    rng = np.random.default_rng(seed)
    debt = rng.normal(size=n_rows).round(3)
    town = rng.choice(["north", "south", "east"], n_rows)
    bad = rng.random(n_rows) < 1 / (1 + np.exp(1.5 - 1.5 * debt - (town == "south")))
    debt[rng.random(n_rows) < 0.05] = np.nan
    noise = rng.normal(size=n_rows).round(3)
    return pd.DataFrame(
        {"debt": debt, "town": town, "noise": noise, "status": np.where(bad, "bad", "good")}
    )


def run(folder, frame, *overrides):
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / "rows.csv", index=False)
    return csopt.run(
        [f"dataset.path={folder}/rows.csv", f"output={folder}/run", *QUICK, *overrides]
    )


PRICES = ("dataset.positive=bad", "costs.fn=5", "costs.fp=1")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run(tmp_path_factory.mktemp("loans"), loans(1200, 0), *PRICES)


def decided(result):
    return csopt.load(result["output"]).decide(loans(300, 9))


def test_the_result_stands_beside_the_baselines(result):
    assert result == json.loads(Path(result["output"], "result.json").read_text())
    assert (result["data"]["n_rows"], result["data"]["n_features"]) == (1200, 3)
    assert "calling a bad row good costs 5" in result["costs"]["words"]
    assert set(result["baselines"]) == BASELINES
    for simple in ("constant", "cost_blind"):
        assert result["baselines"][simple]["saving_interval"][0] > 0
    for aware in ("oversampling", "threshold_moving"):
        costs = result["baselines"]
        assert costs[aware]["mean_cost"] < costs["cost_blind"]["mean_cost"]


def test_the_column_that_matters_comes_first(result):
    importance = result["importance"]["features"]
    assert next(iter(importance)) == "debt"
    assert importance["debt"] > 10 * abs(importance["noise"])


def test_repeating_a_finished_run_changes_nothing(result):
    assert run(Path(result["output"]).parent, loans(1200, 0), *PRICES) == result


def test_test_rows_influence_nothing(tmp_path):
    results = []
    for seed in (1, 2):
        loans(200, seed).to_csv(tmp_path / f"test{seed}.csv", index=False)
        test = f"dataset.test_path={tmp_path}/test{seed}.csv"
        results.append(run(tmp_path / str(seed), loans(500, 0), *PRICES, test))
    assert results[0]["test"]["mean_cost"] != results[1]["test"]["mean_cost"]
    assert results[0]["best"] == results[1]["best"]
    pd.testing.assert_frame_equal(decided(results[0]), decided(results[1]))


@pytest.mark.parametrize("rate", [1000, 0.001])
def test_the_currency_changes_no_decision(result, tmp_path, rate):
    other = run(tmp_path, loans(1200, 0), PRICES[0], f"costs.fn={5 * rate}", f"costs.fp={rate}")
    assert decided(other)["decision"].tolist() == decided(result)["decision"].tolist()


def test_a_column_of_fives_is_a_cost_of_five(result, tmp_path):
    priced = loans(1200, 0).assign(price=5)
    other = run(tmp_path, priced, "dataset.target=status", PRICES[0], "costs.fn=price", PRICES[2])
    assert other["data"]["n_features"] == 3
    proba = csopt.load(other["output"]).predict_proba(loans(300, 9))
    np.testing.assert_allclose(proba[:, 0], decided(result)["p_bad"], atol=1e-3)


def test_renaming_the_labels_changes_no_decision(result, tmp_path):
    numbered = loans(1200, 0).assign(status=lambda rows: (rows["status"] == "bad").astype(int))
    other = run(tmp_path, numbered, "dataset.positive=1", *PRICES[1:])
    flagged = decided(result)["decision"] == "bad"
    assert (decided(other)["decision"] == 1).tolist() == flagged.tolist()


def test_without_test_rows_nothing_is_called_a_test(tmp_path):
    untested = run(tmp_path, loans(300, 0), *PRICES, "dataset.test_size=0")
    assert (untested["test"], untested["data"]["n_train"]) == (None, 300)
    assert "no test" in untested["verdict"][0]


def test_searching_on_after_a_look_at_the_test_rows_is_admitted(tmp_path):
    run(tmp_path, loans(300, 0), *PRICES)
    longer = run(tmp_path, loans(300, 0), *PRICES, "search.n_trials=5")
    assert longer["search"]["n_trials"] == 5
    assert "seen before" in longer["notes"][-1]["text"]
