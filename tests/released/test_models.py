"""Models that a release saved still load and answer as they did."""

import json
import subprocess
import sys
import tarfile

import pandas as pd
import pytest
from released.asking import (
    DEARER,
    RELEASES,
    TABLES,
    ask_command,
    ask_model,
    assert_holds,
    command,
    each_released,
    plain,
    read_json,
)

import csopt

MODELS = RELEASES[0] / "models"
each_model = each_released("file", "models/*.csopt")

LOAD_LOGGED = """
import json, sys
folder, rows, first, dearer, other = sys.argv[1:]
if first == "csopt":
    import csopt
import mlflow, pandas

model, rows = mlflow.pyfunc.load_model(folder), pandas.read_csv(rows).drop(columns="status")
dearer = model.get_raw_model().decide(rows, json.loads(dearer), capacity=5)
said = {"predict": model.predict(rows).to_dict("list"), "dearer": dearer.to_dict("list")}
import csopt
said |= {"code": csopt.__file__, "other": csopt.load(other).predict(rows).tolist()}
with open("said.json", "w") as file:
    json.dump(said, file)
"""


@pytest.mark.parametrize("backend", ["forest", "linear", "network", "svm", "xgboost"])
def test_each_backend_prints_the_table_that_it_did(backend, tmp_path):
    command("predict", MODELS / f"{backend}.csopt", MODELS / "rows.csv", "-o", tmp_path / "now.csv")
    now, then = pd.read_csv(tmp_path / "now.csv"), pd.read_csv(MODELS / f"{backend}.csv")
    pd.testing.assert_frame_equal(now, then, atol=1e-5)


@each_model
def test_a_model_answers_as_it_did_and_after_saving_again(file, tmp_path):
    then = read_json(file.with_suffix(".json"))
    model, rows = csopt.load(file), pd.read_csv(file.parents[1] / then["rows"])
    assert_holds(ask_model(model, rows, then["questions"]), then["python"])
    again = csopt.load(model.save(tmp_path / "again.csopt"))
    assert_holds(ask_model(again, rows, then["questions"]), then["python"])


@each_model
def test_predict_and_evaluate_answer_as_they_did(file, tmp_path):
    then = read_json(file.with_suffix(".json"))
    limits = csopt.load(file).limits
    for asked in then["commands"]:
        now = ask_command(file, file.parents[1] / then["rows"], asked["keys"], tmp_path)
        has_floor = limits.min_recall or limits.min_precision
        has_floor = has_floor or any("decide.min_" in key for key in asked["keys"])
        if has_floor and file.parent == MODELS:
            # Release 0.1 let the baselines ignore a floor, which made the model look dear.
            del asked["answer"]["baselines"]
        assert_holds(now, asked["answer"])


@pytest.mark.parametrize(
    "file",
    [file for file in sorted(RELEASES[1].glob("models/*.json")) if "more" in read_json(file)],
    ids=lambda file: file.stem,
)
def test_the_table_the_baselines_and_the_monitor_answer_as_they_did(file):
    then = read_json(file)
    model, rows = csopt.load(file.with_suffix(".csopt")), pd.read_csv(RELEASES[1] / then["rows"])
    baselines = {name: model.baseline(name).predict_proba(rows) for name in model.baselines}
    now = {"baselines": baselines, "scorecard": model.scorecard, "monitor": model.monitor(rows)}
    assert_holds(plain(now), then["more"])


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
@pytest.mark.parametrize("first", ["mlflow", "csopt"])
@pytest.mark.slow
def test_a_logged_model_answers_as_it_did(first, release, tmp_path):
    """It runs on the code that it carries, unless the installed csopt was imported first.

    Either way MLflow puts that code, with the release's entry points, first on `sys.path`.
    """
    with tarfile.open(release / "logged_model.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    rows = TABLES / "loans_new.csv"
    dearer, other = json.dumps(DEARER), MODELS / "per_row.csopt"
    arguments = [tmp_path / "model", rows, first, dearer, other]
    ended = subprocess.run(
        [sys.executable, "-c", LOAD_LOGGED, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stderr
    now = read_json(tmp_path / "said.json")
    assert_holds(now, read_json(release / "logged_model.json"))
    assert now["other"] == read_json(other.with_suffix(".json"))["python"]["predict"]
    assert now["code"].startswith(str(tmp_path)) == (first == "mlflow")
