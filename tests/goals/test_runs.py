"""Runs for a measure, from the command to the saved model, the report and MLflow."""

import json
import os
import subprocess
import sys

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import csopt

pytestmark = pytest.mark.slow

QUICK = ["backend=linear", "search.n_trials=1", "search.folds=2", "search.repeats=1"]
GRADES = np.array(["BBB", "A", "AA", "AAA"])
PLUGIN = {
    "worst.py": (
        "class Worst:\n"
        "    title = 'worst recall'\n"
        "    def __call__(self, confusion):\n"
        "        return (confusion.diagonal() / confusion.sum(axis=1)).min()\n"
    ),
    "worst-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: worst\nVersion: 1\n",
    "worst-1.dist-info/entry_points.txt": "[csopt.goals]\nworst = worst:Worst\n",
}


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """The rows of new.csv, which is the test file of train.csv."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1600, 2)), columns=["a", "b"])
    frame["grade"] = GRADES[np.digitize(frame.a + rng.normal(size=1600), [0.3, 1.2, 2.0])]
    frame[:1000].to_csv("train.csv", index=False)
    frame[1000:].to_csv("new.csv", index=False)
    return frame[1000:]


def run(*more, output="out"):
    files = ["dataset.path=train.csv", "dataset.test_path=new.csv", f"output={output}"]
    tracking = [] if any(word.startswith("tracking") for word in more) else ["tracking=off"]
    return csopt.run([*files, *QUICK, *tracking, *more])


def command(*words, site=""):
    line, environment = [sys.executable, "-m", "csopt", *words], os.environ | {"PYTHONPATH": site}
    return subprocess.run(line, env=environment, capture_output=True, text=True)


def test_a_run_is_scored_logged_and_served(rows, tmp_path):
    uri, order = f"sqlite:///{tmp_path}/mlflow.db", "dataset.order=[BBB,A,AA,AAA]"
    result = run("task=metric", "task.metric=quadratic_kappa", order, f"tracking.uri={uri}")
    made, test = csopt.load("out").predict(rows), result["test"]
    expected = metrics.cohen_kappa_score(rows.grade, made, labels=GRADES, weights="quadratic")
    assert (test["metric"], test["score"]) == ("quadratic_kappa", pytest.approx(expected))
    assert test["interval"][0] < expected < test["interval"][1]
    assert result["baselines"]["constant"]["score"] == pytest.approx(0, abs=1e-9)
    page = (tmp_path / "out/report.html").read_text()
    assert "calling an AAA row BBB costs" in page
    assert "bound" not in result
    assert "bound" not in page.replace("boundary", "").split("<body")[-1].split("base64")[0]

    client, (trial,) = (
        mlflow.MlflowClient(uri),
        json.loads((tmp_path / "out/trials.json").read_text()),
    )
    runs = client.search_runs([client.get_experiment_by_name("csopt").experiment_id])
    steps = [one.data.metrics["score"] for one in runs if one.data.tags["csopt.kind"] == "fit"]
    assert sorted(steps) == sorted(fit["score"] for fit in trial["scores"]["t_search"]["fits"])
    assert client.get_run(result["mlflow"]["run_id"]).data.metrics["test_score"] == test["score"]
    (logged,) = client.search_logged_models([runs[0].info.experiment_id])
    served = mlflow.pyfunc.load_model(logged.artifact_location).predict(rows[["a", "b"]])
    assert list(served["decision"]) == list(made)


def test_jaccard_has_the_bounds_of_f1(rows):
    f1, jaccard = run("task=fmeasure"), run("task=metric", "task.metric=jaccard", output="other")
    made = csopt.load("other").predict(rows)
    expected = metrics.jaccard_score(rows.grade, made, labels=GRADES[1:], average="micro")
    assert jaccard["test"]["score"] == pytest.approx(expected)
    for part, key in [("test", "score"), ("test", "lower_bound"), ("bound", "value")]:
        assert jaccard[part][key] == pytest.approx(f1[part][key] / (2 - f1[part][key]))
    assert f1["test"]["lower_bound"] < f1["test"]["score"] == f1["test"]["f_measure"]
    assert f1["test"]["metric"] == "micro-F1, leaving out BBB"
    assert "micro-F1, leaving out BBB" in f1["verdict"][0]


def test_one_fit_gets_advice_and_no_chart(rows, tmp_path):
    rare = ["task=fmeasure", "dataset.positive=AAA"]
    one, auto = run(*rare, "strategy=threshold"), run(*rare, output="auto")
    assert (one["bound"]["advice"], auto["bound"]["advice"]) == ("continue", "stop")
    assert one["bound"]["summary"].startswith("More values of t are worth trying")
    assert auto["bound"]["steps"][0]["t"] == one["bound"]["t"] == 1
    assert not (tmp_path / "out/charts/cones.svg").exists()
    assert (tmp_path / "auto/charts/cones.svg").exists()


@pytest.mark.parametrize(("floor", "verb"), [(0.5, "meets"), (0.999, "misses")])
def test_the_test_rows_say_whether_a_floor_was_met(rows, floor, verb):
    rows.assign(grade=np.where(rows.a > 2, "BBB", rows.grade)).to_csv("new.csv", index=False)
    goal = ["task=metric", "task.metric=recall", f"task.at_precision={floor}"]
    result = run(*goal, "dataset.positive=[A,AA,AAA]")
    test = result["test"]
    assert test["score"] == pytest.approx(test["recall"])
    assert test["floor"]["value"] == pytest.approx(test["precision"] or 0)
    assert test["floor"]["met"] == (verb == "meets")
    assert f"{verb} the floor of {floor}" in result["verdict"][1]
    assert list(result["baselines"]) == ["constant", "cross_entropy"]


def test_a_study_does_not_change_its_measure(rows):
    run("task=metric", "task.metric=mcc")
    with pytest.raises(csopt.CsoptError, match="metric"):
        run("task=metric", "task.metric=kappa")
    with pytest.raises(csopt.CsoptError, match="set task=metric"):
        run("task.metric=kappa")


def test_a_plugins_measure_is_needed_to_score_but_not_to_decide(rows, tmp_path):
    for name, text in PLUGIN.items():
        (tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "site" / name).write_text(text)
    words = ["dataset.path=train.csv", "task=metric", "task.metric=worst", "tracking=off"]
    ran = command("run", *words, *QUICK, "output=out", site="site")
    assert "in worst recall" in ran.stdout, ran.stderr
    assert "in worst recall" in command("evaluate", "out", "new.csv", site="site").stdout
    assert set(csopt.load("out").predict(rows)) == set(GRADES)
    assert command("report", "out").returncode == 0
    refused = command("evaluate", "out", "new.csv")
    assert (refused.returncode, "install that package" in refused.stderr) == (2, True)


def test_a_saved_model_says_that_it_lacks_its_function(rows):
    search = csopt.MetricSearchCV(lambda counts: counts.trace(), backend="linear", n_trials=1, cv=2)
    search.fit(rows[["a", "b"]], rows.grade).model_.save("model")
    rows.rename(columns={"grade": "y"}).to_csv("new.csv", index=False)
    refused = command("evaluate", "model", "new.csv")
    assert (refused.returncode, "can decide but not be scored" in refused.stderr) == (2, True)
