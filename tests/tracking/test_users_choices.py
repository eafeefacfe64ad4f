"""What the user has told MLflow holds for csopt too."""

import uuid

import mlflow
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import csopt
from csopt._cli.main import main

X, Y = make_classification(80, n_features=4, random_state=0)
COSTS = [[0, 1], [5, 0]]
QUICK = ["loss=cross_entropy", "search.n_trials=1", "search.folds=2", "search.repeats=1"]
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::csopt.CsoptWarning")]


def experiment_of_a_search(client, **tracking):
    name = uuid.uuid4().hex
    tracking = tracking | {"name": name}
    csopt.CostSearchCV(estimator=LogisticRegression(), cv=2, tracking=tracking).fit(X, Y)
    (found,) = (
        one.name
        for one in client.search_experiments()
        if client.search_runs([one.experiment_id], f"run_name = '{name}'")
    )
    return found


def test_the_chosen_experiment_is_honoured(users_mlflow, monkeypatch):
    assert experiment_of_a_search(users_mlflow) == "csopt"
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "by name")
    assert experiment_of_a_search(users_mlflow) == "by name"
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", users_mlflow.create_experiment("by ID"))
    assert experiment_of_a_search(users_mlflow) == "by ID"
    mlflow.set_experiment("in Python")
    assert experiment_of_a_search(users_mlflow) == "in Python"
    assert experiment_of_a_search(users_mlflow, experiment="by key") == "by key"
    assert experiment_of_a_search(users_mlflow, experiment="csopt") == "csopt"


def test_the_commands_follow_the_chosen_experiment_too(users_mlflow, tmp_path, monkeypatch):
    rows, run = tmp_path / "rows.csv", tmp_path / "run"
    pd.DataFrame(X, columns=list("abcd")).assign(y=Y).to_csv(rows, index=False)
    team = users_mlflow.create_experiment("team")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", team)
    keys = [*QUICK, "backend=linear", f"dataset.path={rows}", f"output={run}"]
    result = csopt.run([*keys, "tracking.experiment=csopt"])
    used = users_mlflow.get_run(result["mlflow"]["run_id"]).info.experiment_id
    assert users_mlflow.get_experiment(used).name == "csopt"
    assert main(["monitor", str(run), str(rows), "--log"]) == 0
    assert [one.info.run_name for one in users_mlflow.search_runs([team])] == ["monitor rows.csv"]


def test_an_experiment_belongs_to_its_store(users_mlflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mlflow.set_tracking_uri("sqlite:///theirs.db")
    try:
        mlflow.set_experiment("loans")
        assert experiment_of_a_search(mlflow.MlflowClient()) == "loans"
        assert experiment_of_a_search(users_mlflow, uri=users_mlflow.tracking_uri) == "csopt"
    finally:
        mlflow.set_tracking_uri(None)


def test_inner_fits_stay_out_of_autologging(autologged, tmp_path):
    trees = {"backend": "forest", "loss": "auto", "params": {"n_trees": 2}}
    csopt.CostSensitiveClassifier(COSTS, **trees).fit(X, Y)
    csopt.CostSearchCV(COSTS, estimator=LogisticRegression(), cv=2, n_jobs=2).fit(X, Y)
    csopt.ConeSearchCV(LogisticRegression(), n_trials=2, cv=2, tracking=True).fit(X, Y)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
    keys = ["dataset.target=y", "costs.fn=5", "backend=xgboost", f"output={tmp_path}"]
    csopt.run([*QUICK, *keys, "tracking=off"], data=frame)
    with pytest.raises(csopt.CsoptError):
        csopt.CostSensitiveClassifier(COSTS, params={"no such": 1}).fit(X, Y)
    assert autologged() == 0
    LogisticRegression().fit(X, Y)
    assert autologged() == 1
