"""Faults that strike the real command, with its real learners and MLflow store."""

import ctypes
import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from toy_fleet import wait_until

import csopt

pytestmark = pytest.mark.slow

QUICK = ["dataset=german_numeric", "backend=linear", "search.folds=2", "search.repeats=1"]


def command(fleet, *overrides, **options):
    env = os.environ | {"CSOPT_HOME": str(fleet.folder / "home")}
    arguments = ["-m", "csopt", "run", *QUICK, *overrides]
    return fleet.run(*arguments, cwd=fleet.folder, env=env, stdout=subprocess.DEVNULL, **options)


def in_process(output, *overrides):
    return csopt.run([*QUICK, f"output={output}", "tracking.enabled=false", *overrides])


def n_ended(output):
    journal = output / "study" / "journal.log"
    return journal.read_text().count('"values":[') if journal.exists() else 0


def kill_when(process, condition):
    wait_until(lambda: condition() or process.poll() is not None)
    process.kill()
    process.wait()


def tracked_runs(fleet):
    """Each run's status and trial number; a parent has None for a number."""
    [store] = (fleet.folder / "home").glob("*.db")
    query = """SELECT status, CAST(value AS INTEGER) FROM runs LEFT JOIN tags
        ON tags.run_uuid = runs.run_uuid AND key = 'csopt.trial'
        WHERE lifecycle_stage = 'active' ORDER BY 2"""
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute(query).fetchall()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "study")
    return {path: path.read_bytes() for path in files}


def trial_params(output):
    return [trial["candidate"] for trial in json.loads((output / "trials.json").read_text())]


def test_kills_from_the_first_file_to_the_last_leave_one_whole_run(fleet):
    output, overrides = fleet.folder / "run", ["output=run", "search.n_trials=14"]
    for moment in (
        lambda: any(path.stat().st_size for path in fleet.folder.glob("home/*.db*")),
        lambda: n_ended(output) >= 4,
        (output / "model").exists,
    ):
        kill_when(command(fleet, *overrides), moment)
    fleet.finish(command(fleet, *overrides))
    runs = tracked_runs(fleet)
    assert [number for _, number in runs] == [None, *range(14)]
    assert not {"RUNNING", "FAILED"} & {status for status, _ in runs}
    undisturbed = in_process(fleet.folder / "calm", "search.n_trials=14")
    assert trial_params(output) == trial_params(fleet.folder / "calm")
    assert json.loads((output / "result.json").read_text())["test"] == undisturbed["test"]


def test_ctrl_c_keeps_a_usable_model(fleet):
    output = fleet.folder / "run"
    overrides = ["output=run", "search.n_trials=100000", "search.n_jobs=2"]
    process = command(fleet, *overrides, start_new_session=True)
    wait_until(lambda: n_ended(output) >= 3)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    result = json.loads((output / "result.json").read_text())
    assert result["interrupted"]
    rows = pd.read_csv(Path(__file__).parents[2] / "conf" / "data" / "german_numeric.csv.gz")
    assert csopt.load(output).decide(rows)["decision"].nunique() == 2
    statuses = [status for status, _ in tracked_runs(fleet)]
    assert len(statuses) == result["search"]["n_trials"] + 1
    assert "RUNNING" not in statuses


def test_runs_started_at_once_in_an_empty_folder_all_succeed(fleet):
    for process in [command(fleet, "search.n_trials=2") for _ in range(2)]:
        fleet.finish(process)
    assert len(list(fleet.folder.glob("runs/*/result.json"))) == 2
    assert [number for _, number in tracked_runs(fleet)] == [None, None, 0, 0, 1, 1]


def test_two_machines_share_one_study_and_one_parent_run(fleet, postgres):
    shared = [f"search.storage={postgres.url}", f"search.study=s{uuid.uuid4().hex}"]
    workers = [command(fleet, *shared, "search.n_trials=20", f"output={name}") for name in "ab"]
    assert "hunter2" not in "".join(fleet.finish(worker) for worker in workers)
    [result] = fleet.folder.glob("*/result.json")
    assert json.loads(result.read_text())["search"]["n_trials"] == 20
    runs = tracked_runs(fleet)
    assert [number for _, number in runs] == [None, *range(20)]
    assert runs[0][0] == "FINISHED"
    assert not [path for path, text in contents(fleet.folder).items() if b"hunter2" in text]


@pytest.fixture
def finished(tmp_path):
    in_process(tmp_path / "run", "search.n_trials=2")
    return tmp_path / "run"


def test_a_refused_resume_names_the_change_and_touches_nothing(finished):
    before = contents(finished)
    for override, name in [
        ("costs.fn=9", "costs"),
        ("dataset.drop=[0]", "data"),
        ("loss.R=4", "search space"),
        ("seed=1", "seed"),
    ]:
        with pytest.raises(csopt.CsoptError, match=rf"changed: .*\b{name} \("):
            in_process(finished, "search.n_trials=3", override)
    assert contents(finished) == before


def test_a_full_disk_harms_no_earlier_result(fleet, finished):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    room, before = (finished / "study" / "journal.log").stat().st_size + 4000, contents(finished)
    overrides = ["output=run", "search.n_trials=12", "tracking.enabled=false"]
    errors = fleet.finish(command(fleet, *overrides, preexec_fn=leave_little_room), code=2)
    assert "Cannot write" in errors
    assert "Traceback" not in errors
    changed = [path.name for path, text in contents(finished).items() if text != before.get(path)]
    assert set(changed) <= {"config.yaml"}
    assert in_process(finished, "search.n_trials=12")["search"]["n_trials"] == 12


@pytest.mark.skipif(sys.platform != "linux", reason="drops a Linux capability")
def test_a_read_only_folder_is_named(fleet, finished):
    def obey_permissions():
        """As root, give up CAP_DAC_OVERRIDE (1) through PR_CAPBSET_DROP (24)."""
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)

    before = contents(finished)
    for path in [finished, *finished.rglob("*")]:
        path.chmod(0o555)
    overrides = ["output=run", "search.n_trials=4", "tracking.enabled=false"]
    errors = fleet.finish(command(fleet, *overrides, preexec_fn=obey_permissions), code=2)
    assert "Cannot write" in errors
    assert "Traceback" not in errors
    assert contents(finished) == before
