"""The time that three reasons take, as a multiple of the decisions alone.

    python benchmarks/reasons_speed.py DATA_DIR [--rows 50000] [--backends linear,xgboost]

Each model is a short search on the shipped bank_marketing table, or on a generated one that is
all numbers or wide and sparse: there a prediction is cheapest, so the multiple is highest.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import csopt


def tables(folder: Path) -> Iterator[tuple[str, Any, Any]]:
    bank = pd.read_csv(next(folder.glob("bank_marketing.csv*"))).sample(8_000, random_state=0)
    yield "bank_marketing", bank.iloc[:, :-1].filter(regex="^(?!cost_)"), bank.iloc[:, -1]
    random = np.random.default_rng(0)
    X = random.normal(size=(8_000, 50))
    risk = X[:, :10].sum(axis=1) + 2 * X[:, 10] * X[:, 11] + random.normal(size=len(X))
    yield "50 numbers", pd.DataFrame(X.round(3)).add_prefix("x"), risk > 2
    words = (random.zipf(1.2, (8_000, 60)) - 1) % 100_000
    places = np.repeat(np.arange(len(words)), 60), words.ravel()
    X = sparse.csr_matrix((np.ones(words.size), places), shape=(len(words), 100_000))
    risk = X[:, 20:400] @ random.normal(size=380)
    yield "100,000 sparse", X, risk > np.quantile(risk, 0.7)


def least_seconds(*calls: Callable[[], Any]) -> Any:
    """The best of three turns, taken side by side."""
    seconds = np.empty((3, len(calls)))
    for turn, at in np.ndindex(seconds.shape):
        began = time.process_time()
        calls[at]()
        seconds[turn, at] = time.process_time() - began
    return seconds.min(axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--backends", default="linear,svm,xgboost,forest,network")
    options = parser.parse_args()
    print(
        "| Table | Backend | decide, µs a row | with 3 reasons | explain |\n" + "| --- " * 5 + "|"
    )
    for name, X, y in tables(options.folder):
        picks = np.arange(options.rows) % X.shape[0]
        rows = X[picks] if sparse.issparse(X) else X.iloc[picks]
        for backend in options.backends.split(","):
            try:
                search = csopt.CostSearchCV(backend=backend, n_trials=1, timeout=30, cv=2)
                model = search.fit(X, y).model_
            except csopt.CsoptError:  # The backend declines the table.
                continue
            calls = [partial(model.decide, rows), partial(model.decide, rows, reasons=3)]
            calls += [] if sparse.issparse(X) else [partial(model.explain, rows)]
            plain, *others = least_seconds(*calls)
            multiples = " | ".join(f"{seconds / plain:.1f}×" for seconds in others)
            print(
                f"| {name} | {backend} | {1e6 * plain / options.rows:.1f} | {multiples} |",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
