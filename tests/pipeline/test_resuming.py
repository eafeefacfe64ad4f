"""A study carries its own search space, whatever a later csopt has built in."""

import json
import shutil
from importlib.metadata import entry_points

import pytest
from oracles import loans

import csopt
from csopt.protocols import Float

pytestmark = pytest.mark.slow

LINEAR = entry_points(group="csopt.backends")["linear"].load()
KEYS = [
    "backend=linear",
    "loss.R={low:2,high:9}",
    "search.folds=2",
    "search.repeats=1",
    "tracking=off",
]


def trials(folder, n_trials, *overrides):
    X, y = loans(200)
    keys = [*KEYS, f"search.n_trials={n_trials}", f"output={folder}", *overrides]
    csopt.run(keys, data=X.assign(status=y))
    return [trial["candidate"] for trial in json.loads((folder / "trials.json").read_bytes())]


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """A study of one trial, and the trials that it goes on to if nothing changes."""
    folder = tmp_path_factory.mktemp("studies")
    trials(folder / "begun", 1)
    return folder / "begun", trials(shutil.copytree(folder / "begun", folder / "calm"), 12)


@pytest.fixture
def later_csopt(monkeypatch):
    monkeypatch.setattr(LINEAR, "space", {**LINEAR.space, "l2": Float(7000.0, 8000.0)})
    monkeypatch.setattr(LINEAR, "starts", lambda self, problem: [{"l2": 7777.0}])


@pytest.mark.usefixtures("later_csopt")
def test_new_ranges_and_first_trials_reach_only_new_studies(begun, tmp_path):
    assert trials(shutil.copytree(begun[0], tmp_path / "old"), 12) == begun[1]
    assert trials(tmp_path / "new", 1)[0]["backend_params"]["l2"] == 7777


@pytest.mark.usefixtures("later_csopt")
@pytest.mark.parametrize(
    ("override", "named"),
    [
        ("loss.R={low:2,high:10}", r"bregman\.R"),
        ("backend.l2=3", r"linear\.l2"),
        ("backend.l2={low:7000,high:8000}", r"linear\.l2"),
        ("loss=bregman", "loss"),
        ("backend=[linear,forest]", "backend"),
    ],
)
def test_a_changed_setting_of_the_users_is_still_refused(begun, override, named):
    with pytest.raises(csopt.CsoptError, match=rf"changed: search space \(.*{named}"):
        trials(begun[0], 2, override)
