"""Rerun the experiment of Bascol et al. (2019), and compare the strategies under its protocol.

    python benchmarks/cone_paper.py DATA_DIR --cache cone-fits

Every fit is kept in the cache folder, so a second call resumes, and a finished one only prints.
Empty that folder after changing a learner.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cone_protocol import LARGE, SETTINGS, TASKS, Run
from threadpoolctl import threadpool_limits

from csopt import ConeSearchCV
from csopt._decide.cone.strategies import load_strategy
from csopt._decide.cone.t_search import TSearch

BUDGETS = (3, 7, 19)
# Learner, strategy, and the paper's method with whether its threshold was tuned.
PAPER_ROWS = [
    ("svm", "cone", ("SVMC", False)),
    ("svm", "grid", ("SVMG", False)),
    ("svm", "cone_threshold", ("SVMC", True)),
    ("bregman", "cone", None),
    ("bregman", "cone_threshold", None),
]
STRATEGIES = [
    "auto",
    "cone",
    "cone_threshold",
    "dinkelbach",
    "grid",
    "bisection",
    "threshold",
    "imbalance",
]


def measure(
    runs: dict[str, list[Run]], learner: str, name: str, **settings: object
) -> pd.DataFrame:
    """Each task's mean test F1, in points, and mean number of fits."""
    strategy = load_strategy(name, settings)
    means = {
        task: pd.DataFrame([run.outcome(learner, strategy) for run in each]).mean()
        for task, each in runs.items()
    }
    return pd.DataFrame(means).set_axis(["f1", "fits"]).T * [100, 1]


def beside_the_paper(runs: dict[str, list[Run]], printed: pd.DataFrame | None) -> pd.DataFrame:
    rows = {}
    for learner, name, method in PAPER_ROWS:
        for budget in BUDGETS:
            ours = measure(runs, learner, name, max_fits=budget, tolerance=None)
            rows[f"{learner}, {name}", budget, "csopt"] = ours["f1"]
            if printed is None or method is None:
                continue
            wanted = printed[["method", "thresholded", "steps"]] == [*method, budget]
            theirs = printed[wanted.all(axis=1)].set_index("dataset")["f1"]
            if len(theirs):
                rows[f"{learner}, {name}", budget, "paper"] = theirs[list(runs)]
    table = pd.DataFrame(rows).T.rename_axis(["method", "fits", "source"])
    return table.assign(mean=table.mean(axis=1))


def strategies(runs: dict[str, list[Run]], learner: str, names: list[str]) -> pd.DataFrame:
    """Mean test F1 over the tasks at each budget, with the early stop on."""
    rows = {}
    for name in names:
        means = {n: measure(runs, learner, name, max_fits=n).mean() for n in (3, 7)}
        rows[name] = {f"at most {n}": mean["f1"] for n, mean in means.items()}
        rows[name]["fits used of 7"] = means[7]["fits"]
    return pd.DataFrame(rows).T


def searches(runs: dict[str, list[Run]], names: list[str]) -> pd.DataFrame:
    """Whole searches, with their own folds, calibration and refit, on the same test rows."""

    def score(run: Run, name: str) -> float:
        rest, test = np.concatenate(run.parts[:2]), run.parts[2]
        search = ConeSearchCV(backend="svm", strategy=name, n_trials=7, n_candidates=1, cv=5)
        search.fit(run.frame.iloc[rest], run.labels[rest])
        return 100 * search.score(run.frame.iloc[test], run.labels[test])

    table = pd.DataFrame(
        {
            task: {name: np.mean([score(run, name) for run in each]) for name in names}
            for task, each in runs.items()
        }
    )
    return table.assign(mean=table.mean(axis=1)).round(2)


def choosing_against_fitting(run: Run) -> str:
    """CPU time of CONE's choice, bounds included, against fresh SVM fits at the same t."""
    strategy = load_strategy("cone", {"tolerance": None})
    search, choosing, fitting = TSearch(run.totals), 0.0, 0.0
    for _ in range(strategy.max_fits):
        started = time.process_time()
        t = search.next_t(strategy)
        choosing += time.process_time() - started
        fitting += run.fit("svm", {"C": 1.0}, t)[-1]
        search = search.with_fit(t, run.tried("svm", {"C": 1.0}, t).errors)
    each = 1000 / strategy.max_fits
    return (
        f"On Adult, choosing t takes {choosing * each:.2f} ms and a fit {fitting * each:.0f} ms: "
        f"{choosing / fitting:.2%}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--cache", type=Path, default=Path("cone-fits"))
    parser.add_argument("--printed", type=Path, help="the paper's tables as CSV")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--full", action="store_true", help=f"give {', '.join(LARGE)} every run and setting too"
    )
    parser.add_argument("--plugins", nargs="*", default=[], help="further strategies to compare")
    parser.add_argument("--learners", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parts = ["paper", "strategies", "time"]
    parser.add_argument("--parts", nargs="+", choices=[*parts, "searches"], default=parts)
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES, help="those to compare")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    printed = args.printed or args.data.parent / "reference" / "bascol-2019-results.csv"
    counts = {task: 1 if task in LARGE and not args.full else args.runs for task in args.tasks}
    runs = {
        task: [Run(task, seed, args.data, args.cache, args.full) for seed in range(count)]
        for task, count in counts.items()
    }
    print("Runs:", ", ".join(f"{task} {count}" for task, count in counts.items()), flush=True)
    if "paper" in args.parts:
        table = beside_the_paper(runs, pd.read_csv(printed) if printed.exists() else None)
        print(f"\nTest F1\n{table.round(1).to_string()}", flush=True)
    small = {task: each for task, each in runs.items() if task not in LARGE}
    if "strategies" in args.parts and small:
        for learner in args.learners:
            table = strategies(small, learner, args.strategies + args.plugins).round(2)
            print(f"\nMean test F1 of {learner} on {', '.join(small)}\n{table}", flush=True)
    if "searches" in args.parts and small:
        print(f"\nMean test F1 of ConeSearchCV(backend='svm')\n{searches(small, args.strategies)}")
    if "time" in args.parts:
        print("\n" + choosing_against_fitting(Run("Adult", 0, args.data, args.cache)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
