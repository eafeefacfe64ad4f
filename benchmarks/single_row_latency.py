"""The CPU time of deciding one row with a default blend, beside a scikit-learn pipeline's.

    python benchmarks/single_row_latency.py

The table has 1,000 rows and 20 numeric columns. The peer is a standardised random forest with
scikit-learn's defaults. The exit code is 1 if csopt takes longer than `--most` milliseconds.
"""

import argparse
import sys
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import csopt


def milliseconds(decide: Callable[[pd.DataFrame], object], rows: pd.DataFrame) -> float:
    """The median over the rows, each given alone."""
    times = []
    for row in (rows[at : at + 1] for at in range(len(rows))):
        start = time.process_time()
        decide(row)
        times.append(time.process_time() - start)
    return 1_000 * float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=11)
    parser.add_argument("--most", type=float, default=50.0)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(1_000, 20)).round(3)).add_prefix("x")
    y = 2 * X["x0"] + X["x1"] + 1.5 * X["x0"] * X["x1"] + random.logistic(size=len(X)) > 0.5
    with threadpool_limits(1):
        search = csopt.CostSearchCV({"fn": 5, "fp": 1}, n_trials=options.trials, random_state=0)
        peer = make_pipeline(StandardScaler(), RandomForestClassifier(random_state=0))
        ours = milliseconds(search.fit(X, y).model_.decide, X[:30])
        theirs = milliseconds(peer.fit(X, y).predict_proba, X[:30])
    print(f"csopt {ours:.1f} ms, scikit-learn {theirs:.1f} ms: {ours / theirs:.1f} times as long")
    sys.exit(ours > options.most)


if __name__ == "__main__":
    main()
