import mlflow
import numpy as np
import pytest
from oracles import loans
from sklearn.linear_model import LogisticRegression

import csopt

pytestmark = pytest.mark.slow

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


def logged_models(client, experiment, folder):
    """Each trial's stored model, by trial and path, and the final model as MLflow serves it."""
    ids = [client.get_experiment_by_name(experiment).experiment_id]
    found = {}
    for run in client.search_runs(ids):
        if trial := run.data.tags.get("csopt.trial"):
            (place := folder / run.info.run_id).mkdir()
            client.download_artifacts(run.info.run_id, "", str(place))
            found |= {
                (trial, file.relative_to(place)): csopt.load(file).decide(X)
                for file in place.rglob("*.csopt")
            }
    (final,) = client.search_logged_models(ids)
    return found | {"final": mlflow.pyfunc.load_model(final.model_uri).predict(X)}


def test_a_search_logs_the_trial_models_and_the_final_model_of_a_run(client, tmp_path):
    search = csopt.CostSearchCV([[0, 5], [1, 0]], backend="linear", n_trials=2, cv=2)
    search.set_params(tracking={"experiment": "search"}).fit(X, y)
    keys = "costs.matrix=[[0,5],[1,0]] backend=linear search.n_trials=2 search.folds=2"
    keys += " dataset.test_size=0 tracking.experiment=run"
    csopt.run([*keys.split(), f"output={tmp_path / 'run'}"], data=X.assign(status=y))
    of_search, of_run = (logged_models(client, name, tmp_path) for name in ("search", "run"))
    assert of_search.keys() == of_run.keys()
    assert len(of_run) == 3
    for key, decided in of_run.items():
        assert of_search[key].equals(decided)
