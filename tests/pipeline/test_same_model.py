"""The same rows, costs, seed and budget give the same model, whichever way csopt is called."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import loans

import csopt

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]

COSTS = {"fn": 5, "fp": 1}
KEYS = [
    *("dataset.target=status", "dataset.positive=bad", "dataset.weight=weight"),
    *("dataset.group=customer", "dataset.test_size=0", "search.folds=3", "seed=7", "tracking=off"),
]
PRICED = [*KEYS, "costs.fn=5", "costs.fp=1"]
BLEND = [*PRICED, "backend=[linear,xgboost]", "backend.xgboost.n_rounds=20", "search.n_trials=8"]
SHARED = {"cv": 3, "random_state": 7, "pos_label": "bad"}


def table(seed):
    X, y = loans(300, seed)
    X["town"] = X["town"].mask(X.index % 11 == 0)
    rng = np.random.default_rng(seed)
    customer = [f"c{number}" for number in rng.integers(60, size=len(X))]
    return X.assign(blank=np.nan, weight=rng.integers(1, 4, len(X)), customer=customer, status=y)


TABLE, LATER = table(0), table(1)


def fitted(estimator):
    X = TABLE.drop(columns=["weight", "customer", "status"])
    return estimator.fit(X, TABLE["status"], TABLE["weight"], groups=TABLE["customer"])


def assert_same(model, other):
    decided = model.decide(LATER)
    assert decided["decision"].nunique() == 2
    pd.testing.assert_frame_equal(decided, other.decide(LATER), check_exact=True)


@pytest.fixture(scope="module")
def by_command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    TABLE.to_csv(folder / "rows.csv", index=False)
    command = [sys.executable, "-m", "csopt", "run", "dataset.path=rows.csv", "output=run", *BLEND]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return csopt.load(folder / "run")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_run_on_a_frame_is_the_command_on_a_file(by_command, frame, tmp_path):
    csopt.run([*BLEND, f"output={tmp_path}"], data=frame(TABLE))
    assert_same(csopt.load(tmp_path), by_command)


def test_the_cost_search_is_the_command(by_command):
    search = csopt.CostSearchCV(COSTS, backend=["linear", "xgboost"], n_trials=8, **SHARED)
    fitted(search.set_params(param_distributions={"xgboost.n_rounds": 20}))
    assert_same(search.model_, by_command)
    assert (search.predict(LATER) == by_command.predict(LATER)).all()


def test_the_cone_search_is_the_f_measure_task(tmp_path):
    keys = "task=fmeasure task.beta=2 backend=linear strategy=cone strategy.max_fits=3"
    result = csopt.run(
        [*KEYS, *keys.split(), "search.n_trials=3", f"output={tmp_path}"], data=TABLE
    )
    search = fitted(csopt.ConeSearchCV(beta=2, n_trials=3, n_candidates=3, **SHARED))
    assert_same(search.model_, csopt.load(tmp_path))
    assert (search.best_t_, search.bound_) == (result["bound"]["t"], result["bound"]["value"])


def test_the_classifier_is_a_run_of_one_trial(tmp_path):
    keys = ["backend=xgboost", "loss=bregman", "loss.R=4", "search.n_trials=1"]
    result = csopt.run([*PRICED, *keys, f"output={tmp_path}"], data=TABLE)
    classifier = fitted(csopt.CostSensitiveClassifier(COSTS, R=4, **SHARED))
    assert_same(classifier.model_, csopt.load(tmp_path))
    search = csopt.CostSearchCV(COSTS, backend="xgboost", loss="bregman", n_trials=1, **SHARED)
    best = fitted(search.set_params(param_distributions={"R": 4})).best_params_
    assert best == {"backend": "xgboost", "loss": "bregman"} | result["best"]["params"]
