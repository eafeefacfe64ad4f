"""csopt replaces only what it wrote, and leaves no scratch files."""

import json
import os
import signal
import subprocess
import sys

import pytest
from tables import loans

import csopt
from csopt._base.files import replacing
from csopt._cli.main import main

pytestmark = pytest.mark.slow

TINY = ["backend=linear", "search.n_trials=1", "search.folds=2", "search.repeats=1"]
KEYS = ["dataset.path=rows.csv", *TINY, "tracking=off"]


@pytest.fixture(autouse=True)
def _rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans(80).to_csv("rows.csv", index=False)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    "name",
    ["config.yaml", "result.json", "report.html", "model", "charts/sales.svg", "study/journal.log"],
)
def test_a_run_refuses_a_folder_where_it_would_replace_a_users_file(tmp_path, name):
    (file := tmp_path / "project" / name).parent.mkdir(parents=True)
    file.write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(csopt.CsoptError, match=f"would write over its '{name.split('/')[0]}'"):
        csopt.run([*KEYS, "output=project"])
    assert contents(tmp_path) == before


def test_a_run_shares_its_folder_with_files_of_other_names_and_resumes_there(tmp_path):
    before = (tmp_path / "rows.csv").read_bytes()
    csopt.run([*KEYS, "output=."])
    assert csopt.run([*KEYS, "output=.", "search.n_trials=2"])["search"]["n_trials"] == 2
    assert (tmp_path / "rows.csv").read_bytes() == before


def test_a_sweep_replaces_its_own_page_and_no_other(tmp_path, capsys):
    sweep = ["run", "-m", *KEYS, "seed=0,1", "output=."]
    (tmp_path / "report.html").write_text("<p>My thesis")
    before = contents(tmp_path)
    assert main(sweep) == 2
    assert "not written by csopt" in capsys.readouterr().err
    assert contents(tmp_path) == before
    (tmp_path / "report.html").unlink()
    assert main(sweep) == main(sweep) == 0


def test_a_write_removes_the_scratch_of_killed_commands_but_not_of_live_ones(tmp_path):
    dying = (
        "import os, pathlib; from csopt._base.files import replacing\n"
        "with replacing(pathlib.Path('out/lost.csv')) as scratch:\n"
        "    scratch.write_text('half'); os.kill(os.getpid(), 9)"
    )
    out = tmp_path / "out"
    with replacing(out / "live.csv") as live:
        live.write_text("whole")
        assert subprocess.run([sys.executable, "-c", dying]).returncode == -signal.SIGKILL
        assert list(out.rglob("lost.csv"))
        with replacing(out / "other.csv") as other:
            other.touch()
    assert sorted(path.name for path in out.iterdir()) == ["live.csv", "other.csv"]
    assert (out / "live.csv").read_text() == "whole"


@pytest.mark.parametrize("backend", ["linear", "xgboost"])
def test_no_library_loads_on_the_tracking_thread_while_trials_run(tmp_path, backend):
    """A trial could find it half made in `sys.modules`, as scikit-learn looks there for Polars."""
    watching = """
import json, sys, threading, csopt
late, searching = set(), []
def note(event, arguments):
    if event == "open" and str(arguments[0]).endswith("journal.log"):
        searching.append(True)
    if event == "open" and str(arguments[0]).endswith("folder.id"):
        searching.clear(); sys.last_trial_ended = True
    if event == "import" and searching and not hasattr(sys, "last_trial_ended"):
        name, thread = arguments[0], threading.current_thread().name
        if "." not in name and thread not in ("MainThread", "csopt"):
            late.add(name)
sys.addaudithook(note)
csopt.run(sys.argv[1:])
print(json.dumps(sorted(late - sys.stdlib_module_names & sys.modules.keys())))
"""
    keys = ["dataset.path=rows.csv", *TINY, f"backend={backend}", "search.n_trials=6"]
    environment = os.environ | {"CSOPT_HOME": str(tmp_path / "home")}
    printed = subprocess.check_output([sys.executable, "-c", watching, *keys], env=environment)
    assert json.loads(printed.splitlines()[-1]) == []
