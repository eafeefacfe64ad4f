import mlflow
import numpy as np
import pytest
from oracles import loans
from sklearn.linear_model import LogisticRegression

import csopt

X, y = loans()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("users_store")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder / 'mlflow.db'}")
        yield mlflow.MlflowClient()


def children(client, run):
    query = f"tags.mlflow.parentRunId = '{run.info.run_id}'"
    return client.search_runs([run.info.experiment_id], query)


def test_trials_of_two_workers_nest_under_the_open_run_which_stays_open(client):
    search = csopt.CostSearchCV(backend="linear", n_trials=8, n_jobs=2, cv=2, tracking=True)
    with mlflow.start_run() as run:
        search.fit(X, y)
        assert mlflow.active_run().info.run_id == run.info.run_id
        assert client.get_run(run.info.run_id).info.status == "RUNNING"
    trials = children(client, run)
    assert sorted(int(trial.data.tags["csopt.trial"]) for trial in trials) == list(range(8))
    assert {trial.info.status for trial in trials} == {"FINISHED"}
    (logged,) = client.search_logged_models([run.info.experiment_id])
    served = mlflow.pyfunc.load_model(logged.model_uri).predict(X)
    np.testing.assert_array_equal(served["decision"], search.predict(X))


@pytest.mark.parametrize(("tracking", "n_trials"), [(False, 0), (True, 1)])
def test_a_wrapped_estimator_is_tracked_only_when_asked(client, tracking, n_trials):
    search = csopt.ConeSearchCV(LogisticRegression(), n_trials=2, cv=2, tracking=tracking)
    with mlflow.start_run() as run:
        search.fit(X[["risk"]], y)
    assert len(children(client, run)) == n_trials
