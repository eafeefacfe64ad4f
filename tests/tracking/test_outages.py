"""A real server that is down, hangs or dies."""

import os
import signal
import uuid
from contextlib import ExitStack

import pytest
from mlflow_server import free_port, mlflow_server
from tracked import RESULT, Study, fit, record

TRIALS = [record(0), record(1, fits=[fit(0.5, 0.2, 0.9)]), record(2, state="failed")]


class Server:
    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.start()

    def start(self):
        """On a new port, so that no abandoned request can be what fills the store in."""
        self.url, self.process = self._stack.enter_context(mlflow_server(self._folder))
        Study(self.url, "").client.search_experiments()  # Its first answer takes seconds.

    def kill(self):
        self._stack.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ExitStack() as stack:
        yield Server(tmp_path_factory.mktemp("server"), stack)


@pytest.fixture
def remote(server):
    return Study(server.url.replace("://", "://me:hunter2@"), uuid.uuid4().hex)


def repeat(study, tmp_path):
    (tmp_path / "0.csopt").write_text("a model")
    tracker = study.open()
    tracker.catch_up(TRIALS, lambda number: tmp_path / f"{number}.csopt")
    where = tracker.where()
    tracker.finish(RESULT, [])
    study.assert_whole(3)
    assert len(study.runs("fit")) == 1
    assert study.artifacts(study.runs("trial")[0]) == ["model.csopt"]
    return where


def test_a_server_gets_everything_and_no_password_shows(remote, server, tmp_path, capfd):
    where = repeat(remote, tmp_path)
    assert where["url"].startswith(f"{server.url}/#/experiments/")
    assert "hunter2" not in repr([where, [run.to_dictionary() for run in remote.runs()]])
    assert not remote.warnings
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_a_server_that_is_down_costs_one_warning(scheme, tmp_path, capfd):
    study = Study(f"{scheme}://me:hunter2@127.0.0.1:{free_port()}", "down")
    tracker = study.open()
    for trial in TRIALS:
        tracker.log_trial(trial, None)
    assert tracker.log_model(tmp_path) is None
    assert tracker.where()["run_id"] is None
    tracker.finish(RESULT, [])
    (warning,) = study.warnings
    assert "me:***@127.0.0.1" in warning
    assert "does not answer" in warning
    assert "repeat the command" in warning
    assert capfd.readouterr() == ("", "")


def test_a_server_that_hangs_is_filled_in_later(remote, server, tmp_path):
    tracker = remote.open()
    tracker.log_trial(TRIALS[0], None)
    run_id = tracker.where()["run_id"]
    os.killpg(server.process.pid, signal.SIGSTOP)
    try:
        for trial in TRIALS[1:]:
            tracker.log_trial(trial, None)
        tracker.finish(RESULT, [])
    finally:
        os.killpg(server.process.pid, signal.SIGCONT)
    assert repeat(remote, tmp_path)["run_id"] == run_id
    assert len(remote.warnings) == 1


def test_a_server_that_dies_is_filled_in_later(remote, server, tmp_path, caplog):
    tracker = remote.open()
    tracker.log_trial(TRIALS[0], None)
    run_id = tracker.where()["run_id"]
    server.kill()
    try:
        tracker.log_trial(TRIALS[1], None)
        tracker.finish(RESULT, [])
    finally:
        server.start()
    remote.uri = server.url
    assert repeat(remote, tmp_path)["run_id"] == run_id
    assert len(remote.warnings) == 1
    assert "Retrying" not in caplog.text
