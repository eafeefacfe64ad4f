"""Tune a model from the command line, then decide rows at a new price and within a capacity."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
loans = pd.DataFrame({"debt": rng.gamma(2, 1, 1200), "home": rng.choice(["own", "rent"], 1200)})
risk = loans["debt"] + (loans["home"] == "rent") + rng.logistic(size=1200)
loans["status"] = np.where(risk > 4, "bad", "good")

with tempfile.TemporaryDirectory() as folder:
    loans[:1000].to_csv(Path(folder, "loans.csv"), index=False)
    loans[1000:].drop(columns="status").to_csv(Path(folder, "new.csv"), index=False)
    for command in (
        "run dataset.path=loans.csv dataset.positive=bad costs.fn=5 costs.fp=1"
        " backend=linear search.n_trials=5 tracking=off output=loans",
        "predict loans new.csv costs.fn=20 decide.capacity=30 -o decisions.csv",
    ):
        print(f"$ csopt {command}", flush=True)
        subprocess.run([sys.executable, "-m", "csopt", *command.split()], cwd=folder, check=True)
    print(pd.read_csv(Path(folder, "decisions.csv")).head())
