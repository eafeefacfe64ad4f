"""A list of backends is searched and blended, a plugin among them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import saved_components

import csopt

pytest.importorskip("csopt_lightgbm")

BOTH = {"linear", "lightgbm"}
QUICK = [
    "dataset.path=rows.csv",
    "search.folds=2",
    "search.repeats=1",
    "tracking=off",
    "output=out",
]
QUICK += ["backend.lightgbm.n_rounds=40"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    """A slope that suits a line and a step that suits a tree, so that a blend wants both."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 9)).round(3)).add_prefix("x")
    margins = 0.7 * X.iloc[:, 1:].sum(axis=1) + 3 * (X["x0"].abs() > 0.7) - 2
    frame = X.assign(y=(margins + rng.logistic(size=len(X)) > 0).astype(int))
    frame.to_csv("rows.csv", index=False)
    return frame


def backends(folder):
    """Those of a run's trials, in order, and those in its blend."""
    trials, result = (
        json.loads(Path(folder, f"{n}.json").read_bytes()) for n in ("trials", "result")
    )
    return [t["candidate"]["backend"] for t in trials], {p["backend"] for p in result["blend"]}


@pytest.mark.slow
def test_the_command_blends_the_list_and_resumes_with_no_other(cli, rows):
    command = ["run", *QUICK, "backend=[linear,lightgbm]"]
    assert cli(*command, "search.n_trials=2").code == 0
    assert backends("out") == (["linear", "lightgbm"], BOTH)
    assert cli(*command, "search.n_trials=4").code == 0
    assert backends("out") == (["linear", "lightgbm", "linear", "linear"], BOTH)
    assert (csopt.load("out").predict(rows) == rows["y"]).mean() > 0.75
    refused = cli(*command, "search.n_trials=5", "backend=[forest,lightgbm]")
    assert refused.code == 2
    assert "search space" in refused.err


@pytest.mark.parametrize(
    "text", ["backend: [linear, lightgbm]", "backend: {name: [linear, lightgbm]}"]
)
@pytest.mark.slow
def test_a_config_file_may_hold_the_list(cli, text):
    Path("mine.yaml").write_text(text)
    assert cli("run", "--config", "mine.yaml", *QUICK, "search.n_trials=2").code == 0
    assert backends("out") == (["linear", "lightgbm"], BOTH)


@pytest.mark.slow
def test_a_list_is_one_job_of_a_sweep(cli):
    assert (
        cli("run", "-m", *QUICK, "backend=[linear,lightgbm],linear", "search.n_trials=2").code == 0
    )
    jobs = sorted(backends(path.parent) for path in Path("out").glob("*/result.json"))
    assert jobs == [(["linear", "lightgbm"], BOTH), (["linear", "linear"], set())]


@pytest.mark.parametrize(
    "search",
    [csopt.CostSearchCV(n_trials=2), csopt.ConeSearchCV(n_trials=2, n_candidates=2)],
    ids=["cost", "cone"],
)
def test_the_searches_take_the_list(search, rows):
    space = {"lightgbm.n_rounds": 40}
    search.set_params(backend=["linear", "lightgbm"], param_distributions=space, cv=2)
    search.fit(rows.drop(columns="y"), rows["y"])
    assert list(search.cv_results_["param_backend"]) == ["linear", "lightgbm"]
    assert {members[0] for members in saved_components(search.model_, "model")} == BOTH
