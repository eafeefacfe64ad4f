import json
from pathlib import Path

import pytest
from joblib.externals.loky import get_reusable_executor

pytestmark = pytest.mark.slow

QUICK = "dataset=german search.n_trials=1 search.folds=2 search.repeats=1 tracking=off output=out"


@pytest.fixture
def jobs(configs_of):
    def by_folder(*arguments):
        configs = configs_of("-m", "dataset=german", "output=out", *arguments)
        return {Path(config["output"]).name: config for config in configs}

    return by_folder


def result(name):
    return json.loads(Path("out", name, "result.json").read_bytes())


def test_a_jobs_folder_depends_on_its_values_alone(jobs):
    first = jobs("backend=linear,svm", "seed=range(2)")
    again = jobs("seed=2,1,0", "backend=choice(svm,linear)")
    assert (len(first), len(again)) == (4, 6)
    assert first == {name: again[name] for name in first}
    assert first["backend-svm_seed-1"]["output"] == str(Path("out", "backend-svm_seed-1"))


def test_awkward_values_get_folders_of_their_own_inside_the_output(jobs):
    paths = ["../a/b.csv", "../a b.csv", "é (1,2).csv"]
    configs = jobs(f"dataset.path={','.join(paths)}", "loss.R={low:2,high:4},[2,8]").values()
    assert [config["dataset"]["path"] for config in configs][::2] == paths
    assert len({config["output"] for config in configs}) == 6
    assert {Path(config["output"]).parent for config in configs} == {Path("out")}


def test_one_backends_params_skip_the_others_jobs(jobs):
    configs = jobs("backend=linear,xgboost,auto", "backend.xgboost.max_depth=4").values()
    assert [len(config["backend"]) > 1 for config in configs] == [False, True, True]


def test_a_list_of_backends_gets_the_params_of_each_of_them(jobs):
    params = ["backend.xgboost.max_depth=4", "backend.linear.l2=2"]
    configs = jobs("backend=[linear,xgboost],xgboost,svm", *params).values()
    named = [set(config["backend"]) - {"name"} for config in configs]
    assert named == [{"linear", "xgboost"}, {"xgboost"}, set()]


def test_jobs_on_one_storage_have_a_study_each(jobs):
    configs = jobs("seed=1,2", "search.storage=postgresql://127.0.0.1/db").values()
    assert len({config["search"]["study"] for config in configs}) == 2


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
