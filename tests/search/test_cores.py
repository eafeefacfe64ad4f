"""A run uses the cores that it may, and gives the same model on any number of them."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import cpu_count
from sklearn.datasets import make_classification

import csopt
from csopt._base.machine import cores

needs_two = pytest.mark.skipif(cpu_count() < 2, reason="needs two cores")


@pytest.mark.parametrize(
    ("backend", "n_trials", "n_jobs"),
    [(["linear", "xgboost"], 24, 2), ("linear", 14, 4), ("xgboost", 1, 3)],
    ids=["trials side by side", "drawn trials", "folds side by side"],
)
def test_the_model_does_not_depend_on_the_number_of_jobs(backend, n_trials, n_jobs):
    X, y = make_classification(300, 6, flip_y=0.2, random_state=0)
    options = {"backend": backend, "n_trials": n_trials, "cv": 4, "features": "plain"}
    one, many = (csopt.CostSearchCV(n_jobs=n, **options).fit(X, y) for n in (1, n_jobs))
    assert one.cv_results_["params"] == many.cv_results_["params"]
    assert one.cv_results_["state"] == many.cv_results_["state"]
    np.testing.assert_array_equal(one.predict_proba(X), many.predict_proba(X))


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, cpu_count()),
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "999,2"}, cpu_count()),
        ({"SLURM_CPUS_PER_TASK": "1"}, 1),
        ({"SUBMITIT_EXECUTOR": "local"}, 1),
        ({"LOKY_MAX_CPU_COUNT": "1"}, 1),
    ],
)
def test_a_run_keeps_to_its_share_of_the_cores(monkeypatch, variables, expected):
    monkeypatch.delenv("OMP_NUM_THREADS")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert cores(None) == expected


def test_a_worker_of_a_pool_takes_one_core(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(cores, None).result() == 1


@needs_two
@pytest.mark.slow
def test_with_a_core_to_spare_another_process_logs_the_same_run(tmp_path):
    from mlflow import MlflowClient

    uri, output = f"sqlite:///{tmp_path}/mlflow.db", tmp_path / "run"
    script = "import sys; from csopt._cli.main import main; assert not main(); "
    script += "assert 'mlflow' not in sys.modules"
    settings = ["dataset=german", "backend=linear", "search.n_trials=3", f"tracking.uri={uri}"]
    subprocess.run(
        [sys.executable, "-c", script, "run", *settings, f"output={output}"],
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        check=True,
    )
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("csopt").experiment_id])
    assert [run.info.status for run in runs] == ["FINISHED"] * 4
    assert '"model_uri": "models:/' in (output / "result.json").read_text()
