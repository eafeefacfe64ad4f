"""A saving is called real only where nothing but the model can explain it."""

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

QUICK = ["tracking=off", "search.folds=2", "search.repeats=1", "search.n_trials=1"]


def run(folder, table, *keys, backend="linear"):
    return csopt.run([*QUICK, f"backend={backend}", f"output={folder}/run", *keys], data=table)


def noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("x")
    return table.assign(y=rng.choice(["good", "bad"], n_rows))


def signal(n_rows, seed=0):
    table = noise(n_rows, seed)
    luck = np.random.default_rng(seed + 1).logistic(size=n_rows)
    return table.assign(y=np.where(2 * table["x0"] + luck > 1, "bad", "good"))


def warnings(result):
    return " ".join(note["text"] for note in result["notes"] if note["kind"] == "warning")


def assert_doubted(result, words):
    verdict = " ".join(result["verdict"])
    assert words in verdict
    assert words in warnings(result)
    assert "which is more than noise." not in verdict
    assert result["baselines"]["constant"]["in_doubt"]
    assert not result["baselines"]["constant"]["significant"]


@pytest.mark.parametrize("with_ids", [False, True])
def test_repeated_noise_is_not_called_a_saving(tmp_path, with_ids):
    table = pd.concat([noise(600)] * 2).sample(frac=1, random_state=0)
    if with_ids:
        table.insert(0, "id", np.arange(len(table)))
    result = run(tmp_path, table, backend="forest")
    assert_doubted(result, "repeat a training row")
    fresh = result["test"]["without_repeats"]
    assert fresh["n_rows"] < 0.4 * result["test"]["n_rows"]
    assert fresh["mean_cost"] > 0.35


def test_noise_repeated_often_is_judged_as_if_each_row_were_new(tmp_path):
    table = pd.concat([noise(100)] * 12).sample(frac=1, random_state=0)
    result = run(tmp_path, table, backend="forest")
    assert "repeat a training row" in warnings(result)
    assert result["test"]["mean_cost"] > 0.35
    assert not result["baselines"]["constant"]["significant"]


def test_the_repeats_of_a_narrow_table_are_no_reason_for_doubt(tmp_path):
    table = signal(2000)[["x0", "x1", "y"]].round(0)
    result = run(tmp_path, table, backend="forest")
    assert result["test"]["without_repeats"]["n_rows"] < 20
    assert result["baselines"]["constant"]["significant"]
    assert "repeat" not in warnings(result)


def test_repeats_that_do_not_flatter_leave_the_verdict_alone(tmp_path):
    table = signal(2000)
    result = run(tmp_path, pd.concat([table, table[:500]]))
    assert result["test"]["without_repeats"]["saving_interval"][0] > 0
    assert result["baselines"]["constant"]["significant"]


@pytest.mark.parametrize("written_off", [1.0, 0.6])
def test_a_cost_that_is_known_only_afterwards_is_named(tmp_path, written_off):
    table, rng = noise(800), np.random.default_rng(1)
    lost = (table["y"] == "bad") & (rng.random(800) < written_off)
    table.insert(0, "lost", lost * rng.uniform(500, 900, 800))
    result = run(tmp_path, table, "dataset.positive=bad", "costs.fn=lost", "costs.fp=100")
    assert_doubted(result, "'lost' gives the label away")


def test_an_amount_that_merely_goes_with_the_risk_is_no_leak(tmp_path):
    table = signal(800)
    table.insert(0, "amount", np.exp(table["x0"]).round(1) * 100)
    result = run(tmp_path, table, "dataset.positive=bad", "costs.fn=amount", "costs.fp=100")
    assert result["doubts"] == []


def test_an_estimator_is_warned_of_per_row_costs_that_tell_the_label():
    table = noise(400)
    costs = np.tile([[0.0, 0.0], [1.0, 0.0]], (400, 1, 1))
    costs[:, 0, 1] = np.where(table["y"] == "bad", 9, 0)
    with pytest.warns(csopt.CsoptWarning) as seen:
        csopt.CostSensitiveClassifier(backend="linear").fit(table[["x0"]], table["y"], costs=costs)
    assert any("costs[:, 0, 1]' gives the label away" in str(one.message) for one in seen)


def test_groups_on_both_sides_of_a_test_file_are_named(tmp_path):
    signal(400, 2).assign(shop=np.arange(400) % 40 + 30).to_csv(tmp_path / "test.csv", index=False)
    train = signal(600).assign(shop=np.arange(600) % 40)
    keys = ["dataset.target=y", "dataset.group=shop", f"dataset.test_path={tmp_path}/test.csv"]
    assert_doubted(run(tmp_path, train, *keys), "25% of the test rows belong to groups")


def test_a_test_of_one_class_gets_no_interval(tmp_path):
    table = signal(400).assign(day=np.arange(400))
    table.loc[290:, "y"] = "good"
    result = run(tmp_path, table, "dataset.target=y", "dataset.time=day")
    assert result["test"]["interval"] is None
    assert "None of the test rows is 'bad'" in " ".join(result["verdict"])
    assert not any(b["significant"] and b["saving"] > 0 for b in result["baselines"].values())


def test_a_class_that_training_never_sees_is_named(tmp_path):
    table = signal(400).assign(day=np.arange(400))
    table.loc[380:, "y"] = "phishing"
    result = run(tmp_path, table, "dataset.target=y", "dataset.time=day")
    assert "phishing (0 rows)" in warnings(result)


def test_fits_that_had_no_time_are_flagged(tmp_path):
    result = run(tmp_path, signal(1000), "search.timeout=0.000001")
    assert "hardly trained" in " ".join(result["verdict"])
    assert "cut short" in result["baselines"]["oversampling"]["description"]
    assert "cut short" not in str(run(tmp_path / "calm", signal(1000)))


def test_a_table_of_counts_teaches_what_its_rows_would(tmp_path):
    risky = np.random.default_rng(0).random(200) < 0.5
    rows = [
        (f"shop {shop}", 18 if (status == "bad") == bad else 2, status)
        for shop, bad in enumerate(risky)
        for status in ("bad", "good") * 4
    ]
    table = pd.DataFrame(rows, columns=["shop", "count", "status"])
    run(tmp_path, table, "dataset.weight=count", "dataset.test_size=0")
    flagged = csopt.load(tmp_path / "run").predict(table[::8]) == "bad"
    assert (flagged == risky).mean() > 0.9
