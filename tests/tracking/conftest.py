import os
import uuid
from unittest.mock import patch

import mlflow
import pytest
from tracked import Study


@pytest.fixture
def study():
    """A new study in the default store."""
    return Study(f"sqlite:///{os.environ['CSOPT_HOME']}/mlflow.db", uuid.uuid4().hex)


@pytest.fixture
def users_mlflow(study, monkeypatch):
    """A client of the store that the user's own MLflow calls go to, for this test only."""
    study.open().finish({})
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=study.uri):
        yield study.client


@pytest.fixture
def autologged(users_mlflow):
    """Turn autologging on, and count the runs that it makes."""
    experiment = mlflow.set_experiment(uuid.uuid4().hex).experiment_id
    flavours = (mlflow.sklearn, mlflow.xgboost)
    for flavour in flavours:
        flavour.autolog(silent=True, log_models=False, log_datasets=False)
    yield lambda: sum(
        "csopt.kind" not in run.data.tags for run in users_mlflow.search_runs([experiment])
    )
    for flavour in flavours:
        flavour.autolog(disable=True)
