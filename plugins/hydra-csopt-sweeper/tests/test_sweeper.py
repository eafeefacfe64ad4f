import importlib.util
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import optuna
import pytest
from hydra import main
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend

pytest.importorskip("hydra_plugins.hydra_csopt_sweeper", reason="the sweeper is not installed")

from hydra_plugins.hydra_csopt_sweeper._space import Space

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[1] / "example" / "app.py"
X = "x=interval(-5, 5)"
UNTRACKED = "hydra.sweeper.tracking.enabled=false"


@pytest.fixture(scope="module", autouse=True)
def private_store(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CSOPT_HOME", str(tmp_path_factory.mktemp("sweeper-home")))
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


class App:
    """Runs a function as a Hydra application, always in one sweep folder."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        ConfigStore.instance().store("swept", {"x": 0.0, "kind": "a", "model": {"t": 0.5}})

    def sweep(self, task, *overrides, **settings):
        """Return the exit code."""
        arguments = ["app.py", "-m", "hydra/sweeper=csopt", f"hydra.sweep.dir='{self.folder}'"]
        arguments += ["hydra/job_logging=none", "hydra/hydra_logging=none", "hydra.job.name=app"]
        arguments += [f"hydra.sweeper.{key}={value}" for key, value in settings.items()]
        self._monkeypatch.setattr(sys, "argv", [*arguments, *overrides])
        # Hydra looks for configs in the function's package, unless it belongs to a script.
        self._monkeypatch.setattr(task, "__module__", "__main__")
        try:
            main(config_path=None, config_name="swept", version_base="1.3")(task)()
        except SystemExit as stop:
            return stop.code
        return 0

    @property
    def study(self):
        journal = JournalFileBackend(str(self.folder / "study.journal"))
        return optuna.load_study(study_name="app", storage=optuna.storages.JournalStorage(journal))

    @property
    def states(self):
        return [trial.state.name for trial in self.study.trials]

    @property
    def summary(self):
        return OmegaConf.load(self.folder / "optimization_results.yaml")

    def runs(self, experiment="app"):
        """The parent run, then the trials in order."""
        from mlflow import MlflowClient

        client = MlflowClient(f"sqlite:///{os.environ['CSOPT_HOME']}/mlflow.db")
        found = client.search_runs(
            [client.get_experiment_by_name(experiment).experiment_id],
            f"tags.`csopt.study` = '{self.study.user_attrs['sweep']['id']}'",
        )
        return sorted(found, key=lambda run: int(run.data.tags.get("csopt.trial", -1)))


@pytest.fixture
def app(tmp_path, monkeypatch):
    return App(tmp_path / "sweep", monkeypatch)


def bowl(config):
    return (config.x - 1) ** 2


@pytest.mark.parametrize(
    ("text", "distribution"),
    [
        ("interval(0, 1)", FloatDistribution(0, 1)),
        ("tag(log, interval(1e-4, 1))", FloatDistribution(1e-4, 1, log=True)),
        ("int(interval(1, 8))", IntDistribution(1, 8)),
        ("tag(log, int(interval(1, 64)))", IntDistribution(1, 64, log=True)),
        ("range(2, 10, 2)", IntDistribution(2, 8, step=2)),
        ("range(5, 0, -1)", IntDistribution(1, 5)),
        ("range(0, 0.4, 0.1)", FloatDistribution(0, 0.3, step=0.1)),
        ("1,'1',on,[1,2]", CategoricalDistribution(["1", "'1'", "on", "[1,2]"])),
    ],
)
def test_ranges_and_choices_mean_what_they_mean_in_hydra(text, distribution):
    assert Space.parse([f"+key={text}"]).searched == {"key": distribution}


def test_every_trial_is_in_mlflow_and_the_best_is_saved(app):
    def task(config):
        return {"value": bowl(config), "size[0]": len(config.kind), "note": "text"}

    environment = dict(os.environ)
    assert app.sweep(task, X, "kind='a,b','01'", "+extra=3", n_trials=4, n_jobs=3) == 0
    assert all(os.environ[name] == environment[name] for name in os.environ if "MLFLOW" in name)
    parent, *trials = app.runs()
    best = min(trials, key=lambda run: run.data.metrics["value"])
    assert [run.info.status for run in [parent, *trials]] == ["FINISHED"] * 5
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {parent.info.run_id}
    assert parent.data.metrics["best_value"] == app.summary.best_value == best.data.metrics["value"]
    assert parent.data.params == {"extra": "3"}
    assert app.summary.best_params.kind == best.data.params["kind"] in ("a,b", "01")
    assert best.data.metrics["size_0_"] == len(best.data.params["kind"])
    job = OmegaConf.load(app.folder / str(app.summary.best_trial) / ".hydra" / "config.yaml")
    assert (job.x, job.extra) == (app.summary.best_params.x, 3)


def test_resuming_equals_one_long_sweep_and_fills_in_mlflow(app, tmp_path, monkeypatch, caplog):
    early = "+hydra.sweeper.sampler_args.n_startup_trials=2"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        down = f"http://me:hunter2@127.0.0.1:{listener.getsockname()[1]}"
    assert app.sweep(bowl, X, early, f"hydra.sweeper.tracking.uri={down}", n_trials=2) == 0
    assert caplog.text.count("Cannot log to MLflow") == 1
    saved = [path.read_text() for path in app.folder.rglob("*") if path.is_file()]
    assert "hunter2" not in "".join([*saved, caplog.text])
    for _ in range(2):
        assert app.sweep(bowl, X, early, n_trials=4) == 0
    whole = App(tmp_path / "whole", monkeypatch)
    whole.sweep(bowl, X, early, UNTRACKED, n_trials=4)
    tried = [trial.params["x"] for trial in whole.study.trials]
    assert [float(run.data.params["x"]) for run in app.runs()[1:]] == tried
    assert len(set(tried)) == 4


@pytest.mark.parametrize(
    ("tables", "revision", "message"),
    [
        ("experiments runs params metrics tags", "0584bdc529eb", "an older MLflow"),
        ("experiments runs params metrics tags", "from_the_future", "a newer MLflow"),
        ("customers", "0584bdc529eb", "not MLflow's"),
    ],
)
def test_anothers_database_is_never_migrated(app, tmp_path, caplog, tables, revision, message):
    store = tmp_path / "team.db"
    with closing(sqlite3.connect(store)) as database, database:
        for table in tables.split():
            database.execute(f"CREATE TABLE {table} (experiment_id, artifact_location)")
        database.execute(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    before = store.read_bytes()
    assert app.sweep(bowl, X, f"hydra.sweeper.tracking.uri=sqlite:///{store}", n_trials=1) == 0
    assert message in caplog.text
    assert app.states == ["COMPLETE"]
    assert store.read_bytes() == before


def test_anothers_folder_or_database_takes_no_study(app, tmp_path):
    store = tmp_path / "shop.db"
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("CREATE TABLE customers (name)")
    before = store.read_bytes()
    assert app.sweep(bowl, X, UNTRACKED, n_trials=1, storage=f"sqlite:///{store}") == 1
    assert store.read_bytes() == before
    (results := app.folder / "optimization_results.yaml").write_text("name: optuna")
    assert app.sweep(bowl, X, UNTRACKED, n_trials=1) == 1
    assert results.read_text() == "name: optuna"


def test_the_chosen_experiment_gets_the_runs_and_no_secret(app, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "chosen")
    secrets = ["+repo='https://hunter2@127.0.0.1/x'", "+db='odbc://db?uid=me;pwd=hunter2'"]
    secrets += ["+url='http://127.0.0.1/?api_key=hunter2'", "+service.api_key=hunter2"]
    assert app.sweep(bowl, X, *secrets, "+max_tokens=5", n_trials=1) == 0
    parent, trial = app.runs("chosen")
    assert parent.data.params["repo"].strip("'") == "https://***@127.0.0.1/x"
    assert parent.data.params["max_tokens"] == "5"
    assert "hunter2" not in repr([parent.to_dictionary(), trial.to_dictionary(), app.summary])


def test_failed_jobs_count_as_failed(app, capsys):
    def task(config):
        outcomes = [lambda: 1.0, lambda: 1 / 0, lambda: float("nan"), lambda: None, sys.exit]
        return outcomes[HydraConfig.get().job.num]()

    assert app.sweep(task, X, n_trials=5, n_jobs=2, max_failure_rate=0.8) == 0
    assert app.states == ["COMPLETE"] + ["FAIL"] * 4
    failed = [run for run in app.runs() if run.info.status == "FAILED"]
    causes = ["ZeroDivisionError", "returned nan", "returned None", "SystemExit"]
    assert all(c in run.data.tags["csopt.reason"] for c, run in zip(causes, failed, strict=True))
    assert app.sweep(task, X, n_trials=5) == 1
    assert "4 of 5 jobs failed. The first was trial 1: ZeroDiv" in capsys.readouterr().err
    assert app.runs()[0].info.status == "FAILED"


def test_a_killed_sweep_runs_its_lost_trial_again(app, tmp_path):
    script = tmp_path / "app.py"
    script.write_text(
        "import os, sys, hydra\n"
        "@hydra.main(config_path=None, version_base='1.3')\n"
        "def main(config):\n"
        "    assert 'mlflow' not in sys.modules\n"
        "    return 1 if hydra.core.hydra_config.HydraConfig.get().job.num == 0 "
        "else os.kill(os.getpid(), 9)\n"
        "main()\n"
    )
    command = [sys.executable, script, "-m", "hydra/sweeper=csopt", UNTRACKED, f"+{X}"]
    killed = subprocess.run([*command, f"hydra.sweep.dir='{app.folder}'"], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    lost = app.study.trials[1].params
    (app.folder / "study.journal.lock").touch()
    with (app.folder / "study.journal").open("a") as journal:
        journal.write('{"op_code": 4, "torn')
    assert app.sweep(bowl, X, UNTRACKED, n_trials=3, n_jobs=2) == 0
    assert app.states == ["COMPLETE"] * 3
    assert app.study.trials[1].params == lost


def test_a_database_lets_a_sweep_resume_in_another_folder(app, tmp_path, capsys):
    settings = {"storage": f"sqlite:///{tmp_path}/study.db", "sampler": "random"}
    app.sweep(bowl, X, UNTRACKED, n_trials=1, **settings)
    app.folder = tmp_path / "later"
    assert app.sweep(bowl, X, UNTRACKED, n_trials=2, **settings) == 0
    assert app.summary.n_complete == 2
    assert not (app.folder / "0").exists()
    assert app.sweep(bowl, "x=interval(0, 9)", "kind=b", direction="maximize", **settings) == 1
    assert "in kind, the direction, x." in capsys.readouterr().err


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_other_launchers_run_the_jobs(app, launcher):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.partition('_')[0]}_launcher")
    here = os.getpid()
    launching = [f"hydra/launcher={launcher}"]
    # On one core, joblib would run the jobs in this process.
    launching += ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")

    def task(config):
        return {"value": 1 / HydraConfig.get().job.num, "elsewhere": os.getpid() != here}

    assert app.sweep(task, X, UNTRACKED, *launching, n_trials=2, n_jobs=2) == 0
    assert app.states == ["FAIL", "COMPLETE"]
    assert app.study.trials[1].user_attrs["metrics"] == {"value": 1, "elsewhere": 1}


@pytest.mark.skipif(not importlib.util.find_spec("csopt"), reason="CONE needs csopt")
def test_cone_finds_and_bounds_the_best_f_measure(app):
    choices = [(20, 0), (10, 2), (4, 9), (1, 30), (0, 80)]  # (fn, fp) of 20 and 80 rows

    def exact_learner(config):
        t = config.model.t
        fn, fp = min(choices, key=lambda errors: (2 - t) * errors[0] + t * errors[1])
        return {"tp": 20 - fn, "fn": fn, "fp": fp, "tn": 80 - fp}

    settings = {"sampler": "cone", "t_key": "model.t", "n_trials": 6, "n_jobs": 2}
    assert app.sweep(exact_learner, "model.t=interval(0, 1)", **settings) == 0
    assert len({trial.params["t"] for trial in app.study.trials}) == 6
    assert app.summary.best_value == pytest.approx(32 / 45)
    assert app.summary.bound.value == pytest.approx(32 / 45, abs=0.02)
    assert app.runs()[0].data.metrics["bound_value"] == app.summary.bound.value


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["x=1"], "nothing to search"),
        (["y=interval(0, 1)"], "Could not override 'y'"),
        (["x=tag(log, interval(0, 1))"], "Cannot search x=tag"),
        (["x=range(3, 3)"], "the range is empty"),
        ([X, "hydra.sweeper.n_jobs=0"], "at least 1"),
        ([X, "hydra.sweeper.sampler=tpee"], "tpe, random or cone"),
        ([X, "+hydra.sweeper.sampler_args.startup=1"], "do not suit tpe"),
        ([X, "hydra.sweeper.sampler=cone"], "CONE needs 't=interval(0, 1)'"),
    ],
)
def test_bad_input_is_refused_before_any_job(app, capsys, overrides, message):
    assert app.sweep(bowl, *overrides) == 1
    error = capsys.readouterr().err
    assert message in error
    assert "Traceback" not in error
    assert not (app.folder / "0").exists()


def test_the_example_runs(tmp_path):
    pytest.importorskip("sklearn")
    overrides = ["C=tag(log, interval(0.01, 1))", "hydra.sweeper.n_trials=2", UNTRACKED]
    command = [sys.executable, EXAMPLE, "-m", *overrides, "hydra.sweep.dir=out"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert OmegaConf.load(tmp_path / "out" / "optimization_results.yaml").best_value > 0.5


def test_hydra_starts_without_the_heavy_libraries():
    script = (
        "import sys; from hydra.core.plugins import Plugins; Plugins.instance();"
        "assert 'hydra_plugins.hydra_csopt_sweeper.sweeper' in sys.modules;"
        "assert not {'optuna', 'mlflow', 'filelock'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
