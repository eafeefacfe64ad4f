"""Each fails when MLflow changes something private that csopt leans on."""

import sqlite3
from contextlib import closing

import mlflow
import pytest
from mlflow.exceptions import MlflowException
from mlflow_server import free_port
from old_stores import MLFLOW_2_22
from sklearn.linear_model import LogisticRegression

from csopt._tracking import internals

pytestmark = pytest.mark.slow


def test_a_built_database_has_the_first_of_the_revisions(tmp_path):
    uri = f"sqlite:///{tmp_path}/new.db"
    internals.build_database(uri, "file:///files")
    current, *older = internals.schema_revisions()
    with closing(sqlite3.connect(tmp_path / "new.db")) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [(current,)]
    assert MLFLOW_2_22 in older
    assert mlflow.MlflowClient(uri).get_experiment("0").artifact_location == "file:///files/0"


def test_a_status_is_set_with_its_time(users_mlflow):
    run_id = users_mlflow.create_run("0").info.run_id
    internals.set_status(users_mlflow, run_id, "KILLED", 1234)
    info = users_mlflow.get_run(run_id).info
    assert (info.status, info.end_time) == ("KILLED", 1234)


def test_a_server_is_asked_only_once():
    with pytest.raises(MlflowException, match="refused"):
        internals.ask_server(f"http://127.0.0.1:{free_port()}", 1)


@pytest.mark.usefixtures("users_mlflow")
def test_the_experiment_set_in_python_is_seen():
    assert internals.experiment_set_in_python() is None
    assert mlflow.set_experiment("seen").experiment_id == internals.experiment_set_in_python()


def test_autologging_returns_when_the_last_block_ends(autologged):
    first, second = internals.without_autologging(), internals.without_autologging()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)  # As threads do, out of order.
    LogisticRegression().fit([[0], [1]], [0, 1])
    second.__exit__(None, None, None)
    assert autologged() == 0
    LogisticRegression().fit([[0], [1]], [0, 1])
    assert autologged() == 1
