"""A run's model, result and report change together or not at all."""

import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

KEYS = ["dataset.positive=bad", "costs.fn=5", "costs.fp=1", "search.folds=2", "search.repeats=1"]
N_KILLS = 10


def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    bad = 2 * X[:, 0] + X[:, 1] * X[:, 2] + rng.logistic(size=400) > 1
    return pd.DataFrame(X).add_prefix("x").assign(y=np.where(bad, "bad", "good"))


def run(folder, *keys):
    return csopt.run([*KEYS, f"output={folder}", *keys], data=table())


def contents(folder):
    names = ["result.json", "report.html", "config.yaml", "model/model.csopt", "evidence.npz"]
    return [(folder / name).read_bytes() for name in names]


def assert_consistent(folder):
    """The files tell of one model, which is known by its capacity and its number of trials."""
    result = json.loads((folder / "result.json").read_text())
    capacity = result["decide"]["capacity"]
    assert (csopt.load(folder).predict(table()) == "bad").sum() == capacity
    assert (np.load(folder / "evidence.npz")["decisions"] == 0).sum() == capacity
    assert f"The capacity of {capacity} " in (folder / "report.html").read_text()
    assert f"capacity: {capacity}\n" in (folder / "config.yaml").read_text()
    assert len(json.loads((folder / "trials.json").read_text())) == result["search"]["n_trials"]
    return result


def kill_and_resume(home):
    """Fork runs that die at a seeded step of writing a file, moving one or logging to MLflow."""
    import mlflow
    import sqlalchemy

    folder, rng, steps = home / "run", random.Random(0), [0]

    def attempt(turn, fatal=None):
        def step(*_):
            steps[0] += 1
            if steps[0] == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

        def on_event(event, arguments):
            touches_run = event in ("os.rename", "os.remove") and str(folder) in str(arguments[0])
            if touches_run or (
                event == "open" and "journal.log" in str(arguments[0]) and "a" in str(arguments[1])
            ):
                step()

        if child := os.fork():
            return os.waitpid(child, 0)[1]
        sys.addaudithook(on_event)
        sqlalchemy.event.listen(
            sqlalchemy.Engine, "commit", lambda _: rng.random() < 0.1 and step()
        )
        run(folder, "backend=linear", f"search.n_trials={turn}", f"decide.capacity={turn}")
        (home / "steps").write_text(str(steps[0]))
        os._exit(0)

    run(home / "warm", "backend=linear", "search.n_trials=1", "tracking=off")
    assert attempt(1) == attempt(2) == 0
    n_steps = int((home / "steps").read_text())
    points = [int((at + rng.random()) * n_steps / N_KILLS) + 1 for at in range(N_KILLS)]
    n_killed = 0
    for turn, point in enumerate(points, 3):
        n_killed += attempt(turn, point) != 0
        if not (folder / "result.json").exists():
            subprocess.run([sys.executable, "-m", "csopt", "report", folder], check=True)
        assert_consistent(folder)
    assert n_killed >= N_KILLS - 3
    assert attempt(turn) == 0
    result = assert_consistent(folder)
    assert result["search"]["n_complete"] + result["search"]["n_pruned"] == turn
    assert not list(folder.rglob(".*"))
    client = mlflow.MlflowClient(result["mlflow"]["tracking_uri"])
    logged = client.search_runs([client.get_run(result["mlflow"]["run_id"]).info.experiment_id])
    assert [one.info.status for one in logged] == ["FINISHED"] * (turn + 1)


def test_a_kill_at_any_step_leaves_a_whole_folder(tmp_path):
    environment = os.environ | {"CSOPT_HOME": str(tmp_path / "home")}
    ended = subprocess.run(
        [sys.executable, __file__, tmp_path], env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize("name", ["model/model.csopt", "evidence.npz", "trials.json"])
def test_repeating_the_command_rebuilds_a_damaged_file(tmp_path, name):
    keys = ["tracking=off", "backend=linear", "search.n_trials=2", "decide.capacity=7"]
    run(tmp_path, *keys)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    run(tmp_path, *keys)
    assert_consistent(tmp_path)


def test_a_timed_run_keeps_its_blend_when_repeated(tmp_path):
    keys = ["tracking=off", "backend=[linear,xgboost]", "search.timeout=1"]
    blend = run(tmp_path, *keys)["blend"]
    assert run(tmp_path, *keys, "decide.capacity=7")["blend"] == blend
    assert_consistent(tmp_path)
    (tmp_path / "model" / "model.csopt").unlink()
    rebuilt = run(tmp_path, *keys)["blend"]
    assert {part["backend"] for part in rebuilt} == {part["backend"] for part in blend}


def test_ctrl_c_on_a_longer_search_keeps_the_finished_model(tmp_path, caplog):
    keys = ["tracking=off", "backend=[linear,xgboost]"]
    run(tmp_path, *keys, "search.n_trials=3")
    before = contents(tmp_path)

    def interrupt(record):
        if record.getMessage().startswith("Trial 4"):
            signal.raise_signal(signal.SIGINT)
        return True

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    caplog.handler.addFilter(interrupt)
    try:
        with caplog.at_level("INFO", "csopt"):
            assert run(tmp_path, *keys, "search.n_trials=50")["interrupted"]
    finally:
        caplog.handler.removeFilter(interrupt)
        signal.signal(signal.SIGINT, usual)
    assert contents(tmp_path) == before
    assert run(tmp_path, *keys, "search.n_trials=6")["search"]["n_trials"] == 6


if __name__ == "__main__":
    kill_and_resume(Path(sys.argv[1]))
