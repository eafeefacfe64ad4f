"""Test cost with csopt's objective, over that with the built-in loss and the cheapest decision.

    python benchmarks/objective_quality.py DATA_DIR [--library lightgbm] [--R 8] [--quick]

Nothing is tuned: both sides train 100 rounds with the library's defaults, on the same splits.
A small set gets more splits, so that each ratio rests on a like number of test rows.
"""

import argparse
import math

import numpy as np
import pandas as pd
import tasks

import csopt

MOST_SPLITS = 40


def xgboost_proba(X, y, X_test, costs, R, params):
    from xgboost import XGBClassifier

    objective = csopt.xgboost_objective(costs, R)
    ours = XGBClassifier(objective=objective, base_score=objective.base_score(y), **params)
    built_in = XGBClassifier(**params).fit(X, y)
    return objective.proba(ours.fit(X, y), X_test), built_in.predict_proba(X_test)


def lightgbm_proba(X, y, X_test, costs, R, params):
    from lightgbm import LGBMClassifier

    objective = csopt.lightgbm_objective(costs, R)
    ours = LGBMClassifier(**objective.params(), **params, verbosity=-1)
    ours.fit(X, y, init_model=objective.init_model(X, y))
    built_in = LGBMClassifier(**params, verbosity=-1).fit(X, y)
    return objective.proba(ours, X_test), built_in.predict_proba(X_test)


LIBRARIES = {"xgboost": xgboost_proba, "lightgbm": lightgbm_proba}


def split_costs(split: tasks.Split, args: argparse.Namespace) -> list[float]:
    X = pd.get_dummies(pd.concat([split.train, split.test])).to_numpy(np.float32)
    X, X_test = X[: len(split.train)], X[len(split.train) :]
    given = {"max_depth": args.max_depth, "learning_rate": args.learning_rate, "n_jobs": 1}
    params = {name: value for name, value in given.items() if value is not None}
    both = LIBRARIES[args.library](X, split.train_labels, X_test, split.train_costs, args.R, params)
    costs = split.test_costs
    return [tasks.paid(split.test_labels, tasks.cheapest(p, costs), costs).mean() for p in both]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir")
    parser.add_argument("--library", choices=LIBRARIES, default="xgboost")
    parser.add_argument("--R", type=float)
    parser.add_argument("--max-depth", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--tasks", nargs="+", default=list(tasks.COST_TASKS))
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--quick", action="store_true", help="a quarter of the splits")
    args = parser.parse_args()
    print("| Task | Splits | csopt | Built-in | Ratio | Standard error |")
    print("| --- | --- | --- | --- | --- | --- |")
    ratios = []
    for name in args.tasks:
        n_test = len(tasks.load(name, args.data_dir, 0).test)
        n_splits = min(math.ceil(12_000 / n_test), MOST_SPLITS)
        n_splits = max(n_splits // (4 if args.quick else 1), 2)
        seeds = range(args.first_seed, args.first_seed + n_splits)
        ours, built_in = np.transpose(
            [split_costs(tasks.load(name, args.data_dir, seed), args) for seed in seeds]
        )
        ratio = ours.mean() / built_in.mean()
        error = (ours - ratio * built_in).std(ddof=1) / math.sqrt(n_splits) / built_in.mean()
        ratios.append(ratio)
        means = f"{ours.mean():.4g} | {built_in.mean():.4g}"
        print(f"| {name} | {n_splits} | {means} | {ratio:.2f} | {error:.2f} |", flush=True)
    print(f"\nGeometric mean {np.exp(np.log(ratios).mean()):.3f}; worst {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
