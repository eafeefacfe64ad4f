"""A simulated loan book whose risks change, and the command line to run it through."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from csopt._cli.main import main

COSTS = ["costs.fn=0.5*amount", "costs.fp=0.1*amount", "dataset.positive=bad"]
QUICK = ["backend=linear", "loss=cross_entropy", "search.n_trials=2", "tracking=off"]


def loans(n_rows, seed, *, turn=0.0):
    """With `turn`, a number or one for each row, the risk moves from `debt` to `late`."""
    rng = np.random.default_rng(seed)
    debt, late = rng.normal(size=(2, n_rows)).round(4)
    odds = 2 * (1 - turn) * debt + 2 * turn * late - 1.5
    return pd.DataFrame(
        {
            "debt": debt,
            "late": late,
            "region": rng.choice(["north", "south", "east"], n_rows),
            "amount": rng.integers(500, 1_500, n_rows),
            "status": np.where(rng.random(n_rows) < 1 / (1 + np.exp(-odds)), "bad", "good"),
        }
    )


def saved(frame, path):
    frame.to_csv(path, index=False)
    return path


def command(*words):
    return main([str(word) for word in words])


def train(frame, folder, *keys):
    path = saved(frame, Path(f"{folder}.csv"))
    words = [f"dataset.path={path}", "dataset.target=status", *COSTS, *QUICK, *keys]
    assert command("run", *words, f"output={folder}") == 0
    return folder


def read(path):
    return json.loads(Path(path).read_text())


def paid(frame, decisions):
    is_bad, declined = frame["status"] == "bad", np.asarray(decisions) == "bad"
    return frame["amount"] * (0.5 * (is_bad & ~declined) + 0.1 * (~is_bad & declined))
