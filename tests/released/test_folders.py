"""Run folders that a release left, finished or killed, still open and go on."""

import shutil

import pandas as pd
import pytest
from released.asking import (
    RELEASES,
    TABLES,
    ask_command,
    ask_model,
    assert_holds,
    command,
    each_released,
    loans,
    read_json,
)

import csopt

pytestmark = pytest.mark.slow

FINISHED = [file.parent for release in RELEASES for file in sorted(release.glob("folders/*/model"))]
each_finished = pytest.mark.parametrize(
    "folder", FINISHED, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}"
)
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    shutil.copy(TABLES / "loans.csv", tmp_path)
    shutil.copy(RELEASES[1] / "tables" / "written.csv", tmp_path)
    monkeypatch.chdir(tmp_path)


def restore(folder):
    """Copy the folder to where its command wrote it, and return what is known about it."""
    shutil.copytree(folder, folder.name)
    then = read_json(folder.with_suffix(".json"))
    return folder.name, then | {"rows": folder.parents[1] / then.get("rows", "")}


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
    rows = pd.read_csv(then["rows"])
    assert_holds(ask_model(csopt.load(name), rows, then["questions"]), then["python"])


@each_finished
def test_a_finished_run_answers_as_it_did(folder, tmp_path):
    name, then = restore(folder)
    assert_same_model(name, then)
    for asked in then["commands"]:
        now = ask_command(name, then["rows"], asked["keys"], tmp_path)
        assert_holds(now, asked["answer"])


@each_release
def test_the_models_of_trials_answer_as_they_did(release):
    for name, then in read_json(release / "folders" / "linear_trials.json").items():
        model = csopt.load(release / "folders" / "linear" / "trials" / name)
        assert_holds(ask_model(model, loans("loans_new")[0], {}), then)


@each_finished
def test_the_report_of_a_finished_run_is_rebuilt(folder, tmp_path):
    name, _ = restore(folder)
    command("report", name)
    assert read_json(folder / "result.json")["data"]["name"] in (
        tmp_path / name / "report.html"
    ).read_text(encoding="utf-8")


@each_release
def test_finished_runs_are_compared(release, tmp_path):
    names = [restore(folder)[0] for folder in FINISHED if release in folder.parents]
    command("report", *names, "-o", "all.html")
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    assert all(name in page for name in names)


@each_finished
def test_a_finished_run_repeats_unchanged_and_then_takes_more_trials(folder):
    name, then = restore(folder)
    result = go_on(name, then, then["n_trials"])
    assert_same_model(name, then)
    before = read_json(folder / "result.json")
    assert_holds(result, {key: before[key] for key in ("data", "best", "blend", "test")})
    go_on(name, then, then["n_trials"] + 2)
    assert len(csopt.load(name).predict(pd.read_csv(then["rows"]))) == 24


@each_released("folder", "folders/*_killed")
def test_a_killed_run_resumes_with_its_trials(folder):
    name, then = restore(folder)
    assert 0 < len(then["trials"]) < then["n_trials"]
    result = go_on(name, then, then["n_trials"])
    assert list(csopt.load(name).classes) == result["data"]["classes"]


@each_release
def test_a_killed_run_resumes_from_its_saved_config(release):
    _, then = restore(release / "folders" / "xgboost_killed")
    command("run", "--config", "xgboost_killed/config.yaml", "output=xgboost_killed")
    assert_trials_kept("xgboost_killed", then, then["n_trials"])


@each_release
def test_a_resumed_run_is_logged_with_its_earlier_trials(release, tmp_path):
    from mlflow import MlflowClient

    _, then = restore(release / "folders" / "linear")
    where = go_on("linear", then, 5, f"tracking.uri={tmp_path / 'new.db'}")["mlflow"]
    client = MlflowClient(where["tracking_uri"])
    experiment = client.get_run(where["run_id"]).info.experiment_id
    runs = client.search_runs([experiment], "tags.`csopt.kind` = 'trial'")
    assert sorted(int(run.data.tags["csopt.trial"]) for run in runs) == list(range(5))
