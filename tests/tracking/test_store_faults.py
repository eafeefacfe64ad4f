"""The local store under kills, races and files that are no store."""

import multiprocessing
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from tracked import RESULT, Study, fit, record

from csopt._tracking.store import MlflowStore

pytestmark = pytest.mark.slow

TRIALS = [record(0, fits=[fit(0.5, 0.2, 0.9)])]

# One interpreter pays for importing MLflow, and forks the processes that race or get killed.
FORKS = """
import os, signal, sys
import sqlalchemy
from tracked import RESULT, Study, record
from csopt._tracking import library
library.load("csopt._tracking.session")
import mlflow.store.tracking.sqlalchemy_store

def fork(task):
    if pid := os.fork():
        return pid
    try:
        os._exit(task())
    finally:
        os._exit(1)

def search(name):
    study = Study(sys.argv[1], name)
    tracker = study.open()
    tracker.log_trial(record(0), None)
    tracker.finish(RESULT, [])
    print(*study.warnings, file=sys.stderr, flush=True)
    return len(study.warnings)

def killed_in_creation():
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def kill(connection, cursor, statement, *rest):
        if "CREATE TABLE latest_metrics" in statement:
            os.kill(os.getpid(), signal.SIGKILL)
    return search("killed")

codes = [os.wait4(fork(killed_in_creation), 0)[1]]
codes += [os.waitpid(pid, 0)[1] for pid in [fork(lambda: search(name)) for name in "aab"]]
print(*codes)
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_kill_during_creation_and_then_a_race_leave_a_sound_store(tmp_path):
    uri = f"sqlite:///{tmp_path}/new folder/mlflow.db"
    variables = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", FORKS, uri], env=variables, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(signal.SIGKILL.value), "0", "0", "0"], done.stderr
    for name in "ab":
        Study(uri, name).assert_whole(1)


class Killed(Exception):
    pass


def test_a_search_cut_short_at_any_request_is_completed_by_the_next(study, monkeypatch, tmp_path):
    """Each request is a transaction, so a kill can only fall between two of them."""
    (tmp_path / "0.csopt").write_text("a model")
    original, left = MlflowStore.__init__, [0]

    def mortal(self, address, pulse):
        def counted(upload):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            pulse(upload)

        original(self, address, counted)
        self._client.delete_run = lambda run_id: None  # The dead do not tidy up.

    def search():
        tracker = study.open()
        tracker.catch_up(TRIALS, lambda number: tmp_path / f"{number}.csopt")
        tracker.finish(RESULT, [])

    for requests in range(100):
        study.id, study.warnings, left[0] = f"{study.id[:32]}-{requests}", [], requests
        with monkeypatch.context() as patch:
            patch.setattr(MlflowStore, "__init__", mortal)
            search()
        if not study.warnings:
            break
        search()
        study.assert_whole(1)
        assert [len(study.artifacts(run)) for run in study.runs("trial")] == [1]
        assert len(study.runs("fit")) == len(study.warnings) == 1
    assert 10 < requests < 99


def test_a_file_that_is_no_store_costs_a_warning_and_stays_as_it_is(tmp_path, capfd):
    path = tmp_path / "notes.db"
    path.write_text("not a database " * 100)
    study = Study(str(path), "a")
    study.open().finish(RESULT, [])
    (warning,) = study.warnings
    assert "file is not a database" in warning
    assert path.read_text() == "not a database " * 100
    assert capfd.readouterr() == ("", "")


def test_trials_wait_for_a_locked_store_while_the_search_goes_on(study):
    tracker = study.open()
    tracker.where()
    with closing(sqlite3.connect(study.uri.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN EXCLUSIVE")
        for trial in TRIALS:
            tracker.log_trial(trial, None)
    tracker.finish(RESULT, [])
    study.assert_whole(1)
    assert not study.warnings
