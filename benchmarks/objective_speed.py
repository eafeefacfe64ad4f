"""Training time with csopt's XGBoost objective, over that with the built-in loss.

    python benchmarks/objective_speed.py [--rows 300000] [--rounds 40] [--threads 1 2]

The boosters take their rounds in turn, so that load on the machine slows them all alike.
Each time covers setting up the objective and every round, but not binning the data. With one
thread the clock is CPU time, and with more it is wall time.
"""

import argparse
import time

import numpy as np
import xgboost as xgb

import csopt

COSTS = {2: np.array([[0.0, 1], [5, 0]]), 3: np.array([[0.0, 1, 2], [6, 0, 1], [3, 2, 0]])}


def make_data(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 30), dtype=np.float32)
    scores = np.tanh(X @ rng.normal(0, 0.3, (30, 16))) @ rng.normal(0, 0.5, (16, n_classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def measure(n_rows: int, n_classes: int, n_rounds: int, n_threads: int) -> dict[str, float]:
    X, y = make_data(n_rows, n_classes)
    data = xgb.QuantileDMatrix(X, y)
    costs = COSTS[n_classes]
    by_row = costs * np.random.default_rng(1).uniform(0.5, 2, (n_rows, *costs.shape))
    objectives = {
        "built-in": None,
        "default": csopt.xgboost_objective(costs),
        "R=8": csopt.xgboost_objective(costs, R=8, ramp=n_rounds // 4),
        "per-row costs": csopt.xgboost_objective(by_row),
    }
    params = {**objectives["default"].params(y), "max_depth": 6, "nthread": n_threads}
    boosters = {name: xgb.Booster(params, [data]) for name in objectives}
    clock = time.process_time if n_threads == 1 else time.perf_counter
    seconds = dict.fromkeys(objectives, 0.0)
    names = list(objectives)
    for index in range(n_rounds):
        for name in np.roll(names, index):
            started = clock()
            boosters[name].update(data, index, objectives[name])
            seconds[name] += clock() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    print("| Classes | Threads | Built-in | Default | R = 8 | Per-row costs |")
    print("| --- | --- | --- | --- | --- | --- |")
    for n_classes in COSTS:
        for n_threads in args.threads:
            built_in, *others = measure(args.rows, n_classes, args.rounds, n_threads).values()
            ratios = " | ".join(f"{seconds / built_in:.2f}" for seconds in others)
            print(f"| {n_classes} | {n_threads} | {built_in:.1f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
