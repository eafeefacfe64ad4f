"""What differs between releases of the dependencies. CI also runs these on the lowest ones."""

import json
import re
import tomllib
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from oracles import loans
from released.asking import RELEASES, TABLES

import csopt

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]

ROOT = Path(__file__).parents[1]
LOANS = [f"dataset.path={TABLES / 'loans.csv'}", "dataset.target=status", "dataset.positive=bad"]
QUICK = [*LOANS, "search.folds=2", "search.n_trials=2", "tracking=off"]
COSTS = "costs.fn=5 costs.fp=1"


def test_the_lowest_versions_are_the_floors():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    floors = {tuple(line.partition(",")[0].split(">=")) for line in needed}
    lowest = re.findall(r"(.+)~=(.+)\.0", (ROOT / ".ci" / "lowest.txt").read_text())
    assert len(lowest) == 5
    assert set(lowest) <= floors


def test_a_tracked_run_knows_its_rows_and_its_params_and_logs_its_model(tmp_path):
    keys = ["backend=xgboost", "backend.xgboost.n_rounds=10", "search.n_trials=8", "search.folds=2"]
    result = csopt.run([*LOANS, *COSTS.split(), *keys, f"output={tmp_path}"])
    released = json.loads((RELEASES[0] / "folders" / "linear" / "result.json").read_text())
    assert result["data"]["fingerprint"] == released["data"]["fingerprint"]
    assert sum(result["importance"]["params"].values()) == pytest.approx(1)
    client = mlflow.MlflowClient(result["mlflow"]["tracking_uri"])
    parent = client.get_run(result["mlflow"]["run_id"])
    assert parent.info.status == "FINISHED"
    [model] = client.search_logged_models(
        [parent.info.experiment_id], f"source_run_id = '{parent.info.run_id}'"
    )
    rows = pd.read_csv(TABLES / "loans_new.csv").drop(columns="status")
    served = mlflow.pyfunc.load_model(model.artifact_location).predict(rows)
    pd.testing.assert_frame_equal(served, csopt.load(tmp_path).decide(rows))


@pytest.mark.parametrize("text", [object, "string", "category"])
def test_the_users_frame_is_left_as_it_was(text):
    X, y = loans(200, 0)
    X["town"] = X["town"].mask(X.index % 7 == 0).astype(text)
    X["gappy"] = np.where(X.index % 5 == 0, np.inf, X.index / 3)
    before = X.copy(deep=True)
    model = csopt.CostSensitiveClassifier({"fn": 5, "fp": 1}, backend="linear").fit(X, y)
    decided = model.model_.decide(X)
    decided.iloc[:, 1:] = 0.0
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize("name", ["xgboost", "three_classes"])
def test_trees_of_a_later_xgboost_are_explained_from_their_own_start(name):
    asked = json.loads((RELEASES[0] / "models" / f"{name}.json").read_text())
    model = csopt.load(RELEASES[0] / "models" / f"{name}.csopt")
    rows = pd.read_csv(RELEASES[0] / asked["rows"])
    table, proba = model.explain(rows, model.classes[0]), model.predict_proba(rows)
    log_odds = np.log(proba[:, 0] / proba[:, 1:].sum(axis=1))
    np.testing.assert_allclose(table.sum(axis=1) + table.attrs["base"], log_odds, atol=1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        f"{COSTS} backend=scorecard",
        f"{COSTS} backend=linear decide.share=0.1",
        f"{COSTS} backend=xgboost backend.xgboost.n_rounds=10 dataset.monotone={{risk:1}}",
        "backend=linear task=metric task.metric=macro_f1",
    ],
)
def test_each_kind_of_run_decides_and_gives_reasons(keys, tmp_path):
    csopt.run([*QUICK, *keys.split(), f"output={tmp_path}"])
    rows = pd.read_csv(TABLES / "loans_new.csv").drop(columns="status")
    decided = csopt.load(tmp_path).decide(rows, reasons=1)
    assert set(decided["decision"]) == {"bad", "good"}
    assert set(decided["reason_1"]) & set(rows)
