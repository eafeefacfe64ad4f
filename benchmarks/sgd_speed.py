"""The CPU time of one SGD step of the `network` backend, beside `SGDClassifier`'s.

    python benchmarks/sgd_speed.py

Each time is a whole fit divided by its steps, so it includes shuffling and set-up. The
network has one unit for each class and no hidden layer. With several classes a step of
`SGDClassifier` is one row's update of all its one-against-the-rest models.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from threadpoolctl import threadpool_limits

from csopt._base.math.losses import Bregman, CrossEntropy
from csopt._learners.network import PAPER, Network
from csopt.protocols import FitRequest, Rows

# Columns, the share of their values that is stored, and classes.
SHAPES = [(10, 1.0, 2), (50, 1.0, 2), (300, 1.0, 2), (50, 1.0, 5), (20_000, 0.002, 2)]
LOSSES = {"cross-entropy": CrossEntropy(), "Bregman": Bregman(R=8.0, warmup=0.0, ramp=0.0)}


def noisy_rows(n_rows: int, n_columns: int, density: float, n_classes: int) -> Rows:
    random = np.random.default_rng(0)
    shape = (n_rows, n_columns)
    if density < 1:
        features = sparse.random(*shape, density, "csr", np.float32, random, random.standard_normal)
    else:
        features = random.standard_normal(shape, dtype=np.float32)
    scores = features @ random.normal(0, (n_columns * density) ** -0.5, (n_columns, n_classes))
    labels = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    costs = (1 - np.eye(n_classes)) * np.arange(1, n_classes + 1)[:, None]
    return Rows(features, labels, costs)


def cpu_seconds(fit: Callable[[], object]) -> float:
    start = time.process_time()
    fit()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    params = {**Network.defaults, **PAPER, "units": 1, "l2": 1.0, "epochs": options.epochs}
    print("| Columns | Classes | `SGDClassifier` | " + " | ".join(LOSSES) + " |")
    print("| --- " * (3 + len(LOSSES)) + "|")
    for n_columns, density, n_classes in SHAPES:
        rows = noisy_rows(options.rows, n_columns, density, n_classes)
        peer = SGDClassifier("log_loss", max_iter=options.epochs, tol=None, random_state=0)
        fits = [partial(peer.fit, rows.features, rows.labels)]
        fits += [partial(Network().fit, FitRequest(rows, loss, params)) for loss in LOSSES.values()]
        # The first round compiles. Taking turns spreads any change in the machine's load.
        seconds = [[cpu_seconds(fit) for fit in fits] for _ in range(options.repeats + 1)]
        theirs, *ours = np.median(seconds[1:], axis=0) * 1e9 / (options.rows * options.epochs)
        columns = f"{n_columns:,}" + (f", {n_columns * density:.0f} stored" if density < 1 else "")
        cells = " | ".join(f"{step:.0f} ns ({step / theirs:.2f})" for step in ours)
        print(f"| {columns} | {n_classes} | {theirs:.0f} ns | {cells} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
