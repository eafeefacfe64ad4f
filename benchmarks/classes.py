"""The work of a whole run with 500 classes, over that with 50.

    python benchmarks/classes.py [--backends linear xgboost] [--trials 2]

Both tables have 10,000 rows of 20 numbers. The work is the run's CPU time on one core, without
the imports. The second trial has the Bregman loss.
"""

import argparse
import tempfile
import time

import numpy as np
import pandas as pd

import csopt

N_ROWS, N_COLUMNS = 10_000, 20


def work(n_classes: int, n_rows: int, settings: list[str]) -> float:
    rng, labels = np.random.default_rng(0), np.arange(n_rows) % n_classes
    values = rng.normal(size=(n_classes, N_COLUMNS))[labels] + rng.normal(size=(n_rows, N_COLUMNS))
    table = pd.DataFrame(values).add_prefix("x").assign(y=labels)
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        csopt.run(
            [*settings, "search.n_jobs=1", "tracking=off", f"output={folder}/run"], data=table
        )
        return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backends", nargs="+", default=["linear"])
    parser.add_argument("--trials", type=int, default=2)
    args = parser.parse_args()
    print("| Backend | 50 classes | 500 classes | Ratio |\n" + "| --- " * 4 + "|")
    for backend in args.backends:
        settings = [f"backend={backend}", f"search.n_trials={args.trials}", "search.folds=2"]
        _, few, many = (work(*size, settings) for size in ((3, 200), (50, N_ROWS), (500, N_ROWS)))
        print(f"| {backend} | {few:.1f} s | {many:.1f} s | {many / few:.1f} |", flush=True)


if __name__ == "__main__":
    main()
