"""How soon csopt answers, as ratios measured side by side.

    python benchmarks/answers.py [RUN]

RUN is a default run on `german`, which is made if none is given. Single rows are timed on one
thread. The commands may use every core, as they do for a user.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

# The numerical libraries read these once, when they load.
os.environ.update({f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS")})

import numpy as np
import pandas as pd
import xgboost

import csopt

DATA = str(files("csopt.conf") / "data" / "german.csv.gz")


def medians(calls: Sequence[Callable[[int], object]], repeats: int) -> Any:
    """The calls take turns, so that a busy moment slows all alike."""
    seconds = np.empty((repeats, len(calls)))
    for repeat, at in np.ndindex(seconds.shape):
        start = time.perf_counter()
        calls[at](repeat)
        seconds[repeat, at] = time.perf_counter() - start
    return np.median(seconds, axis=0)


def one_row(run: Path) -> None:
    X = pd.read_csv(DATA)
    y, model = X.pop("target") == 2, csopt.load(run)
    typed = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    coded = typed.apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells)
    calls = [
        (xgboost.XGBClassifier(enable_categorical=True).fit(typed, y).predict_proba, typed),
        (xgboost.XGBClassifier().fit(coded, y).predict_proba, coded),
        (model.predict_proba, X),
        (model.decide, X),
    ]
    ready = [[partial(call, rows[at : at + 1]) for at in range(300)] for call, rows in calls]
    categories, numbers, *ours = medians([lambda at, own=own: own[at]() for own in ready], 300)
    for name, seconds in zip(("predict_proba", "decide"), ours, strict=True):
        print(
            f"One row, {name}: {1e3 * seconds:.1f} ms; {seconds / categories:.1f} times "
            f"XGBClassifier on the same columns, and {seconds / numbers:.1f} times on numbers alone"
        )


def cold(run: Path, scratch: Path) -> None:
    unlimited = {name: x for name, x in os.environ.items() if not name.endswith("_NUM_THREADS")}

    def python(*words: object) -> Callable[[int], object]:
        command = [sys.executable, *map(str, words)]
        return lambda _: subprocess.run(
            command, check=True, capture_output=True, cwd=scratch, env=unlimited
        )

    trial = ["-m", "csopt", "run", "dataset=german", "backend=linear", "search.n_trials=1"]
    imports, predict, tracked = medians(
        [
            python("-c", "import pandas, xgboost"),
            python("-m", "csopt", "predict", run, DATA, "-o", "decisions.csv"),
            python(*trial, "tracking.uri=mlflow.db"),
        ],
        5,
    )
    for name, seconds in (("A cold predict", predict), ("A tracked run of one trial", tracked)):
        print(
            f"{name}: {seconds:.1f} s; {seconds / imports:.2f} times importing pandas and XGBoost"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--warm", action="store_true", help="measure the single rows only")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (options.run or Path(scratch, "run")).resolve()
        if not options.run:
            csopt.run(["dataset=german", "tracking=off", f"output={run}"])
        one_row(run)
        if not options.warm:
            cold(run, Path(scratch))


if __name__ == "__main__":
    main()
