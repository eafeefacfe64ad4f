import json
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor

from csopt._cli.compose import Composer
from csopt._cli.overrides import Override
from csopt._cli.sweep import Sweep

QUICK = "dataset=german search.n_trials=1 search.folds=2 search.repeats=1 tracking=off output=out"


def jobs(*arguments):
    overrides = [Override.parse(word) for word in ("dataset=german", "output=out", *arguments)]
    sweep = Sweep.of(Composer(), overrides, is_multirun=True)
    return {job.folder.name: job.plan.spec for job in sweep.jobs}


def result(name):
    return json.loads(Path("out", name, "result.json").read_bytes())


def test_a_jobs_folder_depends_on_its_values_alone():
    first = jobs("backend=linear,svm", "seed=range(2)")
    again = jobs("seed=2,1,0", "backend=choice(svm,linear)")
    assert (len(first), len(again)) == (4, 6)
    assert first == {name: again[name] for name in first}
    assert first["backend-svm_seed-1"].output == str(Path("out", "backend-svm_seed-1"))


def test_awkward_values_get_folders_of_their_own_inside_the_output():
    paths = ["../a/b.csv", "../a b.csv", "é (1,2).csv"]
    specs = jobs(f"dataset.path={','.join(paths)}", "loss.R={low:2,high:4},[2,8]").values()
    assert [spec.dataset.path for spec in specs][::2] == paths
    assert len({spec.output for spec in specs}) == 6
    assert {Path(spec.output).parent for spec in specs} == {Path("out")}


def test_one_backends_params_skip_the_others_jobs():
    specs = jobs("backend=linear,xgboost,auto", "backend.xgboost.max_depth=4").values()
    assert [bool(spec.backend.params) for spec in specs] == [False, True, True]


def test_jobs_on_one_storage_have_a_study_each():
    specs = jobs("seed=1,2", "search.storage=postgresql://127.0.0.1/db").values()
    assert len({spec.search.study for spec in specs}) == 2


def test_the_slurm_config_asks_for_the_searchs_cores():
    config = Composer().hydra_config([Override("launcher", "slurm")])
    config.search.n_jobs = 4
    assert config.hydra.launcher._target_.endswith("SlurmLauncher")
    assert config.hydra.launcher.cpus_per_task == 4


def test_a_failed_job_costs_the_others_nothing_and_the_sweep_resumes(cli):
    command = ["run", "-m", *QUICK.split(), "backend=linear", "loss.R=8", "loss=bregman"]
    command.append("dataset.target=target,nowhere")
    first = cli(*command)
    assert first.code == 2
    assert "1 of 2 jobs" in first.err
    assert "nowhere" in Path("out/report.html").read_text()
    trials = Path("out/dataset.target-target/trials.json").read_text()
    assert result("dataset.target-target")["best"]["params"]["R"] == 8

    again = cli(*command, "search.n_trials=2")
    table = again.out.partition("Comparison")[2]
    assert "linear with bregman" in table
    assert "failed" in table
    resumed = json.loads(Path("out/dataset.target-target/trials.json").read_bytes())
    assert (len(resumed), resumed[:1]) == (2, json.loads(trials))


@pytest.fixture
def fresh_workers():
    """joblib keeps its workers for the next call, and with them the environment they began in."""
    get_reusable_executor().shutdown()
    yield
    get_reusable_executor().shutdown()


@pytest.mark.usefixtures("fresh_workers")
@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_a_launcher_outlives_a_crash_and_writes_no_password(cli, install, launcher):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher", reason="needs the launchers extra")
    install({"crash": "toy_plugin:Crash"}, {"toy_plugin.py": "import os\nos._exit(9)\n"})
    uri = "tracking.uri=http://ann:s3cret@127.0.0.1:1"
    ending = cli("run", "-m", *QUICK.split(), "backend=crash,linear", launcher, uri)
    assert ending.code == 1
    assert "backend-crash: The process ended with status 9" in ending.err
    assert "linear with" in ending.out
    assert "ann:***@" in result("backend-linear")["command"]
    written = [path.read_bytes() for path in Path().rglob("*") if path.is_file()]
    assert not any(b"s3cret" in content for content in written)
