"""A challenger against the champion, also where a decision hides the outcome."""

from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from loan_book import command, loans, paid, read, saved, train

import csopt


def compared(old, new, rows, *words):
    code = command("compare", old, new, saved(rows, "rows.csv"), "-o", "out.json", *words)
    return code, read("out.json")


def savings(old, new, rows):
    before, after = (paid(rows, csopt.load(run).predict(rows)) for run in (old, new))
    return before - after


def as_logged(rows, decisions):
    """Only an approved loan shows whether it goes bad."""
    return rows.assign(status=rows["status"].where(np.asarray(decisions) == "good"))


def test_the_saving_is_paired_and_gates_a_deployment(old, new):
    rows = loans(1_000, 2, turn=0.8)
    code, found = compared(old, new, rows, "--strict", "--by", "region")
    each = savings(old, new, rows)
    assert (code, found["winner"]) == (0, "new")
    assert found["saving"] == pytest.approx(each.mean())
    assert np.diff(found["saving_interval"]) == pytest.approx(2 * 1.96 * each.sem(), rel=0.15)
    assert sum(swap["saving"] for swap in found["swap_set"]) == pytest.approx(each.sum())
    by_region = {one["value"]: one["saving"] for one in found["slices"]}
    assert by_region == pytest.approx(each.groupby(rows["region"]).mean().to_dict())
    assert "The new model wins" in Path("out.html").read_text()
    for (first, second), winner in {(new, old): "old", (old, old): "neither"}.items():
        code, found = compared(first, second, rows, "--strict")
        assert (code, found["winner"]) == (1, winner)


def test_rows_that_either_model_was_trained_on_do_not_count(old, new, capsys):
    fresh, trained = loans(300, 3, turn=0.8), loans(800, 1, turn=0.8)
    found = compared(old, new, pd.concat([trained, fresh, loans(800, 0)]))[1]
    assert (found["n_trained_on"], found["n_rows"]) == (800 + 600, 300 + 200)
    assert command("compare", old, new, saved(trained, "trained.csv")) == 2
    assert "neither has seen" in capsys.readouterr().err


def test_hidden_outcomes_give_a_range_and_no_winner(old, new):
    rows = loans(1_000, 2, turn=0.8)
    today = csopt.load(old).predict(rows)
    code, found = compared(old, new, as_logged(rows, today), "--strict")
    hidden = (today == "bad") & (csopt.load(new).predict(rows) == "good")
    ends = [
        savings(old, new, rows.assign(status=rows["status"].mask(hidden, label))).mean()
        for label in ("bad", "good")
    ]
    assert (code, found["winner"], found["saving"]) == (1, "neither", None)
    assert found["n_unknown"] == hidden.sum()
    assert found["saving_range"] == pytest.approx(ends)

    log = saved(as_logged(rows, today).assign(today=today), "log.csv")
    assert command("evaluate", new, log, "baseline.decision=today", "-o", "scores.json") == 0
    scores = read("scores.json")
    assert scores["baselines"]["incumbent"]["saving_range"] == pytest.approx(ends)
    assert f"{hidden.sum()} rows without an outcome" in scores["verdict"][0]


def test_exploring_buys_an_interval_that_holds_the_true_saving(old, new):
    """`benchmarks/hidden_labels.py` does this 800 times."""
    champion, covered, errors = csopt.load(old), 0, []
    for seed in range(12):
        rows = loans(4_000, 100 + seed, turn=0.8)
        made = champion.decide(rows, explore=0.05)
        log = as_logged(rows, made["decision"]).assign(chance=made["propensity"])
        found, truth = (
            compared(old, new, log, "dataset.propensity=chance")[1],
            savings(old, new, rows),
        )
        covered += found["saving_interval"][0] <= truth.mean() <= found["saving_interval"][1]
        errors.append(found["saving"] - truth.mean())
    assert covered >= 11
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(12) < 0.2 * truth.mean()
    assert found["winner"] == "new"
    # Explored loans whose outcomes are still due stand in for nobody.
    due = log.assign(status=log["status"].mask(log["chance"] < 0.5))
    assert compared(old, new, due, "dataset.propensity=chance")[1]["saving_range"]


def test_propensities_undo_the_bias_in_training(old, tmp_path, capsys):
    rows = loans(6_000, 7, turn=0.8)
    made = csopt.load(old).decide(rows, explore=0.2)
    log = as_logged(rows, made["decision"]).assign(chance=made["propensity"])
    keys = ["dataset.propensity=chance", "dataset.drop=[debt,late]", "search.n_trials=1"]
    model = csopt.load(train(log, tmp_path / "run", *keys))
    real, seen = ((frame["status"].dropna() == "bad").mean() for frame in (rows, log))
    assert abs(model.predict_proba(rows)[:, 0].mean() - real) < abs(seen - real) / 2
    faulty = saved(log.assign(chance=log["chance"] * 100), "faulty.csv")
    assert command("evaluate", old, faulty, "dataset.propensity=chance") == 2
    assert "at most 1" in capsys.readouterr().err


@pytest.mark.slow
def test_mlflow_links_a_refit_logs_the_checks_and_moves_the_alias(old, tmp_path):
    uri = f"sqlite:///{tmp_path}/store.db"
    tracking = ["tracking.enabled=true", f"tracking.uri={uri}"]
    assert command("refit", old, "-o", "first", "decide.explore=0.1", *tracking) == 0
    assert command("refit", "first", saved(loans(500, 1, turn=0.8), "b.csv"), "-o", "second") == 0
    first, second = (read(f"{run}/result.json")["mlflow"] for run in ("first", "second"))
    client, rows = mlflow.MlflowClient(uri), loans(500, 2, turn=0.8)
    assert client.get_run(second["run_id"]).data.tags["csopt.refit_of"] == first["run_id"]
    for _ in range(2):
        found = compared("first", "second", rows, "--alias", "loans@champion", *tracking)[1]
    assert compared("first", "first", rows, "--alias", "loans@champion")[1]["winner"] == "neither"
    version = client.get_model_version_by_alias("loans", "champion")
    assert (int(version.version), version.run_id) == (1, second["run_id"])
    mlflow.set_tracking_uri(uri)
    served = mlflow.pyfunc.load_model("models:/loans@champion").predict(rows)
    pd.testing.assert_frame_equal(served, csopt.load("second").decide(rows))
    assert set(served["propensity"]) == {0.1, 0.9}
    assert command("evaluate", "second", "rows.csv", *tracking) == 0
    experiment = [client.get_experiment_by_name("csopt").experiment_id]
    logged = {run.info.run_name: run.data.metrics for run in client.search_runs(experiment)}
    assert logged["compare rows.csv"]["saving"] == pytest.approx(found["saving"])
    assert logged["evaluate rows.csv"]["mean_cost"] == pytest.approx(found["new"]["mean_cost"])
