"""Run folders that the release left, finished or killed, still open and go on."""

import shutil

import pandas as pd
import pytest
from released.asking import (
    RELEASE,
    TABLES,
    ask_command,
    ask_model,
    assert_holds,
    command,
    loans,
    read_json,
)

import csopt

pytestmark = pytest.mark.slow

FOLDERS = RELEASE / "folders"
FINISHED = ["auto", "linear", "fmeasure"]
KILLED = ["auto_killed", "xgboost_killed", "fmeasure_killed", "own_ranges_killed"]


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    shutil.copy(TABLES / "loans.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


def restore(name):
    """Copy the folder to where its command wrote it, and return what is known about it."""
    shutil.copytree(FOLDERS / name, name)
    return read_json(FOLDERS / f"{name}.json")


def go_on(name, then, n_trials, *keys):
    """Repeat the command, and require `n_trials` trials with the release's among them."""
    limit = f"search.n_trials={n_trials}"
    result = csopt.run([*then["overrides"], limit, *(keys or ["tracking=off"]), f"output={name}"])
    assert result["search"]["n_failed"] == 0
    assert result["search"]["n_trials"] == n_trials
    assert_trials_kept(name, then, n_trials)
    return result


def assert_trials_kept(name, then, n_trials):
    trials = read_json(f"{name}/trials.json")
    assert [trial["number"] for trial in trials] == list(range(n_trials))
    for old in then["trials"]:
        now = trials[old["number"]]
        assert_holds(now, old, f"trial {old['number']}")
        # A trial that ran again would come to the same score, but at another time.
        assert (now["started"], now["scores"]["value"]) == (old["started"], old["scores"]["value"])


def assert_same_model(name, then):
    rows = pd.read_csv(RELEASE / then["rows"])
    assert_holds(ask_model(csopt.load(name), rows, then["questions"]), then["python"])


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_answers_as_it_did(name, tmp_path):
    then = restore(name)
    assert_same_model(name, then)
    for asked in then["commands"]:
        now = ask_command(name, RELEASE / then["rows"], asked["keys"], tmp_path)
        assert_holds(now, asked["answer"])


def test_the_models_of_trials_answer_as_they_did():
    for name, then in read_json(FOLDERS / "linear_trials.json").items():
        model = csopt.load(FOLDERS / "linear" / "trials" / name)
        assert_holds(ask_model(model, loans("loans_new")[0], {}), then)


@pytest.mark.parametrize("name", FINISHED)
def test_the_report_of_a_finished_run_is_rebuilt(name, tmp_path):
    restore(name)
    command("report", name)
    assert "loans" in (tmp_path / name / "report.html").read_text(encoding="utf-8")


def test_finished_runs_are_compared(tmp_path):
    for name in FINISHED:
        restore(name)
    command("report", *FINISHED, "-o", "all.html")
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    assert all(name in page for name in FINISHED)


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_repeats_unchanged_and_then_takes_more_trials(name):
    then = restore(name)
    result = go_on(name, then, then["n_trials"])
    assert_same_model(name, then)
    before = read_json(FOLDERS / name / "result.json")
    assert_holds(result, {key: before[key] for key in ("data", "best", "blend", "test")})
    go_on(name, then, then["n_trials"] + 2)
    assert len(csopt.load(name).predict(loans("loans_new")[0])) == 24


@pytest.mark.parametrize("name", KILLED)
def test_a_killed_run_resumes_with_its_trials(name):
    then = restore(name)
    assert 0 < len(then["trials"]) < then["n_trials"]
    result = go_on(name, then, then["n_trials"])
    assert list(csopt.load(name).classes) == result["data"]["classes"]


def test_a_killed_run_resumes_from_its_saved_config():
    then = restore("xgboost_killed")
    command("run", "--config", "xgboost_killed/config.yaml", "output=xgboost_killed")
    assert_trials_kept("xgboost_killed", then, then["n_trials"])


def test_a_resumed_run_is_logged_with_its_earlier_trials(tmp_path):
    from mlflow import MlflowClient

    then = restore("linear")
    where = go_on("linear", then, 5, f"tracking.uri={tmp_path / 'new.db'}")["mlflow"]
    client = MlflowClient(where["tracking_uri"])
    experiment = client.get_run(where["run_id"]).info.experiment_id
    runs = client.search_runs([experiment], "tags.`csopt.kind` = 'trial'")
    assert sorted(int(run.data.tags["csopt.trial"]) for run in runs) == list(range(5))
