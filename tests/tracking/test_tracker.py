import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import mlflow
import pytest
from tracked import RESULT, fit, record

from csopt import CsoptError
from csopt._base.records import Scale
from csopt._base.spec import TrackingSpec
from csopt._tracking.opening import prepare

pytestmark = pytest.mark.slow

TRIALS = [record(0, 3.0), record(1, 2.0), record(2, 1.0, "pruned"), record(3, state="failed")]


def track(study, records, result=RESULT, model_file=lambda number: None, **settings):
    tracker = study.open(**settings)
    for one in records:
        tracker.log_trial(one, model_file(one.number))
    tracker.finish(result, [])
    assert not study.warnings
    return tracker


def test_every_trial_is_a_child_with_its_scores(study):
    track(study, TRIALS)
    study.assert_whole(4)
    _, complete, pruned, failed = study.runs("trial")
    assert complete.data.params == {
        "dataset": "german",
        "backend": "linear",
        "loss": "bregman",
        "features": "plain",
        "R": "3.0",
        "alpha": "0.1",
    }
    assert complete.data.metrics == {
        "objective": 2.0,
        "cv_cost": 2.0,
        "fold_score": 1.0,
        "learning_curve": 1.5,
        "seconds": 0.5,
    }
    assert study.history(complete, "fold_score") == [(0, 3.0), (1, 1.0)]
    assert complete.info.run_name == "trial 1 linear bregman"
    assert complete.info.end_time - complete.info.start_time == 500
    assert (pruned.info.status, pruned.data.tags["csopt.state"]) == ("FINISHED", "pruned")
    assert "cv_cost" not in pruned.data.metrics
    assert pruned.data.metrics["partial_cv_cost"] == 1.0
    assert (failed.info.status, failed.data.tags["csopt.reason"]) == ("FAILED", "it broke")


def test_the_parent_holds_config_progress_and_result(study, tmp_path):
    config = {"backend": {"name": "linear", "params": {"alpha": 1}}, "costs": {"fn": 5, "tp": None}}
    tracker = study.open(config)
    for one in reversed(TRIALS):  # Workers end their trials in any order.
        tracker.log_trial(one, None)
    (tmp_path / "report.html").write_text("<p>")
    where = tracker.where()
    tracker.finish(RESULT, [tmp_path / "report.html", tmp_path / "absent.png"])
    (parent,) = study.runs("search")
    assert where["run_id"] == parent.info.run_id
    assert f"/#/experiments/{parent.info.experiment_id}/runs?workflowType=" in where["url"]
    assert parent.data.params == {
        "dataset": "german",
        "backend": "linear",
        "backend.alpha": "1",
        "costs.fn": "5",
    }
    assert study.history(parent, "best_cv_cost") == [(0, 3.0), (1, 2.0), (2, 2.0), (3, 2.0)]
    assert parent.data.metrics["test_mean_cost"] == 0.5
    assert parent.data.metrics["test_interval_high"] == 0.6
    assert parent.data.metrics["baseline/constant/mean_cost"] == 0.7
    assert parent.data.tags["csopt.fingerprint"] == "abc123"
    assert parent.data.tags["csopt.version.mlflow"] == mlflow.__version__
    assert parent.data.tags["mlflow.note.content"].endswith(
        "a &#42;good&#42; row &#60;bad&#62; is cheap."
    )
    assert study.artifacts(parent) == ["report.html"]
    assert parent.info.artifact_uri.startswith(f"file://{os.environ['CSOPT_HOME']}")


def test_fits_over_t_nest_under_their_trial(study, tmp_path):
    fits = [fit(0.5, 0.2, 0.9), fit(0.25, 0.4, 0.5)]
    for name in ("0.csopt", "0.fit1.csopt"):
        (tmp_path / name).write_text(name)
    result = RESULT | {"bound": {"value": 0.5, "reached": 0.4, "steps": fits}}
    scale = Scale("F-measure", "f_measure", "cv_f_measure", rises=True)
    track(study, [record(0, fits=fits)], result, lambda number: tmp_path / "0.csopt", scale=scale)
    (parent,), (trial,), (first, second) = map(study.runs, ("search", "trial", "fit"))
    assert second.data.tags["mlflow.parentRunId"] == trial.info.run_id
    assert "csopt.trial" not in second.data.tags
    assert second.data.metrics == fits[1]
    assert second.data.params["t"] == "0.25"
    assert (study.artifacts(first), study.artifacts(second)) == ([], ["model.csopt"])
    for run in (trial, parent):
        assert study.history(run, "cone_bound") == [(0, 0.9), (1, 0.5)]
        assert study.history(run, "f_measure") == [(0, 0.2), (1, 0.4)]


def test_any_goal_is_drawn_under_the_names_of_its_scale(study):
    trial = record(0, fits=[{"fn": 3, "score": 0.2}, {"fn": 2, "score": 0.4}])
    trial = replace(trial, scores=replace(trial.scores, metrics={"cv_score": 0.4}))
    result = {"best": {"trial": 0, "cv_score": 0.4}, "test": {"metric": "mcc", "score": 0.3}}
    track(study, [trial], result, scale=Scale("MCC", "score", "cv_score", rises=True))
    (parent,), (run,) = study.runs("search"), study.runs("trial")
    expected = {"best_objective": 1.0, "best_cv_score": 0.4, "cv_score": 0.4, "test_score": 0.3}
    assert parent.data.metrics == expected
    assert parent.data.tags["csopt.metric"] == "mcc"
    assert study.history(run, "score") == [(0, 0.2), (1, 0.4)]
    tags = study.client.get_experiment(parent.info.experiment_id).tags
    (view,) = (json.loads(text) for text in tags.values() if "trials by score" in text)
    state = json.loads(view["state"])
    assert (state["orderByKey"], state["orderByAsc"]) == ("metrics.`cv_score`", False)


@pytest.mark.parametrize(
    ("models", "kept"),
    [("all", [0, 1, 2, 3]), ("improving", [0, 1, 3]), ("best", [1]), ("none", [])],
)
def test_the_setting_decides_whose_models_are_logged(study, tmp_path, models, kept):
    def model_file(number):
        (tmp_path / f"{number}.csopt").write_text(str(number))
        return tmp_path / f"{number}.csopt"

    trials = [record(number, value) for number, value in enumerate([3.0, 2.0, 2.5, 1.99])]
    track(study, trials, model_file=model_file, models=models)
    with_model = [run for run in study.runs("trial") if study.artifacts(run)]
    files = [study.client.download_artifacts(run.info.run_id, "model.csopt") for run in with_model]
    assert [int(tmp_path.joinpath(file).read_text()) for file in files] == kept


def test_repeating_adds_only_what_is_new(study):
    track(study, TRIALS[:2], params={"search": {"n_trials": 2}})
    before = [run.info.run_id for run in study.runs()]
    tracker = study.open({"search": {"n_trials": 4}})
    tracker.catch_up(TRIALS[:2], lambda number: None)
    for one in TRIALS[1:]:
        tracker.log_trial(one, None)
    tracker.where()
    assert study.runs("search")[0].info.status == "RUNNING"
    tracker.finish(RESULT, [])
    study.assert_whole(4)
    (parent,) = study.runs("search")
    assert [run.info.run_id for run in study.runs()][:3] == before
    assert parent.data.tags["csopt.changed.search.n_trials"] == "4"
    assert study.history(parent, "test_mean_cost") == [(0, 0.5)]
    assert len(study.history(parent, "best_objective")) == 4
    assert not study.warnings


def test_two_machines_that_log_the_same_things_leave_one_of_each(study, tmp_path):
    (tmp_path / "0.csopt").write_text("only on the second machine")
    trial = record(0, fits=[fit(0.5, 0.2, 0.9)])
    first = study.open()
    experiment = study.client.get_run(first.where()["run_id"]).info.experiment_id
    # The second machine could not see the first one's parent yet, and its clock is behind.
    rival = {"csopt.study": study.id, "csopt.key": "search", "csopt.kind": "search"}
    study.client.create_run(experiment, 1, rival)
    first.log_trial(record(1), None)
    first.where()
    second = study.open()
    second.where()
    second.log_trial(trial, tmp_path / "0.csopt")
    second.where()
    first.log_trial(trial, None)
    first.finish(RESULT, [])
    second.close()
    study.assert_whole(2)
    (inner,), kept = study.runs("fit"), study.runs("trial")[0]
    assert inner.data.tags["mlflow.parentRunId"] == kept.info.run_id
    assert study.artifacts(kept) == ["model.csopt"]
    assert not study.warnings


def test_a_worker_that_comes_too_late_leaves_the_parent_finished(study):
    track(study, TRIALS)
    late = study.open()
    late.catch_up(TRIALS, lambda number: None)
    late.close()
    study.open().fail("its database went away")
    study.assert_whole(4)
    assert study.runs("search")[0].info.status == "FINISHED"


def test_a_failed_search_says_why_until_it_succeeds(study):
    study.open().fail("no route to postgresql://me:hunter2@db/x")
    (parent,) = study.runs()
    assert parent.info.status == "FAILED"
    assert parent.data.tags["csopt.reason"] == "no route to postgresql://me:***@db/x"
    track(study, [], RESULT | {"interrupted": True})
    (parent,) = study.runs()
    assert parent.info.status == "KILLED"
    assert "csopt.reason" not in parent.data.tags


def test_awkward_keys_and_values_cost_nothing(study):
    params = {"cost[0,1]": 5, "../up": "x" * 9000, "sizes": [1, 2], "odd": "\udc80\0", "none": None}
    trial = record(0, params=params)
    scores = replace(
        trial.scores, curve=[*map(float, range(4999)), math.nan], fold_scores=[math.inf]
    )
    track(study, [replace(trial, scores=scores)], params={"url": "postgresql://me:hunter2@db/x"})
    parent, run = study.runs()
    assert parent.data.params == {"dataset": "german", "url": "postgresql://me:***@db/x"}
    assert (run.data.params["cost_0_1_"], run.data.params["sizes"]) == ("5", "[1, 2]")
    assert len(run.data.params["_/up"]) == 6000
    assert len(study.history(run, "learning_curve")) == 99
    assert "fold_score" not in run.data.metrics


def test_a_deleted_experiment_gets_a_successor(study):
    track(study, [], experiment="tidied")
    study.client.delete_experiment(study.runs()[0].info.experiment_id)
    track(study, TRIALS, experiment="tidied")
    study.assert_whole(4)
    assert study.client.get_experiment(study.runs()[0].info.experiment_id).name == "tidied 2"


@pytest.mark.parametrize("nest", [True, False])
def test_the_users_session_is_left_as_it_was(study, monkeypatch, nest):
    prepare(TrackingSpec())
    monkeypatch.setenv("MLFLOW_TRACKING_URI", study.uri)
    with mlflow.start_run() as theirs:
        environment = dict(os.environ)
        track(study, TRIALS, nest=nest, uri=None)
        assert dict(os.environ) == environment
        assert mlflow.active_run().info.run_id == theirs.info.run_id
        after = study.client.get_run(theirs.info.run_id)
    children = study.client.search_runs(
        [theirs.info.experiment_id], f"tags.mlflow.parentRunId = '{theirs.info.run_id}'"
    )
    assert (after.info.status, after.data.params) == ("RUNNING", {})
    assert len(children) == (4 if nest else 0)
    assert after.data.metrics.get("csopt/cv_cost") == (0.4 if nest else None)


def test_tracking_that_is_off_imports_no_mlflow():
    script = """
import sys
from csopt._base.spec import TrackingSpec
from csopt._tracking.opening import open_tracker
tracker = open_tracker(TrackingSpec(False), study_id="a", name="", params={}, tags={}, warn=print)
assert tracker.where()["run_id"] is None and "mlflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": "improved"}, "Did you mean 'improving'"),
        ({"uri": "me:hunter2@localhost:5000"}, r"me:\*\*\*@localhost:5000 names neither"),
        ({"experiment": " "}, "is empty"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(CsoptError, match=message):
        prepare(TrackingSpec(**settings))
