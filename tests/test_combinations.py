"""Every installed backend, loss and task that is declared to work together, in a real run."""

from importlib.metadata import entry_points

import numpy as np
import pandas as pd
import pytest

import csopt
from csopt.protocols import Problem

pytestmark = pytest.mark.slow

BACKENDS = {point.name: point.load() for point in entry_points(group="csopt.backends")}
LOSSES = sorted(entry_points(group="csopt.losses").names)
N_ROWS = 240
# Short fits keep the whole table quick; the backends' own tests train in earnest.
SHORT = {"n_rounds": 30, "epochs": 10, "n_trees": 20}


def combinations():
    for name in sorted(BACKENDS):
        backend = BACKENDS[name]()
        for task in ("cost", "fmeasure"):
            if not backend.declines(Problem(task, N_ROWS, 2, 2)):
                for loss in [backend.own_loss] if backend.own_loss else LOSSES:
                    yield name, loss, task


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    is_bad = np.arange(N_ROWS) % 3 == 0
    frame = pd.DataFrame(
        {
            "debt": rng.normal(4 * is_bad),
            "town": rng.choice(["north", "south"], N_ROWS),
            "status": np.where(is_bad, "bad", "good"),
        }
    )
    path = tmp_path_factory.mktemp("combinations") / "rows.csv"
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize(("backend", "loss", "task"), list(combinations()))
def test_it_learns_and_its_model_loads(backend, loss, task, table, tmp_path):
    learner = BACKENDS[backend]
    short = {name: value for name, value in SHORT.items() if name in learner.defaults}
    result = csopt.run(
        [
            f"dataset.path={table}",
            "dataset.positive=bad",
            f"task={task}",
            f"backend={backend}",
            *(f"backend.{name}={value}" for name, value in short.items()),
            *([] if learner.own_loss else [f"loss={loss}"]),
            *(["costs.fn=3", "costs.fp=1"] if task == "cost" else ["strategy.max_fits=2"]),
            "search.n_trials=1",
            "search.folds=2",
            "search.repeats=1",
            "tracking=off",
            f"output={tmp_path / 'run'}",
        ]
    )
    assert (result["best"]["backend"], result["best"]["loss"]) == (backend, loss)
    if task == "cost":
        assert result["test"]["mean_cost"] < 0.5 * result["baselines"]["constant"]["mean_cost"]
    else:
        assert result["test"]["f_measure"] > 0.75
    rows = pd.DataFrame({"debt": [-0.5, 4.5], "town": "north"})
    assert csopt.load(result["output"]).decide(rows).decision.tolist() == ["good", "bad"]
