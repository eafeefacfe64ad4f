"""A database that csopt did not create is never migrated."""

import os
import re
import uuid

import pytest
from mlflow_server import free_port
from old_stores import connect, layout, make_foreign, make_newer, make_older
from postgres_server import postgres_server
from sqlalchemy import NullPool, create_engine
from tracked import RESULT, Study, record

import csopt
from csopt._cli.main import main

pytestmark = pytest.mark.slow

QUICK = ["dataset=german", "backend=linear", "loss=cross_entropy", "search.n_trials=1"]
QUICK += ["search.folds=2", "search.repeats=1"]
KINDS = [
    (make_older, "an older MLflow.*mlflow db upgrade"),
    (make_newer, "a newer MLflow.*pip install -U mlflow"),
]


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server.url.replace("postgresql:", "postgresql+psycopg:")


@pytest.fixture(params=["sqlite", "postgresql"])
def empty(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/team.db"
    server, name = request.getfixturevalue("postgres"), f"team{uuid.uuid4().hex}"
    with create_engine(
        server, poolclass=NullPool, isolation_level="AUTOCOMMIT"
    ).begin() as database:
        database.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


def search(uri):
    study = Study(uri, uuid.uuid4().hex)
    tracker = study.open()
    tracker.log_trial(record(0), None)
    tracker.finish(RESULT, [])
    return study


@pytest.mark.parametrize(("make", "message"), KINDS)
def test_a_search_and_the_ui_say_what_is_wrong_and_change_nothing(empty, make, message, capsys):
    make(empty)
    before = layout(empty)
    (warning,) = search(empty).warnings
    assert main(["ui", "--uri", empty, "--port", str(free_port())]) == 2
    for said in (warning, " ".join(capsys.readouterr().err.split())):
        assert re.search(message, said)
        assert "hunter2" not in said
    assert layout(empty) == before


@pytest.mark.parametrize("key", ["tracking.uri", "search.storage"])
def test_another_applications_database_is_refused_untouched(empty, key, tmp_path):
    make_foreign(empty)
    before = layout(empty)
    with pytest.raises(csopt.CsoptError, match="left it as it is") as refusal:
        csopt.run([*QUICK, f"{key}={empty}", f"output={tmp_path}/run"])
    assert "hunter2" not in str(refusal.value)
    assert layout(empty) == before
    assert {path.name for path in tmp_path.iterdir()} <= {"team.db", "run"}


def test_a_study_is_refused_mlflows_database(empty, tmp_path):
    search(empty)
    before = layout(empty)
    with pytest.raises(csopt.CsoptError, match="another application's database"):
        csopt.run([*QUICK, "tracking=off", f"search.storage={empty}", f"output={tmp_path}/run"])
    assert layout(empty) == before


def test_the_run_stays_whole_in_its_folder(tmp_path, monkeypatch):
    make_older(uri := f"sqlite:///{tmp_path}/team.db")
    before = (tmp_path / "team.db").read_bytes()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{uri}?timeout=5")
    with pytest.warns(csopt.CsoptWarning, match="older MLflow"):
        result = csopt.run([*QUICK, f"output={tmp_path}/lost"])
    assert result["mlflow"]["run_id"] is None
    assert len(csopt.load(tmp_path / "lost").classes) == 2
    # Nor is it opened as the registry, or as MLflow's own store, while the run goes elsewhere.
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", uri)
    monkeypatch.setenv("MLFLOW_REGISTRY_STORE_URI", uri)
    result = csopt.run([*QUICK, f"output={tmp_path}/lost", f"tracking.uri={tmp_path}/own.db"])
    assert result["mlflow"]["model_uri"]
    assert main(["ui", str(tmp_path / "lost"), "--port", str(free_port())]) == 2
    assert (tmp_path / "team.db").read_bytes() == before


@pytest.mark.parametrize("ours", [True, False])
def test_the_default_store_follows_mlflow_only_if_csopt_made_it(ours, tmp_path, monkeypatch):
    monkeypatch.setenv("CSOPT_HOME", str(tmp_path))
    uri, root = f"sqlite:///{tmp_path}/mlflow.db", "mlflow-artifacts" if ours else "mlruns"
    make_older(uri, f"{(tmp_path / root).as_uri()}/0")
    with connect(uri) as database:
        database.exec_driver_sql("UPDATE experiments SET name = 'Earlier'")
    before, study = layout(uri), search(uri)
    assert (layout(uri) == before) == bool(study.warnings) != ours
    if ours:
        study.assert_whole(1)
        assert study.client.get_experiment("0").name == "Earlier"


def test_an_empty_database_becomes_a_store_whose_files_go_to_a_fixed_place(
    empty, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    study = search(empty)
    study.assert_whole(1)
    beside = f"{tmp_path}/team" if "sqlite" in empty else f"{os.environ['CSOPT_HOME']}/mlflow"
    for experiment in study.client.search_experiments():
        assert experiment.artifact_location.startswith(f"file://{beside}-artifacts")
