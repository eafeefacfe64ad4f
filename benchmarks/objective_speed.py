"""Training time with csopt's XGBoost objective, over that with the built-in loss.

    python benchmarks/objective_speed.py [--rows 300000] [--rounds 40] [--threads 1 2] [--wall]

The boosters take their rounds in turn, so that load on the machine slows them all alike. Each
time covers the objective's first call, where it prepares its rows, and every round, but not
binning the data or loading numba, which a process does once. Each ratio is the median of the
repeats. The clock is the CPU time of all threads; on an idle machine, use --wall.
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


def plain_loss(y: np.ndarray, n_classes: int):
    """Cross-entropy with no checks, which shows what any objective in Python has to pay."""
    targets = (y if n_classes == 2 else np.eye(n_classes)[y]).astype(np.float32)

    def derivatives(margins: np.ndarray, _: xgb.DMatrix) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(margins)
        proba = odds / (1 + odds if n_classes == 2 else odds.sum(axis=1, keepdims=True))
        return proba - targets, (1 if n_classes == 2 else 2) * proba * (1 - proba)

    return derivatives


def measure(n_rows: int, n_classes: int, n_rounds: int, n_threads: int, clock) -> dict[str, float]:
    X, y = make_data(n_rows, n_classes)
    data = xgb.QuantileDMatrix(X, y)
    # In a new currency each time, so that no repeat finds the tables of the last.
    costs = COSTS[n_classes] * np.random.default_rng().uniform(1, 2)
    by_row = costs * np.random.default_rng(1).uniform(0.5, 2, (n_rows, *costs.shape))
    objectives = {
        "built-in": None,
        "plain NumPy": plain_loss(y, n_classes),
        "default": csopt.xgboost_objective(costs),
        "R=8": csopt.xgboost_objective(costs, R=8, ramp=n_rounds // 4),
        "per-row costs": csopt.xgboost_objective(by_row),
    }
    params = {**objectives["default"].params(y), "max_depth": 6, "nthread": n_threads}
    boosters = {name: xgb.Booster(params, [data]) for name in objectives}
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
    parser.add_argument("--classes", type=int, nargs="+", default=list(COSTS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--wall", action="store_true")
    args = parser.parse_args()
    clock = time.perf_counter if args.wall else time.process_time
    print("| Classes | Threads | Built-in | Plain NumPy | Default | R = 8 | Per-row costs |")
    print("| --- " * 7 + "|")
    for n_classes in args.classes:
        measure(args.rows, n_classes, 1, 1, clock)
        for n_threads in args.threads:
            runs = (
                measure(args.rows, n_classes, args.rounds, n_threads, clock)
                for _ in range(args.repeats)
            )
            seconds = np.array([list(run.values()) for run in runs])
            ratios = " | ".join(
                f"{x:.2f}" for x in np.median(seconds[:, 1:] / seconds[:, :1], axis=0)
            )
            built_in = np.median(seconds[:, 0])
            print(f"| {n_classes} | {n_threads} | {built_in:.1f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
