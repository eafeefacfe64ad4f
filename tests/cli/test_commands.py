"""The commands from end to end, on one small run."""

import io
import json
import os
import shlex
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

import csopt

pytestmark = pytest.mark.slow

QUICK = ["backend=linear", "search.n_trials=2", "search.folds=2", "search.repeats=1"]
LABEL = "[bold]>50K"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A real process, awkward names, and a tracking server that is down."""
    folder = tmp_path_factory.mktemp("commands")
    rows = pd.read_csv(files("csopt.conf") / "data" / "german.csv.gz").head(400)
    rows["target"] = rows["target"].map({1: "01", 2: LABEL})
    rows.to_csv(folder / "données (1).csv", index=False)
    rows.assign(loan=range(400)).to_csv(folder / "later=new.csv", index=False)
    arguments = ["dataset.path=données (1).csv", f"dataset.positive={LABEL}", "costs.fn=5"]
    arguments += ["costs.fp=1", *QUICK, "output=run", "tracking.uri=http://ann:s3cret@127.0.0.1:1"]
    ended = subprocess.run(
        [sys.executable, "-m", "csopt", "run", *arguments],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
    )
    assert ended.returncode == 0, ended.stderr
    return folder, ended, json.loads((folder / "run" / "result.json").read_bytes())


def test_a_run_tells_the_costs_the_winner_and_the_baselines(finished):
    _, ended, result = finished
    assert f"a miss (class {LABEL} taken for 01) costs 5" in ended.stdout
    for text in (*result["verdict"], "always deciding", "report.html"):
        assert text in ended.stdout
    assert ended.stdout.index("Verdict") < ended.stdout.index("Cost a row")
    assert "cost_blind" not in ended.stdout
    assert "threshold moving" not in ended.stdout, "with two classes it repeats another baseline"
    assert "Warning:" in ended.stderr
    assert "Traceback" not in ended.stderr


def test_a_password_reaches_no_file_and_no_output(finished):
    folder, ended, result = finished
    written = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert "s3cret" not in ended.stdout + ended.stderr
    assert b"s3cret" not in written
    assert "tracking.uri=http://ann:***@127.0.0.1:1" in shlex.split(result["command"])


def test_the_function_gives_the_commands_result_in_silence(finished, capfd):
    folder, _, result = finished
    path = f"dataset.path={folder / 'données (1).csv'}"
    again = csopt.run([*shlex.split(result["command"])[2:-2], path, "tracking=off"])
    assert again["test"] == result["test"]
    assert again == json.loads(Path(again["output"], "result.json").read_bytes())
    assert capfd.readouterr() == ("", "")


def test_predict_prints_only_the_table_and_takes_new_costs(finished, cli):
    run, rows = finished[0] / "run", finished[0] / "later=new.csv"
    printed = cli("predict", run, rows)
    usual = pd.read_csv(io.StringIO(printed.out), dtype={"decision": str})
    assert cli("predict", "costs.fn=50", run, "-o", "out.csv", rows, "--id", "loan").code == 0
    wary = pd.read_csv("out.csv", dtype={"decision": str})
    assert set(usual["decision"]) == {"01", LABEL}
    assert wary["loan"].tolist() == list(range(400))
    assert (wary["decision"] == LABEL).sum() > (usual["decision"] == LABEL).sum()


def test_predict_never_overwrites_its_input(finished, cli):
    rows = finished[0] / "later=new.csv"
    before = rows.read_bytes()
    assert cli("predict", finished[0] / "run", rows, "-o", rows).code == 2
    assert rows.read_bytes() == before


def test_evaluate_scores_the_same_baselines(finished, cli):
    folder, _, result = finished
    ending = cli("evaluate", folder / "run", folder / "later=new.csv", "-o", "scores.json")
    scores = json.loads(Path("scores.json").read_bytes())
    assert (ending.code, scores["test"]["n_rows"], scores["n_trained_on"]) == (0, 100, 300)
    assert list(scores["baselines"]) == list(result["baselines"])
    assert scores["verdict"][0] in ending.out


def test_report_rebuilds_the_same_page(finished, cli):
    assert cli("report", finished[0] / "run", "-o", "page.html").code == 0
    assert Path("page.html").read_bytes() == (finished[0] / "run" / "report.html").read_bytes()


def test_ui_gives_the_link_of_a_server(cli):
    ending = cli("ui", "--uri", "http://127.0.0.1:1")
    assert (ending.code, ending.out.split("/#")[0].strip()) == (0, "http://127.0.0.1:1")


def test_flags_stand_anywhere(cli):
    arguments = ["dataset=german", "backend=linear,svm", "output=out"]
    first = cli("-m", "--cfg", "run", *arguments)
    assert first.out.count("output: out/backend-") == 2
    assert cli("run", arguments[0], "--cfg", "job", arguments[1], "-m", arguments[2]) == first


def test_version_and_help(cli):
    assert cli("--version").out == f"csopt {csopt.__version__}\n"
    assert "evaluate" in cli().out
    assert "decide.capacity" in cli("predict", "--help").out
